package batch

import (
	"hash/crc32"
	"math"

	"github.com/sluice/sluice/internal/meta"
)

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
