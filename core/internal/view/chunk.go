package view

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/internal/meta"
)

// recordBytes is what a record takes in a chunk, beside its own bytes.
const recordBytes = 48

// chunk is the records of some consecutive batches, inflated. It does not change once it is made.
type chunk struct {
	key      meta.Key
	from, to meta.Offset
	records  []record
	data     []byte
	// labels has each record's key and headers again, close together, since every view reads
	// those and few read the rest.
	labels []byte
}

type record struct {
	offset meta.Offset
	time   meta.Timestamp
	epoch  meta.Epoch
	// body is the key, the value and the headers in data, as they are encoded.
	body span
	// key and headers lie in labels.
	key, headers        span
	nullKey, appendTime bool
}

type span struct{ from, to uint32 }

func (c *chunk) bytes() int64 {
	return int64(cap(c.data) + cap(c.labels) + (cap(c.records)+4)*recordBytes)
}

// each visits the matches from one offset up to another, until visit returns false. It gives
// about how many bytes it has looked through.
func (c *chunk) each(from, stop meta.Offset, f *filter.Filter, visit func(*record) bool) (looked int) {
	var seen filter.Record
	for i := sort.Search(len(c.records), func(i int) bool { return c.records[i].offset >= from }); i < len(c.records); i++ {
		r := &c.records[i]
		if r.offset >= stop {
			break
		}
		looked += int(r.body.to-r.body.from) + recordBytes
		if seen.Key, seen.Headers = nil, c.labels[r.headers.from:r.headers.to]; !r.nullKey {
			seen.Key = c.labels[r.key.from:r.key.to]
		}
		if f.Matches(&seen) && !visit(r) {
			break
		}
	}
	return looked
}

// inflater makes chunks, on one worker at a time.
type inflater struct {
	reader batch.Reader
	// scratch is the chunk being made, with buffers that outlast it.
	scratch chunk
}

// inflate takes the first of the batches, and more that begin before stop while there is room.
func (in *inflater) inflate(key meta.Key, batches [][]byte, stop meta.Offset, bytesMax int) (*chunk, error) {
	c := &in.scratch
	*c = chunk{key: key, from: batch.Batch(batches[0]).Base(), records: c.records[:0], data: c.data[:0], labels: c.labels[:0]}
	for i, part := range batches {
		b := batch.Batch(part)
		if i > 0 && (b.Base() >= stop || len(c.data)+len(c.records)*recordBytes >= bytesMax) {
			break
		}
		if err := in.add(b); err != nil {
			in.scratch = chunk{}
			// The cause is not wrapped, because it has a code that only a producer understands.
			return nil, fmt.Errorf("the batch at offset %d cannot be filtered: %s", b.Base(), err.Error())
		}
		c.to = b.End()
	}
	made := *c
	if c.bytes() > int64(4*bytesMax) {
		in.scratch = chunk{}
	} else {
		made.records, made.data, made.labels = slices.Clone(c.records), slices.Clone(c.data), slices.Clone(c.labels)
	}
	return &made, nil
}

// add trusts the structure of a batch, which was checked when it came and has its CRC.
func (in *inflater) add(b batch.Batch) (err error) {
	c := &in.scratch
	at := len(c.data)
	if b.Codec() == batch.Uncompressed {
		c.data = append(c.data, b[batch.HeaderBytes:]...)
	} else if c.data, err = in.reader.Inflate(c.data, b, batch.PlainBytesMax); err != nil {
		return err
	}
	number := func() int {
		n, size := binary.Varint(c.data[at:])
		at += size
		return int(n)
	}
	label := func(from, to int) span {
		c.labels = append(c.labels, c.data[from:to]...)
		return span{uint32(len(c.labels) - (to - from)), uint32(len(c.labels))}
	}
	for offset := b.Base(); offset < b.End(); offset++ {
		end := number()
		end, at = end+at, at+1
		r := record{offset: offset, time: b.FirstTime() + meta.Timestamp(number()), epoch: b.Epoch(), appendTime: b.HasAppendTime()}
		if number(); r.appendTime {
			r.time = b.MaxTime()
		}
		r.body = span{uint32(at), uint32(end)}
		keyBytes := number()
		r.key, r.nullKey = label(at, at+max(keyBytes, 0)), keyBytes < 0
		at += max(keyBytes, 0)
		valueBytes := number()
		r.headers = label(at+max(valueBytes, 0), end)
		c.records, at = append(c.records, r), end
	}
	return nil
}
