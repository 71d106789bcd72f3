package partition

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Size is the bytes of the batches that the partition keeps on its own disk.
func (p *Partition) Size(t *env.Task) (int64, error) {
	err := p.findHead(t, p.localStart(), &p.localHead)
	return p.Bytes - p.localHead.before, err
}

// Sizes says how much of the partition is where.
func (p *Partition) Sizes(t *env.Task) (size inquiry.Size, err error) {
	if p.closed {
		return size, source.ErrClosed
	}
	if size.DiskBytes, err = p.Size(t); err != nil {
		return size, err
	}
	if size.MemoryBytes, err = p.cachedBytes(t); err != nil {
		return size, err
	}
	if start, tier := p.placement.Start, p.placement.Tier; start == 0 {
		size.TierBytes = tier.Bytes
	} else if start < tier.End {
		err = p.findHead(t, start, &p.head)
		size.TierBytes = max(0, tier.Bytes-p.head.before)
	}
	size.Records = p.placement.KeptIn(p.placement.Start, p.End())
	return size, err
}

// cachedBytes gallops back from the end and then bisects, so that it reads no old index. The cache
// evicts in order, so what it has of a partition is a suffix.
func (p *Partition) cachedBytes(t *env.Task) (bytes int64, err error) {
	if p.last == nil {
		return 0, nil
	}
	absent, present := p.localStart()-1, p.state.End
	for step := meta.Offset(1); absent+1 < present && err == nil && !p.closed; step *= 2 {
		probe, cached := max(present-step, absent+(present-absent)/2), false
		err = p.log.index.Walk(t, p.Key, index.From(probe), func(entry index.Entry) bool {
			if data, _ := p.log.store.Cached(entry.Position.Add(frame.EntryHeaderBytes), int(entry.Size)); data != nil {
				cached, present, bytes = true, min(probe, entry.Base), p.Bytes-entry.Before
			}
			return false
		})
		if step = min(step, meta.CeilingSpan); !cached {
			absent = probe
		}
	}
	return bytes, err
}

// Lag is part of source.Source. It reads indexes and no records.
func (p *Partition) Lag(t *env.Task, offset meta.Offset) (lag source.Lag, err error) {
	from := p.placement.FirstKept(offset)
	if p.closed {
		return lag, source.ErrClosed
	}
	if from >= p.End() {
		return lag, nil
	}
	lag = source.Lag{Records: p.placement.KeptIn(from, p.End()), Place: source.InTier}
	if !p.onlyInTier(from) {
		return lag, p.log.index.Walk(t, p.Key, index.From(from), func(entry index.Entry) bool {
			lag.Oldest, lag.Place = entry.Arrived, source.OnDisk
			if data, _ := p.log.store.Cached(entry.Position, 1); data != nil {
				lag.Place = source.InMemory
			}
			return false
		})
	}
	if at, found := p.blockAt(t, from); found {
		// A block knows only the latest timestamps before and in it, so go between them by offset.
		if lag.Oldest = at.Time; at.From.Time > 0 && at.From.Time < at.Time {
			share := float64(from+1-at.From.End) / float64(at.To.End-at.From.End)
			lag.Oldest = at.From.Time + meta.Timestamp(share*float64(at.Time-at.From.Time))
		}
	}
	return lag, nil
}
