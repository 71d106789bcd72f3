package store

import (
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/cover"
)

var (
	markAtCap     = cover.New("store: an ack waits at the cap")
	markAtCapAge  = cover.New("store: an ack waits because exposure is too old")
	markTightened = cover.New("store: the cap is tightened for a degraded array")
)

// exposure is the part of a Store that bounds what a power cut can cost.
type exposure struct {
	// exposed is the sum over the frames that are not synced.
	exposed flush.Load
}

// Limit is the cap in force.
func (s *Store) Limit() flush.Cap {
	if s.config.Disk.Array().Degraded {
		markTightened.Hit()
		return s.config.Cap.Degraded()
	}
	return s.config.Cap
}

// Expose reports whether a batch may be acknowledged or shown now, and if so counts it until
// it is synced. If not, the store sees to it that the batch is synced.
func (s *Store) Expose(ticket *Ticket, records, bytes int64) bool {
	if ticket.Reached(setting.Synced) {
		return true
	}
	limit, now := s.Limit(), s.env.Clock.Now()
	switch {
	case s.err != nil:
		return false
	case s.exposed.Records+records > limit.Records || s.exposed.Bytes+bytes > limit.Bytes:
		markAtCap.Hit()
	case s.exposed.Age(now) >= limit.Age:
		markAtCapAge.Hit()
	default:
		load := flush.Load{Records: records, Bytes: bytes, Since: now}
		s.exposed, ticket.exposed = sum(s.exposed, load), sum(ticket.exposed, load)
		return true
	}
	s.want(ticket, forCap)
	return false
}

func (s *Store) recountExposure() {
	s.exposed = flush.Load{}
	for _, f := range s.frames {
		s.exposed = sum(s.exposed, f.exposed)
	}
}

func sum(a, b flush.Load) flush.Load {
	total := flush.Load{Records: a.Records + b.Records, Bytes: a.Bytes + b.Bytes, Since: a.Since}
	if a.Bytes == 0 || b.Bytes > 0 && b.Since < a.Since {
		total.Since = b.Since
	}
	return total
}
