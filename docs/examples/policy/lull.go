package main

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
)

// lull syncs when traffic pauses, in the hope that no record then has to wait behind the sync.
// If traffic never pauses, the store still syncs at its cap.
type lull struct {
	quiet   time.Duration
	records int64
	arrival env.Instant
}

func newLull(p *flush.Parameters) (flush.Policy, error) {
	return &lull{quiet: p.Duration("quiet", 10*time.Millisecond)}, nil
}

func (l *lull) Decide(s flush.Status) flush.Decision {
	if s.Arrived.Records != l.records {
		l.records, l.arrival = s.Arrived.Records, s.Now
	}
	left := l.quiet - s.Now.Sub(l.arrival)
	return flush.Decision{Write: true, Sync: left <= 0 && s.Unsynced.Bytes > 0, Wake: left}
}
