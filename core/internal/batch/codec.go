package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sluice/sluice/internal/units"
)

// Codec is a kind of compression, by Kafka's number for it.
type Codec uint8

// The codecs.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	// PlainBytesMax bounds the records of one batch, which a view must hold whole.
	PlainBytesMax = 64 * units.MiB
	// inflatedBytesMax bounds the time that the batches of one request can take to check.
	inflatedBytesMax = 512 * units.MiB
	// historyBytesMax bounds what a codec must hold at once: a zstd window or a snappy block.
	historyBytesMax = 32 * units.MiB
	windowBytes     = 128 * units.KiB
	// keptBytesMax is the largest snappy block whose buffer is kept for the next batch.
	keptBytesMax = 2 * units.MiB
)

// An lz4 frame begins with the magic, and then its flags.
const (
	lz4Magic          = "\x04\x22\x4d\x18"
	lz4IndependentBit = 0x20
)

var errInflated = fmt.Errorf("%w: a batch may inflate to at most %s, a request to %s, and a snappy block to %s",
	ErrTooLarge, units.Bytes(PlainBytesMax), units.Bytes(inflatedBytesMax), units.Bytes(historyBytesMax))

// Reader looks inside batches, and keeps the codecs' workspaces from one to the next. It is
// for one thread at a time. The zero value is ready to use.
type Reader struct {
	inflated   int64
	compressed bytes.Reader
	window     []byte
	gzip       *gzip.Reader
	lz4        *lz4.Reader
	zstd       *zstd.Decoder
	snappy     snappyReader
}

// Reset begins a new request, with its own bound on how far batches may inflate.
func (r *Reader) Reset() { r.inflated = 0 }

func (r *Reader) open(b Batch) (cursor, error) {
	records := b[HeaderBytes:]
	if b.Codec() == Uncompressed {
		return cursor{window: records, taken: int64(len(records))}, nil
	}
	if r.inflated >= inflatedBytesMax {
		return cursor{}, errInflated
	}
	source, err := r.inflate(b.Codec(), records)
	if err != nil {
		return cursor{}, fmt.Errorf("%w: it does not decompress: %w", ErrInvalid, err)
	}
	if r.window == nil {
		r.window = make([]byte, windowBytes)
	}
	return cursor{source: source, scratch: r.window, takenMax: min(PlainBytesMax, inflatedBytesMax-r.inflated)}, nil
}

// close lets go of the batch, whose memory is lent, and of any outsize workspace.
func (r *Reader) close(c *cursor) {
	if c.scratch != nil {
		r.inflated += c.taken
	}
	r.compressed.Reset(nil)
	r.snappy.reset(nil)
}

func (r *Reader) inflate(codec Codec, records []byte) (io.Reader, error) {
	r.compressed.Reset(records)
	switch codec {
	case Gzip:
		if r.gzip == nil {
			r.gzip = new(gzip.Reader)
		}
		return r.gzip, r.gzip.Reset(&r.compressed)
	case Snappy:
		r.snappy.reset(records)
		return &r.snappy, nil
	case LZ4:
		if len(records) <= len(lz4Magic) || string(records[:len(lz4Magic)]) != lz4Magic || records[len(lz4Magic)]&lz4IndependentBit == 0 {
			return nil, errors.New("the clients of Kafka read only an lz4 frame of independent blocks")
		}
		if r.lz4 == nil {
			r.lz4 = lz4.NewReader(nil)
		}
		r.lz4.Reset(&r.compressed)
		return r.lz4, nil
	case Zstd:
		if r.zstd == nil {
			// With a concurrency of one the decoder starts no goroutine.
			decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
				zstd.WithDecoderMaxWindow(historyBytesMax), zstd.WithDecoderMaxMemory(historyBytesMax))
			if err != nil {
				return nil, err
			}
			r.zstd = decoder
		}
		return r.zstd, r.zstd.Reset(&r.compressed)
	}
	return nil, fmt.Errorf("there is no codec %d", codec)
}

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
