package tier

import (
	"slices"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markOutlived = cover.New("tier: an object with no sound index is dropped once all that it can hold has expired")

// horizon bounds what some entries of a chain hold, for when their indexes cannot say. Whatever is
// in the catalog lies below the ends that the catalog gives its partitions at the same moment.
type horizon struct {
	entries []meta.Entry
	ends    []meta.Mark
}

func horizonOf(state *meta.State, chain meta.TopicID) *horizon {
	all := state.Catalog.Chain(chain)
	h := &horizon{entries: slices.Concat(all.Entries, all.Patches)}
	for _, topic := range state.Topics {
		for at := 0; at < len(topic.Partitions) && (chain == meta.Shared || chain == topic.ID); at++ {
			h.ends = append(h.ends, meta.Mark{Key: meta.Key{Topic: topic.ID, Index: meta.Index(at)}, Offset: topic.Partitions[at].Tier.End})
		}
	}
	return h
}

func (h *horizon) covers(id meta.ObjectID) bool {
	return slices.ContainsFunc(h.entries, func(e meta.Entry) bool { return e.ID == id })
}

func (h *horizon) isPassed(state *meta.State) bool {
	for ; len(h.ends) > 0; h.ends = h.ends[1:] {
		if placement := state.Partition(h.ends[0].Key); placement != nil && placement.Start < h.ends[0].Offset {
			return false
		}
	}
	return true
}

// isOutlived reports whether all that a damaged entry can hold has expired. A chain has one horizon
// at a time, so an entry that came after that waits for the next.
func (j *janitor) isOutlived(chain meta.TopicID, id meta.ObjectID) bool {
	state, h := j.Master.State(), j.horizons[chain]
	if h == nil || !h.covers(id) && h.isPassed(state) {
		h = horizonOf(state, chain)
		j.horizons[chain] = h
	}
	if !h.covers(id) || !h.isPassed(state) {
		return false
	}
	markOutlived.Hit()
	return true
}
