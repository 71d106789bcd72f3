package partition

import (
	"errors"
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
	sweepPeriodMin = time.Second
	sweepPeriodMax = 5 * time.Minute
)

var (
	markExpiredByTime = cover.New("partition: records expire by time")
	markExpiredBySize = cover.New("partition: records expire by size")
)

// head is what is known of a partition's oldest batch, as long as the start is the same.
type head struct {
	start  meta.Offset
	before int64
	time   meta.Timestamp
	// seasoned was the end at the last sweep. Records stay for at least one sweep whatever
	// their timestamps, so that old logs that are sent again can still be read.
	seasoned meta.Offset
}

// sweep applies retention and frees segments, for as long as the set is open.
func (s *Set) sweep(t *env.Task) {
	for t.Sleep(s.env.Clock, sweepPeriodMin); !s.closed; t.Sleep(s.env.Clock, sweepPeriodMin) {
		var marks []meta.Mark
		now := s.env.Clock.Now()
		for _, topic := range slices.Clone(s.topics) {
			aging := now >= topic.swept.Add(sweepPeriod(topic.settings))
			if aging {
				topic.swept = now
			}
			if aging || topic.settings.RetentionBytes != setting.Unlimited {
				marks = topic.expired(t, aging, marks)
			}
		}
		if len(marks) > 0 && !s.closed {
			if err := s.Trim(t, marks); err != nil {
				s.env.Log.Debug("retention is held up", "cause", err)
			}
		}
		for _, l := range s.logs {
			l.reclaim()
		}
	}
}

func sweepPeriod(settings *setting.Topic) time.Duration {
	if settings.RetentionMillis == setting.Unlimited {
		return sweepPeriodMax
	}
	return time.Duration(min(settings.RetentionMillis/10, sweepPeriodMax.Milliseconds())) * time.Millisecond
}

func (topic *topic) expired(t *env.Task, aging bool, marks []meta.Mark) []meta.Mark {
	for at := 0; at < len(topic.partitions); at++ {
		p := topic.partitions[at]
		if p == nil {
			continue
		}
		if aging {
			known := p.producers.Len()
			p.producers.Expire(p.log.set.wall())
			p.log.set.producers += p.producers.Len() - known
		}
		// After a failure to read the index, the next sweep tries again.
		if start, err := p.retained(t, aging); err == nil && start > p.placement.Start {
			marks = append(marks, meta.Mark{Key: p.Key, Offset: start})
		}
	}
	return marks
}

// retained is the first offset that retention keeps.
func (p *Partition) retained(t *env.Task, aging bool) (meta.Offset, error) {
	start, seasoned, settings := p.placement.Start, p.head.seasoned, p.topic.settings
	if aging {
		p.head.seasoned = p.visible
	}
	aging = aging && settings.RetentionMillis != setting.Unlimited && seasoned > start
	if start >= p.visible || !aging && settings.RetentionBytes == setting.Unlimited {
		return start, nil
	}
	if err := p.findHead(t); err != nil {
		return start, err
	}
	if excess := p.Bytes - settings.RetentionBytes; settings.RetentionBytes != setting.Unlimited && excess > p.head.before {
		kept, err := p.firstKept(t, index.Bound{Offset: start, Bytes: excess, Time: math.MinInt64})
		if err != nil {
			return start, err
		}
		if kept > start {
			markExpiredBySize.Hit()
			start = kept
		}
	}
	if cutoff := p.log.set.wall() - meta.Timestamp(settings.RetentionMillis); aging && p.head.time < cutoff {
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
	entry, exists, err := p.first(t, bound)
	if !exists {
		return visible, err
	}
	// A consumer that stands in a gap just before it has missed nothing, and must stay in range.
	if gap, lost := p.placement.GapAt(entry.Base - 1); lost {
		return gap.First, err
	}
	return entry.Base, err
}

func (p *Partition) findHead(t *env.Task) error {
	start := p.placement.Start
	if p.head.start == start {
		return nil
	}
	entry, exists, err := p.first(t, index.From(start))
	if err != nil {
		return err
	}
	p.head.before, p.head.time = p.Bytes, math.MinInt64
	if exists {
		p.head.start, p.head.before, p.head.time = start, entry.Before, entry.Time
	}
	return nil
}

// Size is the bytes of the batches that the partition keeps.
func (p *Partition) Size(t *env.Task) (int64, error) {
	err := p.findHead(t)
	return p.Bytes - p.head.before, err
}

// Trim moves the starts of partitions. The master records that before any data is freed, so a
// start never goes back, and trimming works on a full disk.
func (s *Set) Trim(t *env.Task, marks []meta.Mark) error {
	err := s.propose(t, meta.Command{Trim: marks})
	for _, mark := range marks {
		if p := s.Get(mark.Key); p != nil {
			p.log.shrunk = true
			p.watchers.Notify(0)
		}
	}
	return err
}

func (l *log) reclaim() {
	if !l.shrunk || l.reclaiming || l.store.Err() != nil {
		return
	}
	l.shrunk, l.reclaiming = false, true
	cluster := l.set.master.State()
	l.set.env.Tasks.Go(func(t *env.Task) {
		err := l.index.Reclaim(t, func(key meta.Key, end meta.Offset) bool {
			if placement := cluster.Partition(key); placement != nil {
				return placement.Start < end
			}
			return !cluster.Deleted(key.Topic)
		})
		if err != nil && !errors.Is(err, source.ErrClosed) {
			l.shrunk = true
			l.set.env.Log.Debug("freeing segments is held up", "store", l.name, "cause", err)
		}
		l.reclaiming = false
	})
}
