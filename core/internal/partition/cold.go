package partition

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	// errCold is how a local read says that the tier, or the cache directory, is to serve it.
	errCold   = errors.New("the records are to be read from the tier")
	errNoTier = errors.New("the records are in the tier, and this broker has none")
)

var markColdRead = cover.New("partition: a read is served from the tier")

// onlyInTier reports whether the local copy cannot give offset, and the tier should have it.
func (p *Partition) onlyInTier(offset meta.Offset) bool {
	tier := &p.placement.Tier
	return offset < tier.Local || offset < tier.End && (p.log.directory.readErr != nil || p.doubts.local.holds(offset))
}

// lags reports whether a batch is so far behind that reading it would disturb the writes.
func (p *Partition) lags(entry index.Entry, lagBytes int64) bool {
	set := p.log.set
	behind := int64(p.log.store.Active()-entry.Position.Segment()) * set.config.SegmentBytes
	return behind > lagBytes && (set.tier.Cold.HasDisk() || p.tierPreferred(entry.Base))
}

func (p *Partition) lagsFor(reply *source.Reply, entry index.Entry) bool {
	tier := p.log.set.tier
	return tier != nil && p.lags(entry, reply.ColdLag(tier.LagBytes))
}

func (p *Partition) tierPreferred(offset meta.Offset) bool {
	set := p.log.set
	return offset < p.placement.Tier.End && !p.doubts.tier.holds(offset) && set.master.State().Catalog.Remote &&
		set.env.Clock.Now() >= p.doubts.wary && set.fence == nil && set.tier.Catalog.Failure() == nil
}

func (p *Partition) readCold(from meta.Offset, limit int, reply *source.Reply) (source.Records, error) {
	tier := p.log.set.tier
	if tier == nil {
		return source.Records{}, errNoTier
	}
	markColdRead.Hit()
	records, err := tier.Cold.Read(cold.Request{Key: p.Key, Origin: origin{p, reply.ColdLag(tier.LagBytes)}, From: from, Stop: p.stopAfter(from, p.visible), Limit: limit}, reply)
	records.More = records.Bytes == 0 || batch.Batch(records.Parts[len(records.Parts)-1]).End() < p.End()
	return records, err
}

// origin is a partition as the cold cache sees it, for a reader that is cold beyond lagBytes.
type origin struct {
	*Partition
	lagBytes int64
}

func (o origin) Loaded() { o.watchers.Notify(0) }

func (o origin) Plan(t *env.Task, offset meta.Offset) (*cold.Piece, error) {
	for {
		from := o.placement.FirstKept(offset)
		if o.closed || from >= o.visible {
			return nil, nil
		}
		if !o.onlyInTier(from) {
			stop := o.visible
			if bad := o.doubts.local.base; bad > from {
				stop = min(stop, bad) // A piece that reached into it would fail again and again.
			}
			entries, _, err := o.locate(t, from, new(o.newPick(from, stop, pieceBytesMax, source.NewReply(nil, o.log.set.pieceBytes()))))
			if err != nil || len(entries) == 0 || !o.lags(entries[0], o.lagBytes) {
				return nil, nil // The consumer's own read will deal with it.
			}
			if !o.tierPreferred(from) {
				return o.localPiece(from, entries), nil
			}
		}
		at, found, err := o.findInTier(t, from)
		switch {
		case err != nil && o.onlyInTier(from):
			return nil, err
		case err != nil:
			return nil, nil
		case found:
			return o.tierPiece(at, from), nil
		}
	}
}

// findInTier gives the block that holds offset. If none does, it deals with that as damage.
func (p *Partition) findInTier(t *env.Task, offset meta.Offset) (catalog.Location, bool, error) {
	end, edition := p.placement.Tier.End, p.log.set.master.State().Catalog.Edition
	at, found, err := p.log.set.tier.Catalog.Find(t, p.Key, catalog.From(offset))
	switch {
	case err != nil:
		return at, false, err
	case found && at.From.End <= offset:
		return at, true, nil
	case found:
		end = at.From.End
	}
	if current, err := p.log.set.isCurrent(t, edition); !current {
		return at, false, err
	}
	return at, false, p.tierDamaged(t, offset, stretch{offset, end}, 0, p.placement.Tier.Time)
}

func (p *Partition) tierPiece(at catalog.Location, offset meta.Offset) *cold.Piece {
	return &cold.Piece{From: at.From.End, To: at.To.End, MemoryBytes: at.Decoded, TransferBytes: at.Size,
		Load: func(t *env.Task) ([]batch.Batch, error) {
			batches, err := p.loadFromTier(t, at, offset)
			if err != nil && !p.onlyInTier(offset) {
				err = cold.ErrAgain
			}
			return batches, err
		}}
}

// loadFromTier fails with cold.ErrAgain if the block has moved, or has been dealt with as damage.
func (p *Partition) loadFromTier(t *env.Task, at catalog.Location, offset meta.Offset) ([]batch.Batch, error) {
	edition := p.log.set.master.State().Catalog.Edition
	batches, err := p.log.set.tier.Catalog.Load(t, at)
	if errors.Is(err, catalog.ErrDamaged) {
		var current bool
		if current, err = p.log.set.isCurrent(t, edition); current {
			err = p.tierDamaged(t, offset, stretch{at.From.End, at.To.End}, at.From.Time, at.To.Time)
		}
	} else if !errors.Is(err, catalog.ErrMoved) {
		return batches, err
	}
	if err == nil || errors.Is(err, catalog.ErrMoved) {
		err = cold.ErrAgain
	}
	return nil, err
}

// localPiece reads ahead from the array, in large steps, to fill the cache directory.
func (p *Partition) localPiece(from meta.Offset, entries []index.Entry) *cold.Piece {
	end, size := entries[len(entries)-1].End(), int64(bytesOf(entries))
	return &cold.Piece{From: from, To: end, MemoryBytes: size, TransferBytes: size, Load: func(t *env.Task) ([]batch.Batch, error) {
		var batches []batch.Batch
		next, err := p.copyOut(t, from, end, int(size), func(b batch.Batch, _ index.Entry) { batches = append(batches, slices.Clone(b)) })
		if errors.Is(err, errCold) || err == nil && next < end {
			err = cold.ErrAgain
		}
		return batches, err
	}}
}
