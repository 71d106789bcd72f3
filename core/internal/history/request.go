// Package history lets brokers leave their cold reads to nodes that hold nothing.
//
// A history node follows the catalog, finds blocks, and downloads and decodes them. A broker
// believes only a success. For anything else it reads the tier itself, so that a verdict of
// damage is always its own.
package history

import (
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// A request is | load | partition:20 | offset | bytes | time |, in varints. The answer
// is the block's row as an index, and for a load its batches after that. An answer of no parts
// is a failure.
type request struct {
	load  bool
	key   meta.Key
	bound catalog.Bound
}

func (r request) encode() []byte {
	var w wire.Writer
	var key [meta.KeyBytes]byte
	w.Bool(r.load)
	r.key.Put(key[:])
	w.Fixed(key[:])
	meta.Totals{End: r.bound.Offset, Bytes: r.bound.Bytes, Time: r.bound.Time}.Encode(&w)
	return w.Record()
}

func decodeRequest(data []byte) (request, error) {
	in, key := wire.NewReader(data), [meta.KeyBytes]byte{}
	load := in.Bool()
	in.Fixed(key[:])
	bound := meta.DecodeTotals(in)
	return request{load, meta.KeyAt(key[:]), catalog.Bound{Offset: bound.End, Bytes: bound.Bytes, Time: bound.Time}}, in.Close()
}

func encodeRow(row object.Row) []byte {
	return (&object.Index{Rows: []object.Row{row}}).Append(nil, meta.ObjectID{})
}

func decodeRow(data []byte) (object.Row, bool) {
	index, err := object.ReadIndex(data, meta.ObjectID{})
	if err != nil || len(index.Rows) != 1 {
		return object.Row{}, false
	}
	return index.Rows[0], true
}
