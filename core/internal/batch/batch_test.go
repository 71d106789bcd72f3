package batch

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

type encoder func(records []kafkawire.Record) []byte

func with(codec kgo.CompressionCodecType) encoder {
	return func(records []kafkawire.Record) []byte {
		return kafkawire.Batch{Codec: codec, Records: records}.Encode()
	}
}

var (
	plain    = with(kgo.CodecNone)
	encoders = map[string]encoder{
		"none": plain, "gzip": with(kgo.CodecGzip), "snappy": with(kgo.CodecSnappy), "lz4": with(kgo.CodecLz4), "zstd": with(kgo.CodecZstd),
		"xerial": func(records []kafkawire.Record) []byte {
			data := plain(records)
			return withBody(data, Snappy, xerial.Encode(nil, data[HeaderBytes:]))
		},
	}
	forms = slices.Sorted(maps.Keys(encoders))
)

// withBody puts other records under the header of data.
func withBody(data []byte, codec Codec, body []byte) []byte {
	data = slices.Concat(data[:HeaderBytes], body)
	data[atAttributes+1] = byte(codec)
	return kafkawire.Seal(data)
}

func timed(times ...int64) (records []kafkawire.Record) {
	for _, time := range times {
		records = append(records, kafkawire.Record{Millis: time, Value: []byte("value")})
	}
	return records
}

// lines is about 100 bytes of log a record.
func lines(count int) (records []kafkawire.Record) {
	for i := range count {
		line := fmt.Appendf(nil, "2026-01-01T00:00:%02d INFO request %x from 10.0.%d.%d answered with status 200 in %d ms", i%60, i*2654435761, i%7, i%251, i%97)
		records = append(records, kafkawire.Record{Millis: int64(1000 + i), Value: line})
	}
	return records
}

func refusal(data []byte) error {
	_, err := new(Reader).Check(data)
	return err
}

func TestEveryCodecIsCheckedAndStoredAsItCame(t *testing.T) {
	var r Reader
	for _, form := range forms {
		for _, count := range []int{1, 5000} {
			data := encoders[form](lines(count))
			checked, err := r.Check(bytes.Clone(data))
			require.NoError(t, err, form)
			require.Equal(t, data, []byte(checked.Batch), form)
			require.EqualValues(t, 1000, checked.MinTime, form)
		}
	}
}

func TestProduceRules(t *testing.T) {
	sealed := func(change func([]byte)) func([]byte) []byte {
		return func(b []byte) []byte { change(b); return kafkawire.Seal(b) }
	}
	for name, rule := range map[string]struct {
		change func([]byte) []byte
		want   error
	}{
		"nothing":              {func([]byte) []byte { return nil }, ErrInvalid},
		"two batches":          {func(b []byte) []byte { return slices.Concat(b, b) }, ErrInvalid},
		"old format":           {sealed(func(b []byte) { b[atMagic] = 1 }), ErrInvalid},
		"cut short":            {func(b []byte) []byte { return b[:len(b)-1] }, ErrInvalid},
		"negative length":      {func(b []byte) []byte { b[atLength] = 0x80; return b }, ErrCorrupt},
		"bad CRC":              {func(b []byte) []byte { b[len(b)-2]++; return b }, ErrCorrupt},
		"control":              {sealed(func(b []byte) { b[atAttributes+1] |= controlBit }), ErrInvalid},
		"transactional":        {sealed(func(b []byte) { b[atAttributes+1] |= transactionalBit }), ErrTransactional},
		"unknown codec":        {sealed(func(b []byte) { b[atAttributes+1] |= 5 }), ErrInvalid},
		"wrong last offset":    {sealed(func(b []byte) { b[atLastDelta+3]++ }), ErrInvalid},
		"fewer than counted":   {sealed(func(b []byte) { b[atLastDelta+3]++; b[atCount+3]++ }), ErrInvalid},
		"more than counted":    {sealed(func(b []byte) { b[atLastDelta+3]--; b[atCount+3]-- }), ErrInvalid},
		"producer, no number":  {sealed(func(b []byte) { b[atProducer] = 0 }), ErrInvalid},
		"wrong record length":  {sealed(func(b []byte) { b[HeaderBytes] += 2 }), ErrInvalid},
		"offsets out of order": {sealed(func(b []byte) { b[HeaderBytes+3] = 2 }), ErrInvalid},
		"any leader epoch":     {sealed(func(b []byte) { clear(b[atEpoch:atMagic]) }), nil},
		"any base offset":      {sealed(func(b []byte) { b[3] = 9 }), nil},
		"no records": {func(b []byte) []byte {
			copy(b[atLastDelta:], "\xff\xff\xff\xff")
			b[atCount+3] = 0
			return withBody(b, Uncompressed, nil)
		}, ErrInvalid},
	} {
		require.ErrorIs(t, refusal(rule.change(plain(timed(5, 6)))), rule.want, name)
	}
}

