package tier

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markMended = cover.New("tier: damage is mended from the local copy")

// Mend is part of partition.Uploader.
func (tier *Tier) Mend(p *partition.Partition) {
	tier.mending = append(tier.mending, p)
	tier.work.Ring(tier.env.Clock)
}

// mendAll uploads again what the tier has lost and a disk still has, before that is freed.
func (tier *Tier) mendAll(t *env.Task) {
	for ; len(tier.mending) > 0 && tier.err == nil; tier.mending = tier.mending[1:] {
		p := tier.mending[0]
		for offsets, found := p.NextToMend(); found; offsets, found = p.NextToMend() {
			if end, err := tier.mend(t, p, offsets); err == nil {
				p.Mended(end)
			} else {
				tier.env.Log.Error("damage in the tier cannot be mended from the local copy", "partition", p.Key.Index, "cause", err)
				p.GiveUpMend()
			}
		}
	}
}

// mend makes one patch, and returns the offset up to which that goes.
func (tier *Tier) mend(t *env.Task, p *partition.Partition, offsets meta.Range) (meta.Offset, error) {
	tier.takeSlot(t)
	defer tier.freeSlot()
	// The time before the patch is not known. One that is too late only makes searches look further.
	builder, from := object.NewBuilder(nil), meta.Totals{End: offsets.First, Time: p.Placement().Tier.Time}
	for from.End <= offsets.Last && builder.Bytes() < tier.objectBytes/2 {
		run, _, err := p.NextRun(t, from, offsets.Last+1, tier.stage())
		if len(run.Batches) == 0 && builder.Blocks() == 0 {
			return offsets.Last + 1, err
		}
		if len(run.Batches) == 0 {
			break
		}
		run.From.End = min(run.From.End, run.Batches[0].Base())
		t.Work(tier.env.Workers, func() { builder.Add(&tier.encoder, run, object.Dictionary{}, nil) })
		from = run.To()
	}
	made := tier.finish(t, builder)
	err := tier.put(t, meta.ObjectName{Chain: p.Key.Topic, ID: made.Entry.ID}, made.Data)
	if err == nil {
		err = tier.propose(t, meta.Command{Patch: &meta.Split{Topic: p.Key.Topic, Entry: made.Entry}})
	}
	if err == nil {
		markMended.Hit()
		err = tier.secure(t)
	}
	return from.End, err
}
