package block

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// Record is one record as a consumer sees it. A null key or value is nil, and an empty one is not.
type Record struct {
	Offset     meta.Offset
	Time       meta.Timestamp
	Key, Value []byte
	Headers    []Header
}

// Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// Records calls visit for each record of a batch, until that returns false. Keys and values
// may point into the batch.
func Records(b batch.Batch, visit func(Record) bool) error {
	if !b.Intact() {
		return damaged("a batch does not match its CRC")
	}
	return new(opener).walk(b, math.MaxInt32, func(offset meta.Offset, r *record) bool {
		whole := Record{Offset: offset, Time: r.time, Key: r.key, Value: r.value}
		headers := cursor{data: r.headers}
		for range headers.signed() {
			whole.Headers = append(whole.Headers, Header{Key: string(headers.field()), Value: headers.field()})
		}
		return visit(whole)
	})
}

// Clip copies the records of a valid batch that lie in [from, stop), and gives nil if none do.
// A batch that loses records comes back uncompressed and without its producer.
func Clip(b batch.Batch, from, stop meta.Offset) batch.Batch {
	from, stop = max(from, b.Base()), min(stop, b.End())
	switch {
	case from >= stop:
		return nil
	case from == b.Base() && stop == b.End():
		return bytes.Clone(b)
	}
	header := batch.Plain{Base: from, Epoch: b.Epoch(), HasAppendTime: b.HasAppendTime()}
	data := make([]byte, batch.HeaderBytes)
	err := new(opener).walk(b, math.MaxInt32, func(offset meta.Offset, r *record) bool {
		if offset >= from {
			timeDelta, offsetDelta := r.join(&header)
			data = r.appendTo(data, timeDelta, offsetDelta)
		}
		return offset+1 < stop
	})
	assert.NoError(err, "a batch was checked before it was stored")
	return header.Seal(data)
}

// record is what a record holds apart from its place in a batch.
type record struct {
	time       meta.Timestamp
	key, value []byte
	// headers are as Kafka encodes them, with their count.
	headers []byte
}

// join counts the record into a batch, and gives its place there.
func (r *record) join(header *batch.Plain) (timeDelta, offsetDelta int64) {
	if header.Count == 0 {
		header.FirstTime, header.MaxTime = r.time, r.time
	}
	header.MaxTime = max(header.MaxTime, r.time)
	if !header.HasAppendTime {
		header.MaxTime = max(header.MaxTime, batch.NoTimestamp)
	}
	header.Count++
	return int64(r.time - header.FirstTime), int64(header.Count - 1)
}

// length is that of the encoded record, without the number that states it.
func (r *record) length(timeDelta, offsetDelta int64) int {
	return 1 + signedBytes(timeDelta) + signedBytes(offsetDelta) + fieldBytes(r.key) + fieldBytes(r.value) + len(r.headers)
}

func (r *record) appendTo(to []byte, timeDelta, offsetDelta int64) []byte {
	const attributes = 0
	to = append(binary.AppendVarint(to, int64(r.length(timeDelta, offsetDelta))), attributes)
	to = binary.AppendVarint(binary.AppendVarint(to, timeDelta), offsetDelta)
	return append(appendField(appendField(to, r.key), r.value), r.headers...)
}

// opener reads the records of batches of any codec.
type opener struct {
	reader   batch.Reader
	inflated []byte
	record   record
}

// open gives a batch's records uncompressed. They last until the next call.
func (o *opener) open(b batch.Batch, inflatedBytesMax int) (records []byte, err error) {
	if b.Codec() == batch.Uncompressed {
		return b[batch.HeaderBytes:], nil
	}
	o.inflated, err = o.reader.Inflate(emptied(o.inflated), b, inflatedBytesMax)
	return o.inflated, err
}

// walk lends each record to visit, until that returns false.
func (o *opener) walk(b batch.Batch, inflatedBytesMax int, visit func(meta.Offset, *record) bool) error {
	records, err := o.open(b, inflatedBytesMax)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	r := &o.record
	defer func() { *r = record{} }()
	all := cursor{data: records}
	for delta := range b.Count() {
		c := cursor{data: all.field()}
		c.take(1)
		if r.time = b.FirstTime() + meta.Timestamp(c.signed()); b.HasAppendTime() {
			r.time = b.MaxTime()
		}
		inPlace := c.signed() == int64(delta)
		r.key, r.value, r.headers = c.field(), c.field(), c.headers()
		if !inPlace || !c.finished() {
			return damaged("a record is malformed")
		}
		if !visit(b.Base()+meta.Offset(delta), r) {
			return nil
		}
	}
	if !all.finished() {
		return damaged("a batch holds more than its records")
	}
	return nil
}
