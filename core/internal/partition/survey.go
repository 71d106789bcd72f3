package partition

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/index"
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
