package group

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

const fullWarningInterval = time.Minute

var markMemoryFull = cover.New("group: memory is full")

// memory accounts for what a coordinator holds.
type memory struct {
	limit int64
	// state counts groups, and what the commits in flight will add to them.
	state int64
	// queued counts records in flight and the requests behind them.
	queued int64
	// quietUntil keeps clients that retry from flooding the log.
	quietUntil env.Instant
}

func (m *memory) queuedMax() int64 { return min(m.limit/4, queuedBytesMax) }

// hasRoom never refuses what adds nothing, so a full coordinator serves the groups that it has.
func (c *Coordinator) hasRoom(id string, growth int64) bool {
	m := &c.memory
	if growth <= 0 || m.state+growth <= m.limit-m.queuedMax() {
		return true
	}
	markMemoryFull.Hit()
	if now := c.env.Clock.Now(); now >= m.quietUntil {
		m.quietUntil = now.Add(fullWarningInterval)
		c.env.Log.Warn("refused a request because consumer groups have used up their memory: delete unused groups or raise --memory",
			"group", id, "limit_bytes", m.limit)
	}
	return false
}
