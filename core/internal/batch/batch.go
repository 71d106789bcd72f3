// Package batch reads, checks and patches Kafka's record batches (magic 2):
//
//	| base offset:8 | length:4 | leader epoch:4 | magic:1 | crc:4 | attributes:2 |
//	| last offset delta:4 | first timestamp:8 | max timestamp:8 |
//	| producer id:8 | producer epoch:2 | first sequence:4 | count:4 | records |
//
// The CRC covers everything after itself. The records may be compressed as a whole.
package batch

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/sluice/sluice/internal/meta"
)

// HeaderBytes is the length of a batch without its records.
const HeaderBytes = 61

const (
	atLength        = 8
	atEpoch         = 12
	atMagic         = 16
	atCRC           = 17
	atAttributes    = 21
	atLastDelta     = 23
	atFirstTime     = 27
	atMaxTime       = 35
	atProducer      = 43
	atProducerEpoch = 51
	atSequence      = 53
	atCount         = 57

	codecMask        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp meta.Timestamp = -1

// Sequence counts an idempotent producer's records in one partition, and wraps to zero.
type Sequence int32

// Add returns the sequence n records later.
func (s Sequence) Add(n int32) Sequence { return Sequence((uint32(s) + uint32(n)) &^ (1 << 31)) }

// ProducerEpoch is raised by a producer each time it starts its sequences again.
type ProducerEpoch int16

// Batch is the bytes of one batch. Its header alone serves all but Intact and the setters.
type Batch []byte

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian
)

// Base is the offset of the first record.
func (b Batch) Base() meta.Offset { return meta.Offset(order.Uint64(b)) }

// End is the offset after the last record.
func (b Batch) End() meta.Offset { return b.Base() + meta.Offset(b.Count()) }

// Count is the number of records.
func (b Batch) Count() int32 { return int32(order.Uint32(b[atCount:])) }

// Epoch is the leader epoch in which the batch was stored.
func (b Batch) Epoch() meta.Epoch { return meta.Epoch(order.Uint32(b[atEpoch:])) }

// FirstTime is the timestamp to which each record's own is relative.
func (b Batch) FirstTime() meta.Timestamp { return meta.Timestamp(order.Uint64(b[atFirstTime:])) }

// MaxTime is the latest timestamp of its records.
func (b Batch) MaxTime() meta.Timestamp { return meta.Timestamp(order.Uint64(b[atMaxTime:])) }

// HasAppendTime reports whether MaxTime is the broker's, and stands for every record's own.
func (b Batch) HasAppendTime() bool { return b.attributes()&appendTimeBit != 0 }

// Producer is negative unless the producer is idempotent.
func (b Batch) Producer() meta.ProducerID { return meta.ProducerID(order.Uint64(b[atProducer:])) }

// ProducerEpoch is the epoch of an idempotent producer.
func (b Batch) ProducerEpoch() ProducerEpoch { return ProducerEpoch(order.Uint16(b[atProducerEpoch:])) }

// Sequence is that of the first record.
func (b Batch) Sequence() Sequence { return Sequence(order.Uint32(b[atSequence:])) }

// Codec is how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

func (b Batch) attributes() uint16 { return order.Uint16(b[atAttributes:]) }

func (b Batch) length() int64 { return atEpoch + int64(int32(order.Uint32(b[atLength:]))) }

func (b Batch) isCutShort() bool {
	return len(b) < HeaderBytes || b.length() < HeaderBytes || b.length() > int64(len(b))
}

// Intact reports whether the batch matches its length and CRC.
func (b Batch) Intact() bool {
	return len(b) >= HeaderBytes && b.length() == int64(len(b)) &&
		crc32.Checksum(b[atAttributes:], castagnoli) == order.Uint32(b[atCRC:])
}

// Place sets the two fields that lie outside the CRC.
func (b Batch) Place(base meta.Offset, epoch meta.Epoch) {
	order.PutUint64(b, uint64(base))
	order.PutUint32(b[atEpoch:], uint32(epoch))
}

// SetTime sets MaxTime and HasAppendTime, and mends the CRC without reading the records.
func (b Batch) SetTime(latest meta.Timestamp, appendTime bool) {
	changed := b[atAttributes:atProducer]
	before := crc32.Checksum(changed, castagnoli)

	attributes := b.attributes() &^ appendTimeBit
	if appendTime {
		attributes |= appendTimeBit
	}
	order.PutUint16(b[atAttributes:], attributes)
	order.PutUint64(b[atMaxTime:], uint64(latest))

	difference := before ^ crc32.Checksum(changed, castagnoli)
	order.PutUint32(b[atCRC:], order.Uint32(b[atCRC:])^carry(difference, len(b)-atProducer))
}

// carry gives what a difference between two CRCs becomes after the same further bytes. A CRC
// is linear, so that is the difference times x^(8*bytes), modulo the polynomial.
func carry(difference uint32, bytes int) uint32 {
	const xToTheEighth = 1 << 23 // coefficients are stored in reverse, x^0 in the top bit
	for power := uint32(xToTheEighth); bytes > 0; bytes >>= 1 {
		if bytes&1 != 0 {
			difference = multiply(difference, power)
		}
		power = multiply(power, power)
	}
	return difference
}

func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ crc32.Castagnoli&-(b&1)
	}
	return product
}
