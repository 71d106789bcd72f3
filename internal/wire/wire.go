// Package wire encodes the fields of Sluice's own variable-length records: integers as
// zig-zag varints, and strings and byte strings after their length.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed means that a record is cut short, has bytes left over or holds a bad length.
var ErrMalformed = errors.New("malformed record")

// Integer is any type that Put and Get can carry.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Writer builds a record. The zero value is ready to use.
type Writer struct{ data []byte }

// Put appends an integer.
func Put[N Integer](w *Writer, n N) { w.data = binary.AppendVarint(w.data, int64(n)) }

// Bool appends a flag.
func (w *Writer) Bool(flag bool) {
	if flag {
		Put(w, 1)
	} else {
		Put(w, 0)
	}
}

// Fixed appends bytes whose length the reader knows.
func (w *Writer) Fixed(data []byte) { w.data = append(w.data, data...) }

// Bytes appends a byte string.
func (w *Writer) Bytes(data []byte) { Put(w, len(data)); w.Fixed(data) }

// Text appends a string.
func (w *Writer) Text(text string) { Put(w, len(text)); w.data = append(w.data, text...) }

// Record returns what has been written.
func (w *Writer) Record() []byte { return w.data }

// Reader takes a record apart. After a fault every read gives zero, and Close reports it.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader reads record, which it does not copy.
func NewReader(record []byte) *Reader { return &Reader{data: record} }

// Get reads an integer.
func Get[N Integer](r *Reader) N {
	n, size := binary.Varint(r.data)
	if size <= 0 || int64(N(n)) != n {
		r.Fail()
		return 0
	}
	r.data = r.data[size:]
	return N(n)
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return Get[int8](r) != 0 }

// Count reads the length of a list whose items take at least a byte each.
func (r *Reader) Count() int {
	n := Get[int](r)
	if n < 0 || n > len(r.data) {
		r.Fail()
		return 0
	}
	return n
}

// Fixed fills into.
func (r *Reader) Fixed(into []byte) {
	if len(into) > len(r.data) {
		r.Fail()
		return
	}
	r.data = r.data[copy(into, r.data):]
}

// Bytes reads a byte string, which points into the record.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	data := r.data[:n:n]
	r.data = r.data[n:]
	return data
}

// Text reads a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Fail marks the record as malformed.
func (r *Reader) Fail() { r.data, r.failed = nil, true }

// Close reports whether the record was read whole and exactly.
func (r *Reader) Close() error {
	if r.failed || len(r.data) > 0 {
		return ErrMalformed
	}
	return nil
}
