package admin

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

const (
	// PageBytesMax ends a page, as do scannedMax records.
	PageBytesMax = units.MiB
	scannedMax   = 100_000
	headersMax   = 1000
	// itemBytes is what a record or a header counts for beside its fields.
	itemBytes = 128
)

// Records is one page. It may be short or empty, and yet not the last.
type Records struct {
	Items []Record `json:"items"`
	// Scanned counts the records that were looked at, whether or not the filter let them through.
	Scanned int `json:"scanned"`
	// Unserved lists partitions that were passed over because their broker or directory is gone.
	Unserved []int32 `json:"unserved_partitions"`
	// Next is the parameter after for the following page. It is empty on the last.
	Next string `json:"next"`
}

// Record is one that has been read.
type Record struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// TimestampMillis is in milliseconds since 1970, or -1. Producers can set any number.
	TimestampMillis int64    `json:"timestamp_ms"`
	Key             *Field   `json:"key"`
	Value           *Field   `json:"value"`
	Headers         []Header `json:"headers"`
	// OmittedHeaders counts those beyond the first 1000.
	OmittedHeaders int `json:"omitted_headers,omitempty"`
}

// Header is one of a record's.
type Header struct {
	Key   *Field `json:"key"`
	Value *Field `json:"value"`
}

// Field is any bytes.
type Field struct {
	// Text is there if the bytes are UTF-8, and otherwise base64.
	Text   *string `json:"text,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
	// Bytes is the whole length, also if it has been truncated.
	Bytes     int  `json:"bytes"`
	Truncated bool `json:"truncated,omitempty"`
}

// browser fills one page.
type browser struct {
	Browse
	page     Records
	matches  func(key, headers []byte) bool
	bytes    int
	deadline env.Instant
}

func (b *browser) isFull() bool {
	return len(b.page.Items) >= b.Limit || b.bytes >= PageBytesMax || b.page.Scanned >= scannedMax
}

var (
	decompressor = kgo.DefaultDecompressor()
	errMalformed = errors.New("its broker has sent a batch that cannot be read")
)

// take gives the offset to go on from. It holds one inflated batch and one record at a time, since
// a client library's records for one batch can take gigabytes.
func (b *browser) take(batches []byte, p place) (next int64, err error) {
	const lengthEnd, codecMask, appendTimeBit = 12, 0x07, 0x08
	for next = p.offset; len(batches) > 0 && !b.isFull(); {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(batches) != nil {
			return next, errMalformed
		}
		plain, err := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecMask))
		if err != nil {
			return next, err
		}
		for all := (kbin.Reader{Src: plain}); len(all.Src) > 0; {
			r := kbin.Reader{Src: all.VarintBytes()}
			r.Int8()
			record := Record{Partition: p.index(), TimestampMillis: batch.FirstTimestamp + r.Varlong(), Offset: batch.FirstOffset + int64(r.Varint())}
			if batch.Attributes&appendTimeBit != 0 {
				record.TimestampMillis = batch.MaxTimestamp
			}
			switch key, value := r.VarintBytes(), r.VarintBytes(); {
			case !r.Ok():
				return next, errMalformed
			case record.Offset < next:
			case b.isFull() || record.Offset >= p.end:
				return record.Offset, nil
			default:
				if b.page.Scanned++; b.matches == nil || b.matches(key, r.Src) {
					b.add(record, key, value, r.Src)
				}
			}
		}
		next, batches = max(next, batch.FirstOffset+int64(batch.LastOffsetDelta)+1), batches[lengthEnd+int(batch.Length):]
	}
	return next, nil
}

func (b *browser) add(record Record, key, value, headers []byte) {
	r := kbin.Reader{Src: headers}
	count := int(r.Varint())
	record.Key, record.Value, record.Headers, record.OmittedHeaders = b.field(key), b.field(value), []Header{}, max(0, count-headersMax)
	for range min(count, headersMax) {
		record.Headers = append(record.Headers, Header{b.field(r.VarintBytes()), b.field(r.VarintBytes())})
	}
	b.page.Items, b.bytes = append(b.page.Items, record), b.bytes+itemBytes*(1+len(record.Headers))
}

// field copies, so that a page does not keep whole batches alive.
func (b *browser) field(data []byte) *Field {
	if data == nil {
		return nil
	}
	size := min(len(data), b.FieldBytesMax)
	f := &Field{Bytes: len(data), Truncated: size < len(data)}
	if b.bytes += size; !utf8.Valid(data) {
		f.Base64 = bytes.Clone(data[:size])
		return f
	}
	for size < len(data) && !utf8.RuneStart(data[size]) {
		size--
	}
	f.Text = new(string(data[:size]))
	return f
}
