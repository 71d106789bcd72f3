package block

import (
	"math"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
)

// columnsBytesMax is more than the columns of loneBytesMax of batches can take.
const columnsBytesMax = 2 * loneBytesMax

// Decoder reads blocks. It is for one thread at a time. The zero value is ready to use.
type Decoder struct {
	zstd    decompressor
	columns []byte
}

// Decode gives the batches of a block. They may point into the block, but never into the
// Decoder. The dictionary matters only if the block was encoded with one.
func (d *Decoder) Decode(block []byte, dictionary *Dictionary) ([]batch.Batch, error) {
	form, body, err := unseal(block)
	if err != nil {
		return nil, err
	}
	switch form {
	case formVerbatim:
		return split(body)
	case formColumns:
		return expand(body)
	case formZstd:
		return d.decompress(body, nil)
	case formZstdWithDictionary:
		if dictionary == nil || len(body) < checksumBytes || order.Uint32(body) != dictionary.id {
			return nil, damaged("it was not encoded with the dictionary that is named for it")
		}
		return d.decompress(body[checksumBytes:], dictionary)
	}
	return nil, damaged("it is not a block")
}

func (d *Decoder) decompress(body []byte, dictionary *Dictionary) ([]batch.Batch, error) {
	columns, err := d.zstd.read(d.columns, body, dictionary, columnsBytesMax)
	if err != nil {
		return nil, err
	}
	d.columns = emptied(columns)
	return expand(columns)
}

func split(body []byte) ([]batch.Batch, error) {
	count := 0
	for rest := body; count == 0 || len(rest) > 0; count++ {
		var ok bool
		if _, rest, ok = batch.Cut(rest); !ok {
			return nil, damaged("a batch in it is cut short")
		}
	}
	batches := make([]batch.Batch, count)
	for i := range batches {
		batches[i], body, _ = batch.Cut(body)
	}
	return batches, nil
}

// expand builds the batches that columns describe, all in one allocation.
func expand(encoded []byte) ([]batch.Batch, error) {
	summary := cursor{data: encoded}
	size := summary.numberUpTo(loneBytesMax)
	count := summary.numberUpTo(size / batch.HeaderBytes)
	var lengths [valuesColumn]int
	for i := range lengths {
		lengths[i] = summary.numberUpTo(len(encoded))
	}
	var e expansion
	for i, length := range lengths {
		e.columns[i].data = summary.take(int64(length))
	}
	e.columns[valuesColumn].data = summary.rest()
	if summary.failed || count == 0 {
		return nil, damaged("the summary of its columns is malformed")
	}

	e.built = make([]byte, 0, size)
	batches := make([]batch.Batch, count)
	for i := range batches {
		if batches[i] = e.nextBatch(size); batches[i] == nil {
			return nil, damaged("its columns are malformed")
		}
	}
	whole := len(e.built) == size
	for _, column := range e.columns {
		whole = whole && column.finished()
	}
	if !whole {
		return nil, damaged("its columns do not agree")
	}
	return batches, nil
}

type expansion struct {
	columns [columnCount]cursor
	built   []byte
	end     meta.Offset
	time    meta.Timestamp
}

// nextBatch gives nil if the columns run out, or describe more than bytesMax in all.
func (e *expansion) nextBatch(bytesMax int) batch.Batch {
	entry := &e.columns[batchesColumn]
	header := batch.Plain{Base: e.end + meta.Offset(entry.number())}
	count := entry.numberUpTo(min(len(e.columns[timesColumn].rest()), math.MaxInt32))
	header.Epoch, header.HasAppendTime = meta.Epoch(entry.signed()), entry.numberUpTo(1) == 1
	start := len(e.built)
	if entry.failed || count == 0 || start+batch.HeaderBytes > bytesMax {
		return nil
	}
	e.built = e.built[:start+batch.HeaderBytes]
	r := record{headers: []byte{0}}
	for range count {
		e.nextRecord(&r)
		timeDelta, offsetDelta := r.join(&header)
		if e.built = r.appendTo(e.built, timeDelta, offsetDelta); len(e.built) > bytesMax {
			return nil
		}
	}
	e.end = header.Base + meta.Offset(count)
	return header.Seal(e.built[start:len(e.built):len(e.built)])
}

// nextRecord leaves alone the fields whose columns are empty.
func (e *expansion) nextRecord(r *record) {
	e.time += meta.Timestamp(e.columns[timesColumn].signed())
	r.time = e.time
	if keys := &e.columns[keysColumn]; len(keys.data) > 0 {
		r.key = keys.field()
	}
	if headers := &e.columns[headersColumn]; len(headers.data) > 0 {
		r.headers = headers.headers()
	}
	if lengths := &e.columns[lengthsColumn]; len(lengths.data) > 0 {
		r.value = e.columns[valuesColumn].take(lengths.signed())
	} else {
		r.value = e.columns[valuesColumn].delimited()
	}
}