func TestKeysAndHeadersAreWalked(t *testing.T) {
	record := kmsg.Record{Key: []byte("key"), Headers: []kmsg.Header{{Key: "a", Value: []byte("b")}, {Key: "null"}}}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	require.NoError(t, refusal(withBody(plain(timed(0)), Uncompressed, record.AppendTo(nil))))
	nullHeaderKey := []byte{16, 0, 0, 0, 1, 1, 2, 1, 1}
	require.ErrorIs(t, refusal(withBody(plain(timed(0)), Uncompressed, nullHeaderKey)), ErrInvalid)
}

// Java's consumer throws on these, and could never get past the batch.
func TestNumberLongerThanKafkaReadsIsRefused(t *testing.T) {
	withHeaderCount := func(count string) []byte {
		return withBody(plain(timed(0)), Uncompressed, append([]byte{byte(2 * (5 + len(count))), 0, 0, 0, 1, 1}, count...))
	}
	require.NoError(t, refusal(withHeaderCount("\x80\x80\x80\x80\x00")))
	require.ErrorIs(t, refusal(withHeaderCount("\x80\x80\x80\x80\x80\x00")), ErrInvalid)
}

func TestLZ4ThatKafkaCannotReadIsRefused(t *testing.T) {
	data := plain(timed(0))
	records := data[HeaderBytes:]
	framed := func(descriptor string) []byte {
		head := binary.LittleEndian.AppendUint32([]byte("\x04\x22\x4d\x18"+descriptor), 1<<31|uint32(len(records)))
		return withBody(data, LZ4, slices.Concat(head, records, make([]byte, 4)))
	}
	require.NoError(t, refusal(framed("\x60\x40\x82")))
	require.ErrorIs(t, refusal(framed("\x40\x40\xc0")), ErrInvalid, "its blocks depend on each other")
}

func TestCompressedStreamThatIsCutShortIsRefused(t *testing.T) {
	var r Reader
	for _, form := range forms {
		data := encoders[form](lines(3))
		for size := HeaderBytes; size < len(data); size++ {
			_, err := r.Check(kafkawire.Seal(bytes.Clone(data[:size])))
			require.ErrorIs(t, err, ErrInvalid, "%s without %d bytes", form, len(data)-size)
		}
		_, err := r.Check(data)
		require.NoError(t, err, "%s after a failure", form)
	}
}

func TestTimesComeFromTheRecordsAndNotTheHeader(t *testing.T) {
	data := plain(timed(50, -1, 70, 30))
	clear(data[atMaxTime:atProducer])
	data[atAttributes+1] |= appendTimeBit
	checked, err := new(Reader).Check(kafkawire.Seal(data))
	require.NoError(t, err)
	require.EqualValues(t, 30, checked.MinTime)
	require.Equal(t, plain(timed(50, -1, 70, 30)), []byte(checked.Batch))
}

