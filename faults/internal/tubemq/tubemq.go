// Package tubemq models how TubeMQ flushes, so that a scenario can measure what it would lose.
package tubemq

import (
	"time"

	"github.com/sluice/sluice/core/flush"
)

// Name is the policy's name in a scenario.
const Name = "tubemq"

// policy has TubeMQ's two stages. A buffer goes to the file only when it is full or old, and
// the file is synced if, after such a write, enough is unsynced or the last sync is long ago.
type policy struct {
	bufferRecords, syncRecords int64
	bufferAge, syncInterval    time.Duration
}

// New makes the policy, with TubeMQ's shipped settings by default. The size of a buffer is the
// store's own.
func New(p *flush.Parameters) (flush.Policy, error) {
	return &policy{
		bufferRecords: p.Count("buffer_records", 10*1024), bufferAge: p.Duration("buffer_age", 20*time.Second),
		syncRecords: p.Count("records", 1000), syncInterval: p.Duration("interval", 10*time.Second),
	}, nil
}

func (p *policy) Decide(s flush.Status) flush.Decision {
	if s.Buffered.Bytes == 0 || s.Writing {
		return flush.Decision{}
	}
	left := p.bufferAge - s.Buffered.Age(s.Now)
	if s.Buffered.Bytes < s.BufferBytes && s.Buffered.Records < p.bufferRecords && left > 0 {
		return flush.Decision{Wake: left}
	}
	return flush.Decision{Write: true, Sync: s.Unsynced.Records >= p.syncRecords || s.Unsynced.Age(s.Now) >= p.syncInterval}
}
