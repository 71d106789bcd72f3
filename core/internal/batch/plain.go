package batch

import (
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// FirstTime is the timestamp to which each record's own is relative.
func (b Batch) FirstTime() meta.Timestamp { return meta.Timestamp(order.Uint64(b[atFirstTime:])) }

// Inflate appends the records of a compressed batch as they were before compression. If they
// are longer than bytesMax it stops early with ErrTooLarge.
func (r *Reader) Inflate(to []byte, b Batch, bytesMax int) ([]byte, error) {
	defer r.close(&cursor{})
	source, err := r.inflate(b.Codec(), b[HeaderBytes:])
	for start := len(to); err == nil; {
		var n int
		to = slices.Grow(to, 4*units.KiB)
		n, err = source.Read(to[len(to):cap(to)])
		if to = to[:len(to)+n]; len(to)-start > bytesMax {
			return to, fmt.Errorf("%w: it inflates to more than %s", ErrTooLarge, units.Bytes(bytesMax))
		}
	}
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a stream that was cut short.
		return to, fmt.Errorf("%w: it does not decompress: %w", ErrInvalid, err)
	}
	return to, nil
}

// Plain is the header of an uncompressed batch that names no producer.
type Plain struct {
	Base               meta.Offset
	Count              int32
	Epoch              meta.Epoch
	FirstTime, MaxTime meta.Timestamp
	HasAppendTime      bool
	// Skipped counts the offsets between its records that have none. Such a batch is only for a
	// consumer: nothing here that reads batches allows for it.
	Skipped int32
}

// Seal writes the header over the first HeaderBytes of data, the rest of which is the records.
func (p Plain) Seal(data []byte) Batch {
	b := Batch(data)
	b.Place(p.Base, p.Epoch)
	order.PutUint32(b[atLength:], uint32(len(b)-atEpoch))
	b[atMagic] = 2
	var attributes uint16
	if p.HasAppendTime {
		attributes = appendTimeBit
	}
	order.PutUint16(b[atAttributes:], attributes)
	order.PutUint32(b[atLastDelta:], uint32(p.Count+p.Skipped-1))
	order.PutUint64(b[atFirstTime:], uint64(p.FirstTime))
	order.PutUint64(b[atMaxTime:], uint64(p.MaxTime))
	order.PutUint64(b[atProducer:], math.MaxUint64)
	order.PutUint16(b[atProducerEpoch:], math.MaxUint16)
	order.PutUint32(b[atSequence:], math.MaxUint32)
	order.PutUint32(b[atCount:], uint32(p.Count))
	order.PutUint32(b[atCRC:], crc32.Checksum(b[atAttributes:], castagnoli))
	return b
}

// Cut takes the first of several batches that lie end to end, without checking its CRC.
func Cut(data []byte) (first Batch, rest []byte, ok bool) {
	b := Batch(data)
	if len(b) < HeaderBytes || b.length() < HeaderBytes || b.length() > int64(len(b)) {
		return nil, data, false
	}
	return b[:b.length():b.length()], data[b.length():], true
}