func TestBombIsStoppedAtTheBoundOfItsRequest(t *testing.T) {
	for _, form := range forms {
		if form == "none" {
			continue
		}
		bomb := encoders[form]([]kafkawire.Record{{Value: make([]byte, units.MiB)}})
		r := Reader{inflated: inflatedBytesMax - 3*units.MiB/2}
		for _, want := range []error{nil, ErrTooLarge, ErrTooLarge} {
			_, err := r.Check(bomb)
			require.ErrorIs(t, err, want, form)
		}
		r.Reset()
		_, err := r.Check(bomb)
		require.NoError(t, err, form)
	}
}

func TestClaimOfHugeMemoryIsRefused(t *testing.T) {
	data := plain(timed(0))
	require.ErrorIs(t, refusal(withBody(data, Snappy, binary.AppendUvarint(nil, units.MiB))), ErrInvalid)
	require.ErrorIs(t, refusal(withBody(data, Snappy, snappy.Encode(nil, make([]byte, historyBytesMax+1)))), ErrTooLarge)

	hugeWindow := append([]byte("\x28\xb5\x2f\xfd\x00\xa0"), byte(len(data[HeaderBytes:])<<3|1), 0, 0)
	require.ErrorIs(t, refusal(withBody(data, Zstd, append(hugeWindow, data[HeaderBytes:]...))), zstd.ErrWindowSizeExceeded)
}

func TestFirstAtGivesTheFirstRecordAtOrAfterATime(t *testing.T) {
	for _, form := range forms {
		b := Batch(encoders[form](timed(10, 30, 20, 40)))
		b.Place(100, 7)
		first := func(from meta.Offset, time meta.Timestamp) Found {
			found, ok, err := new(Reader).FirstAt(b, from, time)
			require.NoError(t, err)
			if !ok {
				return Found{}
			}
			return found
		}
		require.Equal(t, Found{101, 30, 7}, first(0, 15))
		require.Equal(t, Found{102, 20, 7}, first(102, 20))
		require.Zero(t, first(0, 41))
		b.SetTime(99, true)
		require.Equal(t, Found{102, 99, 7}, first(102, 41))
		require.Zero(t, first(104, 0))
	}
}

func TestSetTimeMendsTheCRCAsAFullRecomputeWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := Batch(plain([]kafkawire.Record{{Value: make([]byte, rapid.IntRange(0, 1<<18).Draw(t, "size"))}}))
		time, appendTime := meta.Timestamp(rapid.Int64().Draw(t, "time")), rapid.Bool().Draw(t, "append time")
		b.SetTime(time, appendTime)
		b.Place(meta.Offset(time), 3)
		require.Equal(t, time, b.MaxTime())
		require.Equal(t, appendTime, b.HasAppendTime())
		require.Equal(t, kafkawire.Seal(bytes.Clone(b))[:HeaderBytes], []byte(b[:HeaderBytes]))
	})
}

// FuzzCheck mends the length and the CRC, so that changes reach the records.
func FuzzCheck(f *testing.F) {
	for _, form := range forms {
		f.Add(encoders[form](timed(1, 2, 3)))
	}
	var r Reader
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = bytes.Clone(data); len(data) >= HeaderBytes {
			kafkawire.Seal(data)
		}
		r.Reset()
		checked, err := r.Check(data)
		if err != nil {
			return
		}
		read, err := kafkawire.ReadBatches(checked.Batch)
		require.NoError(t, err, "a client can read whatever is accepted")
		require.Len(t, read[0].Records, int(checked.Count()))
	})
}

// BenchmarkCheck counts the bytes before compression.
func BenchmarkCheck(b *testing.B) {
	records := lines(160)
	for _, form := range forms {
		b.Run(form, func(b *testing.B) {
			var r Reader
			data := encoders[form](records)
			b.SetBytes(int64(len(plain(records))))
			b.ReportAllocs()
			for b.Loop() {
				r.Reset()
				if _, err := r.Check(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
