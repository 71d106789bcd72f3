// Package object encodes the tier's objects. One is a run of blocks, and ends in its own index:
//
//	object  | block | block | ... | index | checksum:4 | index length:4 | "SLT1" |
//	index   | version | count | row | ... | count | entry | ... |
//	row     | new topic | topic:16 | partition | from | to | time | at | size | decoded | dictionary | summary |
//	summary | has headers | batch.Summary:16, if so |
//
// Numbers in the index are varints. From and to are the partition's totals (offset, bytes, time)
// before and after the block, and to is stored less from. Rows are in order of partition and
// offset. The checksum is a CRC32C of the object's id and the index, and each block has its own.
//
// A page of the catalog has no blocks. It lists entries, and has one row for each partition
// under them, which spans all that they hold of it.
package object

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

const (
	formatVersion = 1
	magic         = "SLT1"
	footerBytes   = 12
	// What a row and an entry take in memory.
	rowBytes, entryBytes = 136, 72
)

// ErrNewer means that a later release wrote the object.
var ErrNewer = errors.New("the object was written in a newer format: run a newer Sluice")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Index says what an object holds. It does not change once it is encoded.
type Index struct {
	Rows    []Row
	Entries []meta.Entry
}

// Row is one block. The rows of a partition, over all objects, cover each offset once: a block
// answers for the gap before it too.
type Row struct {
	Key      meta.Key
	From, To meta.Totals
	// Time is the latest timestamp of the block's own records.
	Time     meta.Timestamp
	At, Size int64
	// Decoded is the memory that its batches take.
	Decoded int64
	// Dictionary is zero if it uses none.
	Dictionary meta.ObjectID
	// Summary rules nothing out in the row of a page.
	Summary batch.Summary
}

// Plain is what the row's batches took as they came.
func (r Row) Plain() int64 { return r.To.Bytes - r.From.Bytes }

// Compare orders rows as an index has them.
func (r Row) Compare(other Row) int {
	return cmp.Or(r.Key.Compare(other.Key), cmp.Compare(r.From.End, other.From.End))
}

// Of gives the rows of one partition.
func (x *Index) Of(key meta.Key) []Row {
	from := sort.Search(len(x.Rows), func(i int) bool { return x.Rows[i].Key.Compare(key) >= 0 })
	rest := x.Rows[from:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Key != key })]
}

// MemoryBytes is about what the index takes in memory.
func (x *Index) MemoryBytes() int64 {
	return int64((1+len(x.Rows))*rowBytes + len(x.Entries)*entryBytes)
}

// Include makes a page span the rows of another index as well.
func (x *Index) Include(entry meta.Entry, child *Index) {
	x.Entries = append(x.Entries, entry)
	all := slices.Concat(x.Rows, child.Rows)
	slices.SortStableFunc(all, Row.Compare)
	x.Rows = nil
	for _, row := range all {
		last := len(x.Rows) - 1
		if last < 0 || x.Rows[last].Key != row.Key {
			x.Rows = append(x.Rows, Row{Key: row.Key, From: row.From, To: row.To, Time: row.Time, Size: row.Size})
			continue
		}
		span := &x.Rows[last]
		span.Time, span.Size = max(span.Time, row.Time), span.Size+row.Size
		if row.To.End > span.To.End {
			span.To = row.To
		}
	}
}

// Append ends an object with the index.
func (x *Index) Append(object []byte, id meta.ObjectID) []byte {
	var w wire.Writer
	wire.Put(&w, formatVersion)
	wire.Put(&w, len(x.Rows))
	var topic meta.TopicID
	for _, row := range x.Rows {
		if w.Bool(row.Key.Topic != topic); row.Key.Topic != topic {
			topic = row.Key.Topic
			w.Fixed(topic[:])
		}
		wire.Put(&w, row.Key.Index)
		row.From.Encode(&w)
		meta.Totals{End: row.To.End - row.From.End, Bytes: row.Plain(), Time: row.To.Time - row.From.Time}.Encode(&w)
		wire.Put(&w, row.To.Time-row.Time)
		wire.Put(&w, row.At)
		wire.Put(&w, row.Size)
		wire.Put(&w, row.Decoded)
		row.Dictionary.Encode(&w)
		putSummary(&w, row.Summary)
	}
	wire.Put(&w, len(x.Entries))
	for _, entry := range x.Entries {
		entry.Encode(&w)
	}
	object = append(object, w.Record()...)
	object = binary.LittleEndian.AppendUint32(object, checksum(id, w.Record()))
	object = binary.LittleEndian.AppendUint32(object, uint32(len(w.Record())))
	return append(object, magic...)
}

func putSummary(w *wire.Writer, summary batch.Summary) {
	if w.Bool(summary != batch.Nothing); summary != batch.Nothing {
		var stored [batch.SummaryBytes]byte
		summary.Put(stored[:])
		w.Fixed(stored[:])
	}
}

func getSummary(r *wire.Reader) batch.Summary {
	if !r.Bool() {
		return batch.Nothing
	}
	var stored [batch.SummaryBytes]byte
	r.Fixed(stored[:])
	return batch.SummaryAt(stored[:])
}

func checksum(id meta.ObjectID, index []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(id.String()), castagnoli), castagnoli, index)
}

// ReadIndex reads the index from an object, or from any end of it that is long enough.
func ReadIndex(end []byte, id meta.ObjectID) (*Index, error) {
	if len(end) < footerBytes || string(end[len(end)-len(magic):]) != magic {
		return nil, block.ErrDamaged
	}
	index, footer := end[:len(end)-footerBytes], end[len(end)-footerBytes:]
	size := int(binary.LittleEndian.Uint32(footer[4:]))
	if size > len(index) || checksum(id, index[len(index)-size:]) != binary.LittleEndian.Uint32(footer) {
		return nil, block.ErrDamaged
	}
	r, x := wire.NewReader(index[len(index)-size:]), new(Index)
	if wire.Get[int](r) > formatVersion {
		return nil, ErrNewer
	}
	var topic meta.TopicID
	for range r.Count() {
		if r.Bool() {
			r.Fixed(topic[:])
		}
		row := Row{Key: meta.Key{Topic: topic, Index: wire.Get[meta.Index](r)}, From: meta.DecodeTotals(r), To: meta.DecodeTotals(r)}
		row.To = meta.Totals{End: row.From.End + row.To.End, Bytes: row.From.Bytes + row.To.Bytes, Time: row.From.Time + row.To.Time}
		row.Time = row.To.Time - wire.Get[meta.Timestamp](r)
		row.At, row.Size, row.Decoded = wire.Get[int64](r), wire.Get[int64](r), wire.Get[int64](r)
		row.Dictionary, row.Summary = meta.DecodeObjectID(r), getSummary(r)
		if row.At < 0 || row.Size <= 0 || row.At+row.Size < 0 || row.Decoded < 0 {
			return nil, block.ErrDamaged
		}
		x.Rows = append(x.Rows, row)
	}
	for range r.Count() {
		x.Entries = append(x.Entries, meta.DecodeEntry(r))
	}
	if r.Close() != nil || !slices.IsSortedFunc(x.Rows, Row.Compare) || slices.ContainsFunc(x.Entries, func(e meta.Entry) bool { return e.IndexAt < 0 }) {
		return nil, block.ErrDamaged
	}
	return x, nil
}
