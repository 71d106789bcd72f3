package check

import (
	"slices"
	"time"
)

// Steered notes that a reset or a clone, asked for at sent, has put a group at an offset. Nobody else
// commits to that group, and it is given up after the first failure.
func (h *History) Steered(g *Group, p *Partition, offset Offset, sent time.Duration) {
	commit := h.Committing(g, p, offset, 0)
	commit.sentAt = sent
	h.Committed(commit)
}

// ResumedAsSteered is Resumed for such a group, whose commits have no metadata to tell them by.
func (h *History) ResumedAsSteered(g *Group, p *Partition, offset Offset, asked time.Duration) {
	commits := slices.DeleteFunc(slices.Clone(g.commits), func(c *Commit) bool { return c.partition != p })
	switch last := len(commits) - 1; {
	case last < 0 && offset == NoOffset:
	case last < 0:
		h.Violate(Steered, "group %s has offset %d of %s, where nothing but a dry run has put it", g.name, offset, p)
	case offset == NoOffset || offset > commits[last].offset:
		h.Violate(Steered, "group %s was put at %d of %s, and resumes at %d", g.name, commits[last].offset, p, offset)
	case offset < commits[last].offset && h.cluster != nil && slices.ContainsFunc(commits[:last], func(c *Commit) bool { return offset <= c.offset }):
		// A failover may undo a move forward, which cannot be told from a step back out of a gap.
	default:
		h.Resumed(g, p, offset, commits[last].Metadata, asked)
	}
}

// Behind checks a lag, after the partition has been drained and while it starts at start. It gives the
// next record that there is to read.
func (h *History) Behind(p *Partition, offset, start Offset, records int64) (next Offset) {
	var want int64
	for _, placed := range p.placed {
		for i := range placed.millis {
			if at := placed.base + Offset(i); at >= max(offset, start) && !h.covered(p, span{at, at + 1}) {
				if want++; want == 1 {
					next = at
				}
			}
		}
	}
	if records != want {
		h.Violate(Counted, "%s has %d records from offset %d on, and the lag is given as %d", p, want, offset, records)
	}
	if want == 0 {
		return NoOffset
	}
	return next
}

// Lives changes whenever a node begins a life, or a single node ends one.
func (h *History) Lives() int { return len(h.lives) + int(h.Life()) }

// Refused notes that the admin port has said of a batch that it was surely not stored.
func (b *Batch) Refused() { b.refused = true }

func (h *History) judgeRefusals() {
	for _, b := range h.batches {
		if b.refused && len(b.places) > 0 {
			h.Violate(Receipted, "%s has batch %d at %d, of which the admin port said that it was not stored", b.Partition, b.id, b.places[0].base)
		}
	}
}
