package partition

import (
	"errors"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// ErrUnacknowledged is among the causes of a failed append whose batch had been written already.
// Kafka's clients send it again whatever the cause, but others need to know.
var ErrUnacknowledged = errors.New("the batch was written and not yet acknowledged")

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
