package flush

import (
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
)

// every writes at once, and syncs when any of its limits is reached. Zero is no limit.
type every struct {
	records, bytes int64
	interval       time.Duration
	// asked is when it last asked for a sync, and what had arrived by then.
	asked Load
}

func newEvery(p *Parameters) (Policy, error) {
	policy := &every{records: p.Count("records", 0), bytes: p.Bytes("bytes", 0), interval: p.Duration("interval", 0)}
	if *policy == (every{}) {
		return nil, errors.New("give at least one of records, bytes and interval")
	}
	return policy, nil
}

func (e *every) Decide(s Status) Decision {
	decision := Decision{Write: true}
	records := min(s.Unsynced.Records, s.Arrived.Records-e.asked.Records)
	bytes := min(s.Unsynced.Bytes, s.Arrived.Bytes-e.asked.Bytes)
	if bytes == 0 {
		return decision
	}
	decision.Sync = e.records > 0 && records >= e.records || e.bytes > 0 && bytes >= e.bytes
	if e.interval > 0 {
		due := e.tickAfter(max(s.Unsynced.Since, e.asked.Since))
		decision.Sync = decision.Sync || s.Now >= due
		decision.Wake = due.Sub(s.Now)
	}
	if decision.Sync {
		e.asked = Load{Records: s.Arrived.Records, Bytes: s.Arrived.Bytes, Since: s.Now}
	}
	return decision
}

// tickAfter keeps timed syncs on a fixed beat, so that their own duration does not stretch it.
func (e *every) tickAfter(instant env.Instant) env.Instant {
	beat := env.Instant(e.interval)
	return (instant/beat + 1) * beat
}
