package partition

import (
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// waryFor is how long the local copy is preferred after damage has been found in the tier.
const waryFor = 10 * time.Second

var (
	markHealed      = cover.New("partition: the tier stands in for a damaged local copy")
	markLocalStands = cover.New("partition: the local copy stands in for a damaged object")
	markTierLoss    = cover.New("partition: damage in the tier is entered in the ledger")
)

// doubts are the offsets at which one of a partition's two copies was last found wanting.
type doubts struct {
	local, tier stretch
	// passing means that the local copy could not be read, which does not yet make it lost.
	passing bool
	// wary is until when the local copy is preferred, since damage in the tier seldom comes alone.
	wary env.Instant
	// below is the offset under which the local index has holes, so that only the tier can be searched.
	below meta.Offset
}

// doubtLocal turns a local failure into a read from the tier, if that has the offsets.
func (p *Partition) doubtLocal(failed stretch, passing bool) bool {
	if failed.base >= p.placement.Tier.End || passing && p.doubts.tier.holds(failed.base) {
		return false
	}
	markHealed.Hit()
	p.doubts.local, p.doubts.passing = failed, passing
	return true
}

// isCurrent asks the master whether the catalog is still at an edition. This broker's copy may be
// behind, and an object that another has since replaced and deleted is no damage.
func (s *Set) isCurrent(t *env.Task, edition uint64) (bool, error) {
	if !s.master.State().Clustered() {
		return true, nil
	}
	err := s.propose(t, meta.Command{})
	return err == nil && s.master.State().Catalog.Edition == edition, err
}

// tierDamaged enters in the ledger what has no local copy either. The rest is read from that.
func (p *Partition) tierDamaged(t *env.Task, wanted meta.Offset, damaged stretch, from, to meta.Timestamp) error {
	set := p.log.set
	if set.fence != nil {
		return set.fence // The cluster that was restored from the bucket may have deleted it.
	}
	p.doubts.tier = damaged
	lost := stretch{damaged.base, min(damaged.end, p.placement.Tier.Local)}
	switch {
	case lost.holds(wanted):
		p.mendLater(damaged)
	case p.log.directory.readErr != nil:
		return p.log.directory.readErr
	case p.doubts.local.holds(wanted):
		lost = stretch{max(damaged.base, p.doubts.local.base), min(damaged.end, p.doubts.local.end)}
		if p.doubts.passing {
			p.doubts.local = stretch{}
			return nil
		}
	default:
		markLocalStands.Hit()
		p.doubts.wary = set.env.Clock.Now().Add(waryFor)
		p.mendLater(damaged)
		return nil
	}
	markTierLoss.Hit()
	loss := damage(p.Key, lost.base, lost.end, from, to)
	loss.Cause = meta.TierDamage
	return p.report(t, loss)
}

// report enters a loss in the ledger before any reader is taken past it.
func (p *Partition) report(t *env.Task, loss meta.Loss) error {
	if p.closed || accounted(p.placement, loss) {
		return nil
	}
	p.log.set.env.Log.Error("stored records are damaged: see sluice losses", "topic", p.topic.record.Name, "partition", p.Key.Index,
		"first_offset", loss.Offsets.First, "last_offset", loss.Offsets.Last, "cause", loss.Cause, "directory", p.log.directory.disk.Name())
	err := p.log.set.propose(t, meta.Command{Report: []meta.Loss{loss}})
	if err == nil { // Otherwise a fetch that waits would come straight back to the same damage.
		if p.watchers.Notify(0); p.listed {
			p.log.schedule() // An ack may be waiting for the upload of what is now lost.
		}
	}
	return err
}

// accounted reports whether each of the offsets is in the ledger, has expired or is in the tier.
func accounted(placement *meta.Partition, loss meta.Loss) bool {
	first := loss.Offsets.First
	if loss.Cause != meta.TierDamage {
		first = max(first, placement.Tier.End)
	}
	return placement.FirstKept(first) > loss.Offsets.Last
}

func damage(key meta.Key, first, end meta.Offset, from, to meta.Timestamp) meta.Loss {
	return meta.Loss{Key: key, Offsets: meta.Range{First: first, Last: end - 1}, Cause: meta.Damage,
		RecordsMax: int64(end - first), From: min(from, to), To: max(from, to)}
}

// Verify reads all that the tier holds of the partition, and deals with damage as a read would.
// It gives the number of blocks read, and the offsets that the tier has lost.
func (p *Partition) Verify(t *env.Task) (blocks int, damaged []meta.Range, err error) {
	end := p.placement.Tier.End
	for from := p.placement.FirstKept(0); from < end && !p.closed; from = p.placement.FirstKept(from) {
		p.doubts.tier = stretch{}
		at, found, err := p.findInTier(t, from)
		if found {
			if _, err = p.loadFromTier(t, at, from); err == nil {
				blocks, from = blocks+1, at.To.End
			}
		}
		switch bad := p.doubts.tier; {
		case err != nil && !errors.Is(err, cold.ErrAgain):
			return blocks, damaged, err
		case bad.holds(from) && bad.end > p.placement.Start:
			damaged, from = append(damaged, meta.Range{First: from, Last: bad.end - 1}), bad.end
		}
	}
	return blocks, damaged, nil
}
