package view

import (
	"sort"

	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/internal/meta"
)

// recordBytes is what a record takes in a chunk, beside its own bytes.
const recordBytes = 56

// chunk is the records of some consecutive batches, inflated. It does not change once it is made.
type chunk struct {
	key      meta.Key
	from, to meta.Offset
	records  []record
	marks    []filter.Marks
	data     []byte
	// labels has each record's key and headers again, close together, since every view reads
	// those and few read the rest.
	labels []byte
	// storedBytes is what its batches take in the log, or zero if it is a part of one.
	storedBytes int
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

func (c *chunk) plainBytes() int { return len(c.data) + len(c.records)*recordBytes }

func (c *chunk) labelsOf(r *record) filter.Record {
	seen := filter.Record{Headers: c.labels[r.headers.from:r.headers.to]}
	if !r.nullKey {
		seen.Key = c.labels[r.key.from:r.key.to]
	}
	return seen
}

// each visits the matches from one offset up to another, until visit returns false. It gives
// about how many bytes it has looked through.
func (c *chunk) each(from, stop meta.Offset, f *filter.Filter, visit func(*record) bool) (looked int) {
	place := func(offset meta.Offset) int {
		return sort.Search(len(c.records), func(i int) bool { return c.records[i].offset >= offset })
	}
	first, end := place(from), place(stop)
	if first >= end {
		return 0
	}
	var seen filter.Record
	for at := first; at < end; at++ {
		if at += f.Skip(c.marks[at:end]); at == end {
			break
		}
		if seen = c.labelsOf(&c.records[at]); f.Matches(&seen) && !visit(&c.records[at]) {
			end = at + 1
		}
	}
	return int(c.records[end-1].body.to-c.records[first].body.from) + (end-first)*recordBytes
}
