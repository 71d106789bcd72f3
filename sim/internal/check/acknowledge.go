package check

import (
	"slices"

	"github.com/sluice/sluice/core"
)

// acknowledgement is one call by which the operator marks entries of the ledger as dealt with.
type acknowledgement struct {
	ids        []int64
	through    int64
	generation int
	succeeded  bool
}

func (a *acknowledgement) names(entry core.Loss) bool {
	return entry.ID <= a.through || slices.Contains(a.ids, entry.ID)
}

// Acknowledging notes that such a call is about to be made. Succeeded is for when it has.
func (h *History) Acknowledging(ids []int64, through int64) (succeeded func()) {
	a := &acknowledgement{ids: ids, through: through, generation: h.Generation()}
	h.acknowledgements = append(h.acknowledgements, a)
	return func() { a.succeeded = true }
}

// unmarked gives the entries as they were made, which is the part of them that may never change.
func (h *History) unmarked(ledger []core.Loss) []core.Loss {
	ledger = slices.Clone(ledger)
	for i, entry := range ledger {
		if entry.Acknowledged && !slices.ContainsFunc(h.acknowledgements, func(a *acknowledgement) bool { return a.names(entry) }) {
			h.Violate(Reported, "the ledger has marked %+v, which nobody has acknowledged", entry)
		}
		ledger[i].Acknowledged = false
	}
	return ledger
}

// JudgeAcknowledgements takes the ledger in the calm. Only a restore may undo one.
func (h *History) JudgeAcknowledgements(ledger []core.Loss) {
	for _, a := range h.acknowledgements {
		undone := func(entry core.Loss) bool { return a.names(entry) && !entry.Acknowledged }
		if at := slices.IndexFunc(ledger, undone); at >= 0 && a.succeeded && a.generation == h.Generation() {
			h.Violate(Reported, "the ledger has forgotten that %+v was acknowledged", ledger[at])
		}
	}
}
