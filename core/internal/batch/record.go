package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/sluice/sluice/internal/meta"
)

// walk checks the structure of each record and calls visit, until that returns false. Either
// headers or visit may be nil.
//
//	| length | attributes:1 | time delta | offset delta | key | value | header count | headers |
//
// Numbers are zig-zag varints, and each key, value and header field follows its length.
func (r *Reader) walk(b Batch, headers *summariser, visit func(delta int32, time meta.Timestamp) bool) error {
	c, err := r.open(b)
	defer r.close(&c)
	if err != nil {
		return err
	}
	first := b.FirstTime()
	for delta := range b.Count() {
		length := c.varint()
		end := c.position() + length
		c.skip(1)
		time := first + meta.Timestamp(c.number(binary.MaxVarintLen64))
		c.expect(c.varint() == int64(delta))
		c.field(-1)
		c.field(-1)
		count := c.varint()
		c.expect(count >= 0)
		for ; count > 0 && c.err == nil; count-- {
			if name, value := c.sum(0), c.sum(-1); headers != nil {
				headers.add(name, value)
			}
		}
		if c.expect(c.position() == end); c.err != nil {
			return c.explain(fmt.Sprintf("record %d is malformed", delta))
		}
		if visit != nil && !visit(delta, time) {
			return nil
		}
	}
	if c.fill(); len(c.window) > 0 || c.err != nil {
		return c.explain("it holds more than its records")
	}
	return nil
}

var errMalformed = errors.New("malformed")

// cursor reads through a batch's records. Compressed ones pass through a small window, so
// memory does not depend on how far they inflate.
type cursor struct {
	window []byte
	// taken counts the bytes that have come into the window, and may not pass takenMax.
	taken, takenMax int64
	// source is nil once there is no more to come.
	source  io.Reader
	scratch []byte
	err     error
}

func (c *cursor) position() int64 { return c.taken - int64(len(c.window)) }

func (c *cursor) expect(holds bool) {
	if !holds && c.err == nil {
		c.err = errMalformed
	}
}

func (c *cursor) explain(malformed string) error {
	switch {
	case errors.Is(c.err, ErrTooLarge):
		return c.err
	case c.err == nil || errors.Is(c.err, errMalformed):
		return fmt.Errorf("%w: %s", ErrInvalid, malformed)
	}
	return fmt.Errorf("%w: it does not decompress: %w", ErrInvalid, c.err)
}

// varint is no longer than Kafka's clients can read.
func (c *cursor) varint() int64 { return c.number(binary.MaxVarintLen32) }

func (c *cursor) number(bytesMax int) int64 {
	if len(c.window) > 0 && c.window[0] < 0x80 {
		small := int64(c.window[0])
		c.window = c.window[1:]
		return small>>1 ^ -(small & 1)
	}
	if len(c.window) < binary.MaxVarintLen64 {
		c.fill()
	}
	n, size := binary.Varint(c.window)
	c.expect(size > 0 && size <= bytesMax)
	c.window = c.window[max(size, 0):]
	return n
}

// field skips a byte string, whose length is -1 if it is null.
func (c *cursor) field(lengthMin int64) {
	length := c.varint()
	c.expect(length >= lengthMin)
	c.skip(max(length, 0))
}

// sum is field for one whose CRC is wanted.
func (c *cursor) sum(lengthMin int64) (crc uint32) {
	length := c.varint()
	c.expect(length >= lengthMin)
	for length > 0 {
		if len(c.window) == 0 {
			if c.fill(); len(c.window) == 0 {
				c.expect(false)
				break
			}
		}
		part := c.window[:min(length, int64(len(c.window)))]
		crc, c.window, length = crc32.Update(crc, castagnoli, part), c.window[len(part):], length-int64(len(part))
	}
	return crc
}

func (c *cursor) skip(n int64) {
	for n > int64(len(c.window)) {
		n -= int64(len(c.window))
		c.window = nil
		if c.fill(); len(c.window) == 0 {
			c.expect(false)
			return
		}
	}
	c.window = c.window[n:]
}

func (c *cursor) fill() {
	if c.source == nil || c.err != nil {
		return
	}
	size := copy(c.scratch, c.window)
	for size < binary.MaxVarintLen64 && c.source != nil {
		n, err := c.source.Read(c.scratch[size:])
		size += n
		c.taken += int64(n)
		if err != nil {
			c.source = nil
			if err != io.EOF { // A wrapped EOF is a stream that was cut short.
				c.err = err
			}
		}
	}
	c.window = c.scratch[:size]
	if c.taken > c.takenMax {
		c.err = errInflated
	}
}
