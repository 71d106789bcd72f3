package partition

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	sweepPause     = time.Second
	sweepPeriodMax = 5 * time.Minute
)

var (
	markExpiredByTime = cover.New("partition: records expire by time")
	markExpiredBySize = cover.New("partition: records expire by size")
)

// head is what is known of the oldest unit from an offset on, as long as that is the same.
type head struct {
	start  meta.Offset
	before int64
	time   meta.Timestamp
}

// sweep applies retention and frees segments, for as long as the set is open.
func (s *Set) sweep(t *env.Task) {
	for t.Sleep(s.env.Clock, sweepPause); !s.closed; t.Sleep(s.env.Clock, sweepPause) {
		var marks []meta.Mark
		now := s.env.Clock.Now()
		for _, topic := range slices.Clone(s.topics) {
			total, local := topic.settings.Retention, topic.settings.Local
			aging := now >= topic.swept.Add(min(sweepPeriod(total), sweepPeriod(local)))
			if aging {
				topic.swept = now
			}
			if aging || total.Bytes != setting.Unlimited || local.Bytes != setting.Unlimited {
				marks = topic.expired(t, aging, marks)
			}
		}
		if len(marks) > 0 && !s.closed {
			if err := s.Trim(t, marks); err != nil {
				s.env.Log.Debug("retention is held up", "cause", err)
			}
		}
		s.Evict(t)
		for _, l := range s.logs {
			l.reclaim()
		}
	}
}

func sweepPeriod(retention setting.Retention) time.Duration {
	if retention.Millis == setting.Unlimited {
		return sweepPeriodMax
	}
	return time.Duration(min(retention.Millis/10, sweepPeriodMax.Milliseconds())) * time.Millisecond
}

func (topic *topic) expired(t *env.Task, aging bool, marks []meta.Mark) []meta.Mark {
	for at := 0; at < len(topic.partitions); at++ {
		p := topic.partitions[at]
		if p == nil {
			continue
		}
		set, seasoned := p.log.set, meta.Offset(0)
		if aging {
			known := p.producers.Len()
			p.producers.Expire(set.wall())
			set.producers += p.producers.Len() - known
			seasoned, p.seasoned = p.seasoned, p.visible
		}
		// After a failure to read an index, the next sweep tries again.
		start, err := p.retained(t, p.placement.Start, &p.head, topic.settings.Retention, seasoned)
		if start > p.placement.Start {
			marks = append(marks, meta.Mark{Key: p.Key, Offset: start})
		}
		if from := p.localStart(); err == nil && set.tier != nil {
			if kept, _ := p.retained(t, from, &p.localHead, topic.settings.Local, seasoned); kept > max(from, start) {
				p.unwant(kept)
			}
		}
	}
	return marks
}

// retained is the first offset from start on that a retention keeps. Only records below seasoned
// can expire by time.
func (p *Partition) retained(t *env.Task, start meta.Offset, known *head, retention setting.Retention, seasoned meta.Offset) (meta.Offset, error) {
	aging, bounded := retention.Millis != setting.Unlimited && seasoned > start, retention.Bytes != setting.Unlimited
	if start >= p.visible || !aging && !bounded {
		return start, nil
	}
	cutoff, excess := p.log.set.wall()-meta.Timestamp(retention.Millis), p.Bytes-retention.Bytes
	// While the tier is out of reach, its totals can still show that all of it has expired.
	if tier := p.placement.Tier; start < tier.Local && p.log.set.tier != nil && p.log.set.tier.Catalog.Failure() != nil {
		expired := bounded && excess >= tier.Bytes || aging && tier.Time < cutoff && seasoned >= tier.Local
		if !expired {
			return start, nil
		}
		start = tier.Local
	}
	if err := p.findHead(t, start, known); err != nil {
		return start, err
	}
	if bounded && excess > known.before {
		kept, err := p.firstKept(t, index.Bound{Offset: start, Bytes: excess, Time: math.MinInt64})
		if err != nil {
			return start, err
		}
		if kept > start {
			markExpiredBySize.Hit()
			start = kept
		}
	}
	if aging && known.time < cutoff {
		kept, err := p.firstKept(t, index.Bound{Offset: start, Time: cutoff})
		if err != nil {
			return start, err
		}
		markExpiredByTime.Hit()
		start = max(start, min(kept, seasoned))
	}
	return start, nil
}

func (p *Partition) firstKept(t *env.Task, bound index.Bound) (meta.Offset, error) {
	visible := p.visible
	first, exists, err := p.first(t, bound)
	if !exists {
		return visible, err
	}
	// A consumer that stands in a gap just before it has missed nothing, and must stay in range.
	if gap, lost := p.placement.GapAt(first.base - 1); lost {
		return gap.First, err
	}
	return first.base, err
}

func (p *Partition) findHead(t *env.Task, start meta.Offset, known *head) error {
	if known.start == start {
		return nil
	}
	first, exists, err := p.first(t, index.From(start))
	if err != nil {
		return err
	}
	*known = head{start: -1, before: p.Bytes, time: math.MinInt64}
	if exists {
		*known = head{start: start, before: first.before, time: first.time}
	}
	return nil
}

func (p *Partition) localStart() meta.Offset { return max(p.placement.Start, p.placement.Tier.Local) }

// Trim moves the starts of partitions. The master records that before any data is freed, so a
// start never goes back, and trimming works on a full disk.
func (s *Set) Trim(t *env.Task, marks []meta.Mark) error {
	err := s.propose(t, meta.Command{Trim: marks})
	for _, mark := range marks {
		if p := s.opened(mark.Key); p != nil {
			p.log.shrunk = true
			p.watchers.Notify(0)
		}
		// The master passes over a partition that has gone to another broker meanwhile.
		if placement := s.master.State().Partition(mark.Key); err == nil && placement != nil && placement.Start < mark.Offset {
			err = source.ErrClosed
		}
	}
	return err
}
