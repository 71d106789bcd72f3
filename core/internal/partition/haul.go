package partition

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// strideBytesMax is how much of other partitions' data is cheaper to read than to skip.
	strideBytesMax = 16 * units.KiB
	// slabBytes is the memory that a haul takes at a time, and so the most for one read from the
	// disk, unless a batch is larger. Buffers of one size are always fit to be used again.
	slabBytes = 1 * units.MiB
	// A haul takes at most this much from the disk, or twice the size of its batches.
	diskBytesMin = 2 * units.MiB
	// spansEach bounds the reads from the disk for each partition of a haul, and spansMax for all.
	spansEach, spansMax = 128, 1024
)

var markDiskRead = cover.New("partition: a read goes to the disk")

// haul brings batches of one store from the disk, in as few reads as their places allow.
type haul struct {
	store *store.Store
	reply *source.Reply
	spans []span
	// slab is what is left of the last buffer, and allowance how much more may be read.
	slab      []byte
	allowance int
	spansMax  int
}

// order is one partition's part of a haul.
type order struct {
	partition *Partition
	entries   []index.Entry
	limit     int
	// bytes is the size of the first count entries, which the haul has taken on.
	count, bytes int
	// batches has those that came before the first that is not what it should be.
	batches [][]byte
}

// item is one of an order's entries.
type item struct {
	*order
	at       int
	position frame.Position
}

func (i item) entry() *index.Entry { return &i.entries[i.at] }

// span is one read from the disk.
type span struct {
	start  frame.Position
	buffer []byte
	items  []item
	err    error
}

func (s *span) end() frame.Position { return s.start.Add(len(s.buffer)) }

// blocksOf gives the whole blocks in which a batch lies.
func blocksOf(entry *index.Entry) (start frame.Position, size int) {
	first := env.RoundDown(entry.Position.Offset())
	return frame.At(entry.Position.Segment(), first), int(env.RoundUp(entry.Position.Offset()+int64(frame.EntryBytes(int(entry.Size)))) - first)
}

// newHaul takes on items in the order given, and claims room for them in the reply. It passes over
// the rest of a partition once a batch of it does not fit, or is in memory.
func newHaul(s *store.Store, reply *source.Reply, items []item, orders int) *haul {
	markDiskRead.Hit()
	bytes, blockBytes := 0, 0
	for _, i := range items {
		_, size := blocksOf(i.entry())
		bytes, blockBytes = bytes+int(i.entry().Size), blockBytes+size
	}
	h := &haul{store: s, reply: reply, allowance: min(max(diskBytesMin, 2*bytes), reply.BufferBytesMax()), spansMax: min(orders*spansEach, spansMax)}
	slab := min(slabBytes, h.allowance, max(blockBytes, min(2*bytes, blockBytes+len(items)*strideBytesMax)))
	for _, i := range items {
		size := int(i.entry().Size)
		if cached, _ := s.Cached(i.position, frame.EntryHeaderBytes); i.at > i.count || i.at > 0 && cached != nil || !reply.Allows(0, size, i.limit-i.bytes) {
			continue
		}
		if !h.join(i) && !h.begin(i, slab) {
			break
		}
		reply.Claim(size)
		i.count, i.bytes = i.count+1, i.bytes+size
	}
	return h
}

// join lengthens the last span, whose buffer lies just before the slab.
func (h *haul) join(i item) bool {
	if len(h.spans) == 0 {
		return false
	}
	last := &h.spans[len(h.spans)-1]
	start, size := blocksOf(i.entry())
	if start < last.start || start > last.end().Add(strideBytesMax) {
		return false
	}
	grows := max(0, int(start-last.start)+size-len(last.buffer))
	if grows > min(len(h.slab), h.allowance) {
		return false
	}
	last.buffer, last.items = last.buffer[:len(last.buffer)+grows], append(last.items, i)
	h.slab, h.allowance = h.slab[grows:], h.allowance-grows
	return true
}

func (h *haul) begin(i item, slab int) bool {
	start, size := blocksOf(i.entry())
	if len(h.spans) > 0 && (size > h.allowance || len(h.spans) == h.spansMax) {
		return false
	}
	for slab = max(slab, size); size > len(h.slab); slab = max(slab/2, size) {
		h.allowance -= len(h.slab)
		if h.slab = h.reply.Buffer(slab); h.slab == nil && slab == size {
			return false
		}
	}
	h.spans = append(h.spans, span{start: start, buffer: h.slab[:size], items: []item{i}})
	h.slab, h.allowance = h.slab[size:], h.allowance-size
	return true
}

// run fills in the batches of the orders.
func (h *haul) run(t *env.Task, workers env.Workers) {
	if len(h.spans) == 0 {
		return
	}
	t.Wait(func(wake func()) {
		left := len(h.spans)
		for i := range h.spans {
			h.store.Read(h.spans[i].buffer, h.spans[i].start, func(err error) {
				h.spans[i].err = err
				if left--; left == 0 {
					wake()
				}
			})
		}
	})
	id := h.store.ID()
	t.Work(workers, func() {
		for _, s := range h.spans {
			s.verify(id)
		}
	})
}

func (s *span) verify(store meta.StoreID) {
	for _, i := range s.items {
		if s.err != nil || len(i.batches) < i.at {
			continue
		}
		if b := verified(s.buffer[i.position-s.start:], store, i.partition.Key, i.entry()); b != nil {
			i.batches = append(slices.Grow(i.batches, i.count-i.at), b)
		}
	}
}

// verified gives the batch with which data begins, or nil unless that is the entry's and intact.
func verified(data []byte, store meta.StoreID, key meta.Key, entry *index.Entry) batch.Batch {
	stored, payload, ok := frame.ReadEntry(data, store, entry.Position)
	b := batch.Batch(payload)
	if !ok || stored.Kind != frame.Batch || stored.Key != key || b.Base() != entry.Base || len(b) != int(entry.Size) || !b.Intact() {
		return nil
	}
	return b
}

// items appends all of the order's.
func (o *order) items(to []item) []item {
	for at := range o.entries {
		to = append(to, item{o, at, o.entries[at].Position})
	}
	return to
}

// records gives what the haul has brought.
func (o *order) records() (records source.Records) {
	p := o.partition
	records.Parts = o.batches[:0]
	for at, data := range o.batches {
		// Another read may have found it corrupt meanwhile, from the other half of a mirror.
		if _, lost := p.placement.GapAt(o.entries[at].End() - 1); lost {
			break
		}
		p.give(&records, o.entries[at], data)
		p.log.directory.readFailures = 0
	}
	return records
}
