package check

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/kafkawire"
)

// View is what the clients know of one view. No name is used twice in a run.
type View struct {
	Name   string
	Base   *Topic
	Filter string
	// Matches is the filter as a client would write it.
	Matches    func(kafkawire.Record) bool
	Visibility Level

	// passed has the offsets in which the view has claimed to have no record.
	passed []passage
	// refused has the offsets that it has called out of range.
	refused []passage
}

type passage struct {
	span
	partition *Partition
}

// ViewNamed returns nil if no client has tried to create such a view.
func (h *History) ViewNamed(name string) *View {
	if at := slices.IndexFunc(h.Views, func(v *View) bool { return v.Name == name }); at >= 0 {
		return h.Views[at]
	}
	return nil
}

// Viewed notes the batches that a fetch of a view gave, and returns the offset after them.
func (h *History) Viewed(v *View, p *Partition, offset Offset, batches []kafkawire.Batch, life Life) Offset {
	for _, read := range batches {
		if len(read.Records) == 0 || read.End != read.Records[len(read.Records)-1].Offset+1 {
			h.Violate(Intact, "%s gave, of %s from %d, a batch that does not end with a record", v.Name, p, offset)
		}
		for i, got := range read.Records {
			b, first, _ := h.identify(p, read.Records[i:i+1])
			if b == nil {
				return offset
			}
			if got.Offset < offset || !v.Matches(b.Records[first]) {
				h.Violate(Intact, "%s, which is %s, gave %d of %s when asked from %d", v.Name, v.Filter, got.Offset, p, offset)
			}
			_, level := p.Topic.weakest(b.Acks, b.sentAt, h.now())
			h.place(b, got.Offset-Offset(first), max(level, v.Visibility), life)
			v.Passed(p, offset, got.Offset)
			offset = got.Offset + 1
		}
	}
	return offset
}

// Passed notes that the view has no record from one offset up to another, by its own word.
func (v *View) Passed(p *Partition, first, end Offset) {
	if first < end {
		v.passed = append(v.passed, passage{span{first, end}, p})
	}
}

// OutOfRange notes that a reader was refused an offset that it had come to by reading.
func (v *View) OutOfRange(p *Partition, offset Offset) {
	v.refused = append(v.refused, passage{span{offset, offset + 1}, p})
}

// Ended notes that it has none from an offset on, after the last producer has finished.
func (v *View) Ended(p *Partition, offset Offset) { v.Passed(p, offset, math.MaxInt64) }

// ViewLookup checks a search by time after the partition has been drained. The answer may be early.
func (h *History) ViewLookup(v *View, p *Partition, millis int64, got, start Offset) {
	for _, placed := range p.placed {
		for i, at := range placed.millis {
			offset := placed.base + Offset(i)
			if at >= millis && offset >= start && (got < 0 || offset < got) && v.Matches(placed.Records[i]) && !h.covered(p, span{offset, offset + 1}) {
				h.Violate(Found, "%s has %d of %s at or after time %d, and the broker said %d", v.Name, offset, p, millis, got)
				return
			}
		}
	}
}

// judgeView needs the ledger and the starts as they are after the view's own last reading.
func (h *History) judgeView(v *View) {
	for _, refused := range v.refused {
		if p := refused.partition; p.drained && refused.first >= p.highestStart() {
			h.Violate(Reported, "%s refused offset %d of %s as out of range, though that starts at %d", v.Name, refused.first, p, p.highestStart())
		}
	}
	for _, passed := range v.passed {
		p := passed.partition
		if p.Topic.undone || !p.drained {
			continue
		}
		for _, placed := range p.placed {
			for offset := max(placed.base, passed.first, p.highestStart()); offset < min(placed.end(), passed.end); offset++ {
				if placed.survived && v.Matches(placed.Records[offset-placed.base]) && !h.covered(p, span{offset, offset + 1}) {
					h.Violate(Filtered, "%s, which is %s, left out %d of %s", v.Name, v.Filter, offset, p)
					return
				}
			}
		}
	}
}

func (p *Partition) highestStart() Offset {
	if len(p.starts) == 0 {
		return p.start
	}
	return max(p.start, p.starts[len(p.starts)-1].value)
}

func (v *View) String() string { return fmt.Sprintf("%s of %s", v.Name, v.Base.Name) }
