package block

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
)

// Batches are built and read here by franz-go, so that the package is not its own witness.

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

// seen is all that a consumer can tell of a record.
type seen struct {
	Record
	Epoch      meta.Epoch
	AppendTime bool
}

type codec struct {
	number   batch.Codec
	compress func([]byte) []byte
}

func codecOf(number batch.Codec, kind kgo.CompressionCodec) codec {
	compressor, err := kgo.DefaultCompressor(kind)
	assert.NoError(err, "the codec is one of franz-go's own")
	return codec{number, func(records []byte) []byte {
		compressed, _ := compressor.Compress(new(bytes.Buffer), records)
		return compressed
	}}
}

var (
	uncompressed = codec{batch.Uncompressed, bytes.Clone}
	snappy       = codecOf(batch.Snappy, kgo.SnappyCompression())
	zstandard    = codecOf(batch.Zstd, kgo.ZstdCompression())
	codecs       = []codec{uncompressed, snappy, zstandard, codecOf(batch.Gzip, kgo.GzipCompression()), codecOf(batch.LZ4, kgo.Lz4Compression()),
		{batch.Snappy, func(records []byte) []byte { return xerial.Encode(nil, records) }}}
	inflater = kgo.DefaultDecompressor()
)

// build makes a batch of records at consecutive offsets.
func build(with codec, records ...Record) batch.Batch {
	header := kmsg.RecordBatch{FirstOffset: int64(records[0].Offset), Magic: 2, Attributes: int16(with.number), ProducerID: 7,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)), FirstTimestamp: int64(records[0].Time), MaxTimestamp: -1}
	for i, r := range records {
		header.MaxTimestamp = max(header.MaxTimestamp, int64(r.Time))
		body := kbin.AppendVarint(kbin.AppendVarlong([]byte{0}, int64(r.Time)-header.FirstTimestamp), int32(i))
		body = kbin.AppendVarint(kbin.AppendVarintBytes(kbin.AppendVarintBytes(body, r.Key), r.Value), int32(len(r.Headers)))
		for _, h := range r.Headers {
			body = kbin.AppendVarintBytes(kbin.AppendVarintString(body, h.Key), h.Value)
		}
		header.Records = kbin.AppendVarintBytes(header.Records, body)
	}
	header.Records = with.compress(header.Records)
	return kafkawire.Seal(header.AppendTo(nil))
}

func consume(t require.TestingT, batches ...batch.Batch) (all []seen) {
	for _, b := range batches {
		var header kmsg.RecordBatch
		require.NoError(t, header.ReadFrom(b))
		require.True(t, b.Intact())
		records, err := inflater.Decompress(header.Records, kgo.CompressionCodecType(b.Codec()))
		require.NoError(t, err)
		reader, latest := kbin.Reader{Src: records}, batch.NoTimestamp
		for range header.NumRecords {
			r := kbin.Reader{Src: reader.VarintBytes()}
			r.Int8()
			one := seen{Epoch: b.Epoch(), AppendTime: b.HasAppendTime()}
			one.Time, one.Offset = meta.Timestamp(header.FirstTimestamp+r.Varlong()), b.Base()+meta.Offset(r.Varint())
			one.Key, one.Value = r.VarintBytes(), r.VarintBytes()
			for range r.Varint() {
				one.Headers = append(one.Headers, Header{r.VarintString(), r.VarintBytes()})
			}
			require.True(t, r.Ok() && len(r.Src) == 0)
			if one.AppendTime {
				one.Time = b.MaxTime()
			}
			all, latest = append(all, one), max(latest, one.Time)
		}
		require.Empty(t, reader.Src)
		require.Equal(t, header.NumRecords-1, header.LastOffsetDelta)
		require.Equal(t, latest, b.MaxTime())
	}
	return all
}

// source writes an endless partition.
type source struct {
	random *rand.Rand
	value  func(*source) []byte
	offset meta.Offset
	time   meta.Timestamp
}

func newSource(value func(*source) []byte) *source {
	return &source{random: rand.New(rand.NewPCG(1, 2)), value: value, time: 1_790_000_000_000}
}

func (s *source) batches(count, recordsEach int, with codec) (batches []batch.Batch) {
	for range count {
		records := make([]Record, recordsEach)
		for i := range records {
			// A fast producer sends several records in most milliseconds.
			s.time += meta.Timestamp(s.random.IntN(5) / 3)
			records[i] = Record{Offset: s.offset, Time: s.time, Value: s.value(s)}
			s.offset++
		}
		batches = append(batches, build(with, records...))
	}
	return batches
}

// logOf gives lines like those of one program: a few dozen messages, with numbers in them.
func logOf(program uint64) func(*source) []byte {
	random := rand.New(rand.NewPCG(program, 0))
	messages := make([][]byte, 30)
	for i := range messages {
		for range 90 {
			messages[i] = append(messages[i], "etaoin shrdlu cmfwyp"[random.IntN(20)])
		}
	}
	return func(s *source) []byte {
		message := messages[s.random.IntN(len(messages))]
		return fmt.Appendf(nil, "%d INFO %s id=%x %s in %d ms", s.time/1000, message[:50], s.random.Uint32(), message[50:], s.random.IntN(300))
	}
}

func noise(size int) func(*source) []byte {
	return func(s *source) (value []byte) {
		for len(value) < size {
			value = order.AppendUint64(value, s.random.Uint64())
		}
		return value[:size]
	}
}

func dictionaryFor(value func(*source) []byte) *Dictionary {
	var sample []byte
	for s := newSource(value); len(sample) < sampleBytesMax; {
		sample = append(append(sample, value(s)...), delimiter)
	}
	return newDictionary(distil(sample), new(compressor))
}

func bytesOf[Slice ~[]byte](all []Slice) int { return len(slices.Concat(all...)) }
