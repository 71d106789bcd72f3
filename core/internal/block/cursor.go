package block

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// cursor reads through bytes. Past the first fault it gives only zeros, so a caller may read
// several things and then look at failed once.
type cursor struct {
	data   []byte
	at     int
	failed bool
}

func (c *cursor) fail() { c.at, c.failed = len(c.data), true }

func (c *cursor) rest() []byte { return c.data[c.at:] }

// finished reports whether exactly all the bytes were read.
func (c *cursor) finished() bool { return !c.failed && c.at == len(c.data) }

func (c *cursor) number() uint64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		c.at++
		return uint64(c.data[c.at-1])
	}
	n, size := binary.Uvarint(c.rest())
	if size <= 0 {
		c.fail()
		return 0
	}
	c.at += size
	return n
}

func (c *cursor) numberUpTo(most int) int {
	n := c.number()
	if n > uint64(most) {
		c.fail()
		return 0
	}
	return int(n)
}

func (c *cursor) signed() int64 {
	n := c.number()
	return int64(n>>1) ^ -int64(n&1)
}

// take gives the next bytes, or nil for a length of -1.
func (c *cursor) take(length int64) []byte {
	if length < 0 || length > int64(len(c.data)-c.at) {
		if length != -1 {
			c.fail()
		}
		return nil
	}
	start := c.at
	c.at += int(length)
	return c.data[start:c.at:c.at]
}

// field gives a byte string that follows its length, or nil if it is null.
func (c *cursor) field() []byte { return c.take(c.signed()) }

// delimited gives the bytes up to the next delimiter, and passes that.
func (c *cursor) delimited() []byte {
	length := bytes.IndexByte(c.rest(), delimiter)
	if length < 0 {
		c.fail()
		return nil
	}
	c.at += length + 1
	return c.data[c.at-length-1 : c.at-1]
}

// headers gives a record's headers as they are encoded, with their count.
func (c *cursor) headers() []byte {
	start := c.at
	for count := c.signed(); count != 0 && !c.failed; count-- {
		if c.field() == nil {
			c.fail()
		}
		c.field()
	}
	return c.data[start:c.at]
}

func fieldLength(field []byte) int64 {
	if field == nil {
		return -1
	}
	return int64(len(field))
}

func appendField(to, field []byte) []byte {
	return append(binary.AppendVarint(to, fieldLength(field)), field...)
}

func fieldBytes(field []byte) int { return signedBytes(fieldLength(field)) + len(field) }

func signedBytes(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }
