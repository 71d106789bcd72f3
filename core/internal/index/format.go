package index

import (
	"encoding/binary"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
)

// An index file is a run of 64-byte slots: a head, a row for each partition in order of key,
// and then each row's entries in order of offset. Numbers are little-endian.
//
//	head   | version:4 | rows:4 | partial:4 | began:8 | unused:40 | checksum:4 |
//	row    | partition:20 | end:8 | bytes:8 | time:8 | segment time:8 | first:4 | count:4 | checksum:4 |
//	entry  | base:8 | count:4 | offset:4 | size:4 | before:8 | time:8 | arrived:8 | summary:16 | checksum:4 |
//
// Each checksum is salted with the store, the segment and the slot's number, so a search
// verifies exactly what it reads.
const (
	formatVersion = 1
	slotBytes     = 64
	atChecksum    = slotBytes - 4
)

var order = binary.LittleEndian

// place is one segment of one store.
type place struct {
	store   meta.StoreID
	segment frame.Segment
}

func (p place) checksum(slot []byte, number int) uint32 {
	return frame.Checksum(frame.Salt(p.store, frame.At(p.segment, int64(number))), slot[:atChecksum])
}

func (p place) verify(slot []byte, number int) bool {
	return order.Uint32(slot[atChecksum:]) == p.checksum(slot, number)
}

type head struct {
	rows int
	// partial means that partitions with no batch in the segment may lack their row.
	partial bool
	began   meta.Timestamp
}

func (t *Table) encode(p place) []byte {
	slots := 1 + len(t.rows) + t.entries
	file := env.NewBuffer(slots * slotBytes)
	order.PutUint32(file, formatVersion)
	order.PutUint32(file[4:], uint32(len(t.rows)))
	if t.partial {
		order.PutUint32(file[8:], 1)
	}
	order.PutUint64(file[12:], uint64(t.began))

	next := 1 + len(t.rows)
	for i, r := range t.rows {
		r.first = next
		r.put(file[(1+i)*slotBytes:])
		for _, entry := range r.entries {
			entry.put(file[next*slotBytes:])
			next++
		}
	}
	for number := range slots {
		slot := file[number*slotBytes:]
		order.PutUint32(slot[atChecksum:], p.checksum(slot, number))
	}
	return file
}

func decodeHead(slot []byte) (h head, known bool) {
	return head{rows: int(order.Uint32(slot[4:])), partial: order.Uint32(slot[8:]) != 0,
		began: meta.Timestamp(order.Uint64(slot[12:]))}, order.Uint32(slot) == formatVersion
}

func isNewer(head []byte) bool { return order.Uint32(head) > formatVersion }

func (r row) put(slot []byte) {
	r.Key.Put(slot)
	order.PutUint64(slot[20:], uint64(r.End))
	order.PutUint64(slot[28:], uint64(r.Bytes))
	order.PutUint64(slot[36:], uint64(r.Time))
	order.PutUint64(slot[44:], uint64(r.segmentTime))
	order.PutUint32(slot[52:], uint32(r.first))
	order.PutUint32(slot[56:], uint32(r.count))
}

func decodeRow(slot []byte) row {
	return row{
		Totals: Totals{Key: meta.KeyAt(slot), End: meta.Offset(order.Uint64(slot[20:])),
			Bytes: int64(order.Uint64(slot[28:])), Time: meta.Timestamp(order.Uint64(slot[36:]))},
		segmentTime: meta.Timestamp(order.Uint64(slot[44:])),
		first:       int(order.Uint32(slot[52:])),
		count:       int(order.Uint32(slot[56:])),
	}
}

func (e Entry) put(slot []byte) {
	order.PutUint64(slot, uint64(e.Base))
	order.PutUint32(slot[8:], uint32(e.Count))
	order.PutUint32(slot[12:], uint32(e.Position.Offset()))
	order.PutUint32(slot[16:], uint32(e.Size))
	order.PutUint64(slot[20:], uint64(e.Before))
	order.PutUint64(slot[28:], uint64(e.Time))
	order.PutUint64(slot[36:], uint64(e.Arrived))
	e.Summary.Put(slot[44:])
}

func decodeEntry(slot []byte, segment frame.Segment) Entry {
	return Entry{
		Base:     meta.Offset(order.Uint64(slot)),
		Count:    int32(order.Uint32(slot[8:])),
		Position: frame.At(segment, int64(order.Uint32(slot[12:]))),
		Size:     int32(order.Uint32(slot[16:])),
		Before:   int64(order.Uint64(slot[20:])),
		Time:     meta.Timestamp(order.Uint64(slot[28:])),
		Arrived:  meta.Timestamp(order.Uint64(slot[36:])),
		Summary:  batch.SummaryAt(slot[44:]),
	}
}
