package view

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// output makes the batches of one read. Each begins and ends with a match, and none is empty:
// several clients fail on one that only moves them on.
type output struct {
	reply *source.Reply
	limit int
	// room is how long data may grow, and greedy means that one match goes in whatever its size.
	room   int
	greedy bool

	data  []byte
	count int
	// open is the header of the batch that begins at openAt, if it has a record.
	open   batch.Plain
	openAt int
	// runs lists the offsets of the matches.
	runs []meta.Range
}

func (o *output) prepare() bool {
	o.room, o.greedy = o.reply.Room(o.limit)
	o.greedy = o.greedy || o.reply.Allows(0, o.room+1, o.limit) // The first of a flow rule's share may exceed that.
	return o.greedy && o.count == 0 || o.room > len(o.data)+batch.HeaderBytes
}

func (o *output) take(c *chunk, r *record) bool {
	header, before := o.open, len(o.data)
	fresh := header.Count == 0 || r.epoch != header.Epoch || r.appendTime != header.HasAppendTime ||
		r.appendTime && r.time != header.MaxTime || r.offset-header.Base >= math.MaxInt32
	if fresh {
		header = batch.Plain{Base: r.offset, Epoch: r.epoch, FirstTime: r.time, MaxTime: r.time, HasAppendTime: r.appendTime}
		o.data = append(o.data, make([]byte, batch.HeaderBytes)...)
	}
	var scratch [1 + 2*binary.MaxVarintLen64]byte
	deltas := binary.AppendVarint(binary.AppendVarint(scratch[:1], int64(r.time-header.FirstTime)), int64(r.offset-header.Base))
	body := c.data[r.body.from:r.body.to]
	o.data = append(binary.AppendVarint(o.data, int64(len(deltas)+len(body))), deltas...)
	if len(o.data)+len(body) > o.room && (o.count > 0 || !o.greedy) {
		o.data = o.data[:before]
		return false
	}
	if o.data = append(o.data, body...); fresh {
		o.seal(before)
	}
	header.Skipped, header.MaxTime = int32(r.offset-header.Base)-header.Count, max(header.MaxTime, r.time)
	header.Count++
	o.open, o.count = header, o.count+1
	if last := len(o.runs) - 1; last >= 0 && o.runs[last].Last+1 == r.offset {
		o.runs[last].Last = r.offset
	} else {
		o.runs = append(o.runs, meta.Range{First: r.offset, Last: r.offset})
	}
	return true
}

func (o *output) seal(end int) {
	if o.open.Count > 0 {
		o.open.Seal(o.data[o.openAt:end])
	}
	o.openAt = end
}

// isStillKept is false if a match has been deleted, or entered in the ledger, since it was taken.
func (o *output) isStillKept(placement *meta.Partition) bool {
	for _, run := range o.runs {
		if gap, found := placement.GapFrom(run.First); run.First < placement.Start || found && gap.First <= run.Last {
			return false
		}
	}
	return true
}

// deliver moves the batches into the reply's memory. It gives nil if other reads have taken that.
func (o *output) deliver() []byte {
	if !o.reply.Allows(0, len(o.data), o.limit) {
		return nil
	}
	buffer := o.reply.Buffer(len(o.data))
	if buffer == nil {
		return nil
	}
	o.seal(len(o.data))
	o.reply.Claim(len(o.data))
	return buffer[:copy(buffer, o.data)]
}

func (s *Set) takeOutput() (buffer []byte) {
	if last := len(s.outputs) - 1; last >= 0 {
		buffer = s.outputs[last]
		s.outputs = slices.Delete(s.outputs, last, last+1)
	}
	return buffer
}

func (s *Set) keepOutput(buffer []byte) {
	if cap(buffer) > 0 && cap(buffer) <= s.chunks.chunkBytes()/8 && len(s.outputs) < readsMax {
		s.outputs = append(s.outputs, buffer[:0])
	}
}
