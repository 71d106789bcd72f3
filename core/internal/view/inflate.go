package view

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
)

// outsizeChunks is how many chunks' worth a batch may take before it is outsize.
const outsizeChunks = 4

var errOutsize = errors.New("the batch is too large to be inflated beside others")

// inflater makes chunks, on one worker at a time.
type inflater struct {
	reader batch.Reader
	// scratch is the chunk being made, with buffers that outlast it.
	scratch chunk
}

// inflate takes the first of the batches, and more that begin before stop while there is room.
// It gives errOutsize if the first is.
func (in *inflater) inflate(key meta.Key, batches [][]byte, stop meta.Offset, bytesMax int) (*chunk, error) {
	c := &in.scratch
	*c = chunk{key: key, from: batch.Batch(batches[0]).Base(), records: c.records[:0], marks: c.marks[:0], data: c.data[:0], labels: c.labels[:0]}
	for i, part := range batches {
		b, at := batch.Batch(part), len(c.data)
		if i > 0 && (b.Base() >= stop || c.plainBytes() >= bytesMax) {
			break
		}
		err := in.unpack(b, outsizeChunks*bytesMax-int(b.Count())*recordBytes)
		if err != nil && i == 0 {
			return nil, err
		}
		if err != nil {
			c.data = c.data[:at] // The load that begins with this batch deals with it.
			break
		}
		c.storedBytes += len(b)
		c.list(b, at, b.Base(), math.MaxInt)
	}
	made := *c
	made.records, made.marks = slices.Clone(c.records), slices.Clone(c.marks)
	made.data, made.labels = slices.Clone(c.data), slices.Clone(c.labels)
	return &made, nil
}

// inflatePart keeps about bytesMax of an outsize batch, from one of its offsets on.
func (in *inflater) inflatePart(key meta.Key, b batch.Batch, from meta.Offset, bytesMax int) (*chunk, error) {
	in.scratch = chunk{key: key, from: min(max(from, b.Base()), b.End()-1)}
	defer func() { in.scratch = chunk{} }()
	if err := in.unpack(b, max(len(b), batch.PlainBytesMax)); err != nil {
		return nil, err
	}
	made := in.scratch
	made.list(b, 0, made.from, bytesMax)
	first, last := made.records[0].body.from, made.records[len(made.records)-1].body.to
	made.data = slices.Clone(made.data[first:last])
	for i := range made.records {
		body := &made.records[i].body
		body.from, body.to = body.from-first, body.to-first
	}
	return &made, nil
}

// unpack appends the records of a batch to the chunk's data.
func (in *inflater) unpack(b batch.Batch, bytesMax int) (err error) {
	c := &in.scratch
	switch {
	case len(b)-batch.HeaderBytes > bytesMax:
		return errOutsize
	case b.Codec() == batch.Uncompressed:
		c.data = append(c.data, b[batch.HeaderBytes:]...)
		return nil
	}
	c.data, err = in.reader.Inflate(c.data, b, bytesMax)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, batch.ErrTooLarge) && bytesMax < batch.PlainBytesMax:
		return errOutsize
	}
	// The cause is not wrapped, because it has a code that only a producer understands.
	return fmt.Errorf("the batch at offset %d cannot be filtered: %s", b.Base(), err.Error())
}

// list enters the records of a batch whose data begins at a place, from an offset on until they
// take bytesMax. It trusts their structure, which was checked when the batch came and has its CRC.
func (c *chunk) list(b batch.Batch, at int, from meta.Offset, bytesMax int) {
	number := func() int {
		n, size := binary.Varint(c.data[at:])
		at += size
		return int(n)
	}
	label := func(from, to int) span {
		c.labels = append(c.labels, c.data[from:to]...)
		return span{uint32(len(c.labels) - (to - from)), uint32(len(c.labels))}
	}
	for range from - b.Base() {
		length := number()
		at += length
	}
	began, taken := at, 0
	for c.to = from; c.to < b.End() && taken < bytesMax; c.to++ {
		end := number()
		end, at = end+at, at+1
		r := record{offset: c.to, time: b.FirstTime() + meta.Timestamp(number()), epoch: b.Epoch(), appendTime: b.HasAppendTime()}
		if number(); r.appendTime {
			r.time = b.MaxTime()
		}
		r.body = span{uint32(at), uint32(end)}
		keyBytes := number()
		r.key, r.nullKey = label(at, at+max(keyBytes, 0)), keyBytes < 0
		at += max(keyBytes, 0)
		valueBytes := number()
		r.headers = label(at+max(valueBytes, 0), end)
		seen := c.labelsOf(&r)
		c.records, c.marks, at = append(c.records, r), append(c.marks, seen.Marks()), end
		taken = at - began + len(c.labels) + len(c.records)*recordBytes
	}
}
