package group

import (
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

// Limits bounds a coordinator.
type Limits struct {
	// MemoryBytes covers groups, members and offsets, and with up to a quarter of it the records
	// and requests that wait for the journal. What was stored under a higher limit is still loaded.
	MemoryBytes int64
	// Session is how long after its last heartbeat a member under the consumer protocol still owns
	// its partitions. Zero means DefaultSession.
	Session time.Duration
}

// DefaultSession is Kafka's.
const DefaultSession = 45 * time.Second

// MetadataBytesMax bounds the text that is committed with an offset.
const MetadataBytesMax = 4096

const (
	sessionTimeoutShortest = time.Second
	sessionTimeoutLongest  = 30 * time.Minute

	// nameBytesMax is the longest string that every version of the protocol can carry.
	nameBytesMax  = math.MaxInt16
	membersMax    = 5000
	inviteesMax   = 1000
	protocolsMax  = 32
	committersMax = 5000
	// patternsMax bounds the different regular expressions of one group.
	patternsMax     = 64
	patternBytesMax = 4096
	// rosterBytesMax bounds the members of one group, and so the record that holds them.
	rosterBytesMax = 8 << 20
	// queuedBytesMax has clients retry long before a journal gives up on a stalled disk.
	queuedBytesMax = 8 << 20
)

// What things cost besides their strings, rounded up for the slack in maps and slices.
const (
	groupBytes     = 1024
	memberBytes    = 384
	protocolBytes  = 96
	inviteeBytes   = 64
	offsetBytes    = 96
	waiterBytes    = 512
	committerBytes = 160
	nameBytes      = 24
	partitionBytes = 64
	keyBytes       = 24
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
