package partition

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// surveyedMax bounds how long one survey of the local index holds the loop.
const surveyedMax = 4096

var (
	markBatchSkipped = cover.New("partition: a summary rules a batch out")
	markBlockSkipped = cover.New("partition: a summary rules a block of the tier out")
)

// Survey is what the indexes tell a reader that wants only some records.
type Survey struct {
	// Next is the first offset that may have to be read.
	Next meta.Offset
	// Bytes is the size of the wanted batches that begin there, if an unwanted one follows them.
	// Otherwise it is zero.
	Bytes int
}

// Survey passes over the batches from an offset on whose summaries are not wanted, as far as a
// bounded look goes. It stops where an index fails or has a hole, for a read to account for that.
func (p *Partition) Survey(t *env.Task, from meta.Offset, bytesMax int, wanted func(batch.Summary) bool) Survey {
	if p.onlyInTier(from) {
		return p.surveyTier(t, from, wanted)
	}
	found, reached, size, count := Survey{Next: from}, from, 0, 0
	visit := func(entry index.Entry) bool {
		switch count++; {
		case entry.Base > p.placement.FirstKept(reached) || count > surveyedMax || size >= bytesMax:
			return false
		case wanted(entry.Summary):
			size += int(entry.Size)
		case size > 0:
			found.Bytes = size
			return false
		default:
			markBatchSkipped.Hit()
			found.Next = entry.End()
		}
		reached = entry.End()
		return true
	}
	recent := p.log.index.Recent(p.Key, from)
	for _, entry := range recent {
		if !visit(entry) {
			break
		}
	}
	if len(recent) == 0 {
		_ = p.log.index.Walk(t, p.Key, index.From(from), visit) // What was visited before a failure stands.
	}
	return found
}

func (p *Partition) surveyTier(t *env.Task, from meta.Offset, wanted func(batch.Summary) bool) Survey {
	at, found := p.blockAt(t, from)
	switch {
	case !found:
		return Survey{Next: from}
	case !wanted(at.Summary):
		markBlockSkipped.Hit()
		return Survey{Next: at.To.End}
	}
	if next, found := p.blockAt(t, at.To.End); found && !wanted(next.Summary) {
		return Survey{Next: from, Bytes: int(at.Decoded)}
	}
	return Survey{Next: from}
}

func (p *Partition) blockAt(t *env.Task, offset meta.Offset) (catalog.Location, bool) {
	if p.log.set.tier == nil || p.closed {
		return catalog.Location{}, false
	}
	at, found, err := p.log.set.tier.Catalog.Find(t, p.Key, catalog.From(offset))
	return at, found && err == nil && at.From.End <= offset
}

// CheckRead gives the error that a Read at offset would give at once.
func (p *Partition) CheckRead(offset meta.Offset) error {
	_, err := p.readable(offset)
	if err == nil && p.log.set.mode == meta.WriteOnly {
		return errWriteOnly
	}
	return err
}

// EndAt is End for a consumer that sees only what has reached a level. Watchers are not told when
// it moves, and it may move back.
func (p *Partition) EndAt(level setting.Level) meta.Offset {
	end := p.End()
	switch {
	case level <= p.topic.settings.Visibility || p.closed:
		return end
	case level == setting.Tier && !p.IsSecured(end):
		end = min(end, p.upload.secured)
	case !p.last.Reached(min(level, setting.Synced)):
		end = min(end, p.syncedEnd())
	}
	if gap, lost := p.placement.GapAt(end - 1); lost {
		end = gap.First
	}
	return max(end, p.placement.Start)
}

// Hasten does for a consumer that waits for a level what the topic's own visibility would.
func (p *Partition) Hasten(level setting.Level) {
	switch {
	case p.closed:
	case level < setting.Tier:
		p.log.store.Await(p.last, setting.Written)
	case p.log.set.tier != nil && !p.Needed():
		p.Need()
	}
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
