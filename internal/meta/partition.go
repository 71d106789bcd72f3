package meta

import (
	"slices"
	"sort"
)

// CeilingSpan is how far ahead of a partition's offsets the master sets its ceiling.
const CeilingSpan Offset = 1 << 32

// Partition is what must be known of a partition even if its disk is gone.
type Partition struct {
	Node  NodeID  `json:"node"`
	Store StoreID `json:"store"`
	// To is the data directory that the owner has been asked to move it to.
	To StoreID `json:"to,omitempty"`
	// Start is the first offset that is kept.
	Start Offset `json:"start,omitempty"`
	// Ceiling is above every offset that the owner has used or reserved.
	Ceiling Offset `json:"ceiling"`
	// Epochs lists each epoch after the first, in order.
	Epochs []EpochChange `json:"epochs,omitempty"`
	// Resumed is the offset after the latest gap that cost producers their batches, or zero.
	Resumed Offset `json:"resumed,omitempty"`
	// Gaps are the ledger's ranges that reach Start or beyond: sorted, and never touching.
	Gaps []Range `json:"gaps,omitempty"`
	Tier Tiered  `json:"tier,omitzero"`
}

// EpochChange records that a partition resumed after a gap, or moved.
type EpochChange struct {
	Epoch Epoch `json:"epoch"`
	// Skipped is how many epochs lie between the last one and this.
	Skipped Epoch `json:"skipped,omitempty"`
	// End follows the last record that survived from earlier epochs.
	End Offset `json:"end"`
	// Resume is the offset of the epoch's first record.
	Resume Offset `json:"resume"`
}

// Range is the offsets from First to Last, both included.
type Range struct {
	First Offset `json:"first"`
	Last  Offset `json:"last"`
}

// Current is the latest epoch change, or the zero value in the first epoch.
func (p *Partition) Current() EpochChange {
	if len(p.Epochs) == 0 {
		return EpochChange{}
	}
	return p.Epochs[len(p.Epochs)-1]
}

func (p *Partition) beginEpoch(step Epoch, end, resume Offset) {
	p.Epochs = append(p.Epochs, EpochChange{Epoch: p.Current().Epoch + step, Skipped: step - 1, End: end, Resume: resume})
	if resume > end {
		p.Resumed = resume
	}
}

// EpochAt is the epoch in which a record at offset was, or would be, written.
func (p *Partition) EpochAt(offset Offset) Epoch {
	later := sort.Search(len(p.Epochs), func(i int) bool { return p.Epochs[i].Resume > offset })
	switch {
	case later > 0:
		return p.Epochs[later-1].Epoch
	case len(p.Epochs) > 0:
		return p.Epochs[0].Epoch - p.Epochs[0].Skipped - 1
	}
	return 0
}

// EndOfEpoch gives the offset after the last record of a past epoch.
func (p *Partition) EndOfEpoch(epoch Epoch) (end Offset, past bool) {
	next := sort.Search(len(p.Epochs), func(i int) bool { return p.Epochs[i].Epoch > epoch })
	if next == len(p.Epochs) {
		return 0, false
	}
	return p.Epochs[next].End, true
}

// GapFrom gives the first gap that holds offset or lies beyond it.
func (p *Partition) GapFrom(offset Offset) (gap Range, found bool) {
	at := sort.Search(len(p.Gaps), func(i int) bool { return p.Gaps[i].Last >= offset })
	if at == len(p.Gaps) {
		return Range{}, false
	}
	return p.Gaps[at], true
}

// GapAt gives the gap that holds offset.
func (p *Partition) GapAt(offset Offset) (gap Range, found bool) {
	gap, found = p.GapFrom(offset)
	return gap, found && gap.First <= offset
}

// FirstKept is the first offset from offset on that is neither expired nor in the ledger.
func (p *Partition) FirstKept(offset Offset) Offset {
	offset = max(offset, p.Start)
	if gap, lost := p.GapAt(offset); lost {
		return gap.Last + 1
	}
	return offset
}

// KeptIn counts the offsets from first up to end that are in no gap.
func (p *Partition) KeptIn(first, end Offset) int64 {
	count := int64(end - first)
	for gap, found := p.GapFrom(first); found && gap.First < end; gap, found = p.GapFrom(gap.Last + 1) {
		count -= int64(min(gap.Last+1, end) - max(gap.First, first))
	}
	return count
}

// addGap returns the parts of lost that were not known to be lost, or gone anyway.
func (p *Partition) addGap(lost Range) (fresh []Range) {
	lost.First = max(lost.First, p.Start)
	if lost.First > lost.Last {
		return nil
	}
	from := sort.Search(len(p.Gaps), func(i int) bool { return p.Gaps[i].Last+1 >= lost.First })
	merged, next, to := lost, lost.First, from
	for ; to < len(p.Gaps) && p.Gaps[to].First <= lost.Last+1; to++ {
		gap := p.Gaps[to]
		if gap.First > next {
			fresh = append(fresh, Range{next, gap.First - 1})
		}
		next = max(next, gap.Last+1)
		merged = Range{min(merged.First, gap.First), max(merged.Last, gap.Last)}
	}
	if next <= lost.Last {
		fresh = append(fresh, Range{next, lost.Last})
	}
	p.Gaps = slices.Replace(p.Gaps, from, to, merged)
	return fresh
}

// trim moves the start, and forgets the history that no reader can ask about any more.
func (p *Partition) trim(start Offset) {
	p.Start = max(p.Start, start)
	p.Gaps = slices.DeleteFunc(p.Gaps, func(gap Range) bool { return gap.Last < p.Start })
	for len(p.Epochs) > 1 && p.Epochs[1].Resume <= p.Start {
		p.Epochs = p.Epochs[1:]
	}
}
