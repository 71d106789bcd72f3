package partition

import (
	"errors"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

var errMending = errors.New("neither index can be searched until the tier is mended from the local copy")

// FirstAt finds the first record whose timestamp is at least time.
func (p *Partition) FirstAt(t *env.Task, time meta.Timestamp) (found batch.Found, ok bool, err error) {
	for from := p.placement.Start; !ok; {
		candidate, exists, err := p.first(t, index.Bound{Offset: max(from, p.placement.Start), Time: time})
		if err != nil || !exists {
			return batch.Found{}, false, err
		}
		if found, ok, err = p.search(t, stretch{max(from, candidate.base), candidate.end}, time); err != nil {
			return batch.Found{}, false, err
		}
		from = candidate.end
	}
	return found, true, nil
}

// Latest finds the first record that has the highest timestamp.
func (p *Partition) Latest(t *env.Task) (found batch.Found, ok bool, err error) {
	if found, ok, err = p.FirstAt(t, p.Time); ok || err != nil {
		return found, ok, err
	}
	// The highest ever is deleted, lost, not yet visible or only an arrival time, so bisect.
	high := p.Time
	for found, ok, err = p.FirstAt(t, 0); ok && err == nil && found.Time < high; {
		middle := high - (high-found.Time)/2
		var later batch.Found
		var exists bool
		if later, exists, err = p.FirstAt(t, middle); exists {
			found = later
		} else {
			high = middle - 1
		}
	}
	return found, ok && err == nil, err
}

// unit is the smallest thing that an index knows: a local batch, or a block in the tier.
type unit struct {
	stretch
	// before counts the partition's earlier bytes, and time is the latest of its own timestamps.
	before int64
	time   meta.Timestamp
}

// first gives the first visible unit within bound, wherever it is.
func (p *Partition) first(t *env.Task, bound index.Bound) (unit, bool, error) {
	for {
		local := max(p.placement.Tier.Local, p.doubts.below)
		if bound.Offset < local {
			if p.log.set.tier == nil {
				return unit{}, false, errNoTier
			}
			at, found, err := p.log.set.tier.Catalog.Find(t, p.Key, catalog.Bound(bound))
			if err == nil && at.PassedOver && at.Unseen < local && !p.closed {
				// The damage goes into the ledger before a consumer, or the start, is taken past it.
				var mended bool
				switch _, mended, err = p.findInTier(t, at.Unseen); {
				case err != nil || mended:
				case at.Unseen >= p.placement.Tier.Local && p.placement.FirstKept(at.Unseen) == at.Unseen:
					err = errMending // The local copy stands in, so nothing has changed, and its index has holes.
				default:
					continue
				}
			}
			if err != nil || found && at.From.End < local {
				return unit{stretch{at.From.End, at.To.End}, at.From.Bytes, at.Time}, err == nil && at.From.End < p.visible, err
			}
			bound.Offset = local
		}
		first, exists, err := p.firstLocal(t, bound)
		if bound.Offset >= p.placement.Tier.Local {
			return first, exists, err
		}
	}
}

func (p *Partition) firstLocal(t *env.Task, bound index.Bound) (first unit, exists bool, err error) {
	if p.closed {
		return unit{}, false, source.ErrClosed
	}
	err = p.log.index.Walk(t, p.Key, bound, func(entry index.Entry) bool {
		first, exists = unit{stretch{entry.Base, entry.End()}, entry.Before, entry.Time}, entry.Base < p.visible
		return false
	})
	return first, exists, err
}

// search looks at each record of a unit that is still kept.
func (p *Partition) search(t *env.Task, within stretch, time meta.Timestamp) (found batch.Found, ok bool, err error) {
	for from := p.placement.FirstKept(within.base); from < min(within.end, p.visible); from = p.placement.FirstKept(from) {
		batches, err := p.batchesAt(t, from)
		if errors.Is(err, cold.ErrAgain) {
			continue
		}
		if err != nil || len(batches) == 0 {
			return batch.Found{}, false, err
		}
		t.Work(p.log.set.env.Workers, func() {
			var reader batch.Reader
			for i := 0; i < len(batches) && !ok && err == nil; i++ {
				found, ok, err = reader.FirstAt(batches[i], from, time)
			}
		})
		switch {
		case err != nil || ok && p.placement.FirstKept(found.Offset) == found.Offset:
			return found, ok && found.Offset < p.visible, err
		case ok:
			from, ok = found.Offset, false
		default:
			from = batches[len(batches)-1].End()
		}
	}
	return batch.Found{}, false, nil
}

// batchesAt waits for the batch that holds offset, or for the block.
func (p *Partition) batchesAt(t *env.Task, offset meta.Offset) (batches []batch.Batch, err error) {
	if !p.onlyInTier(offset) {
		_, err = p.copyOut(t, offset, p.visible, 1, func(b batch.Batch, _ index.Entry) { batches = append(batches, append(batch.Batch(nil), b...)) })
		if errors.Is(err, errCold) {
			err = cold.ErrAgain
		}
		return batches, err
	}
	if p.closed {
		return nil, source.ErrClosed
	}
	if p.log.set.tier == nil {
		return nil, errNoTier
	}
	at, found, err := p.findInTier(t, offset)
	switch {
	case found:
		return p.loadFromTier(t, at, offset)
	case err == nil:
		err = cold.ErrAgain
	}
	return nil, err
}
