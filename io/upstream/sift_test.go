package upstream

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/internal/kafkawire"
)

var line = bytes.Repeat([]byte("a log line "), 30)

// stored is a batch of the ten offsets from first, of which those at the deltas are left.
func stored(first int64, attributes int16, deltas ...int32) []byte {
	batch := kmsg.RecordBatch{
		Magic: magic, FirstOffset: first, Attributes: attributes, LastOffsetDelta: 9, NumRecords: int32(len(deltas)),
		FirstTimestamp: 1000, MaxTimestamp: 1009, ProducerID: 7,
	}
	for _, delta := range deltas {
		r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: int64(delta), Value: line}
		batch.Records = kbin.AppendVarintBytes(batch.Records, r.AppendTo(nil)[1:])
	}
	if compressor := compressors()[kgo.CompressionCodecType(attributes&codecMask)]; compressor != nil {
		batch.Records, _ = compressor.Compress(new(bytes.Buffer), batch.Records)
	}
	return kafkawire.Seal(batch.AppendTo(nil))
}

func intact(first int64) []byte { return stored(first, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9) }

func sifted(from int64, batches ...[]byte) (result env.UpstreamRecords) {
	answer := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches...)}
	result.Batches, result.Next, result.Err = sift(answer, from, kgo.DefaultDecompressor())
	return result
}

func TestABatchThatQualifiesIsUntouchedAndACutOneIgnored(t *testing.T) {
	require.Equal(t, env.UpstreamRecords{Batches: [][]byte{intact(0)}, Next: 10}, sifted(0, intact(0), intact(10)[:100]))
}

func TestHolesSplitABatchOfAnyCodecAndTimestampType(t *testing.T) {
	for attributes := range int16(5) {
		for _, extra := range []int16{0, appendTimeBit, deleteHorizonBit, transactionalBit} {
			result := sifted(22, stored(20, attributes|extra, 1, 2, 3, 5, 7, 8), stored(30, extra))
			require.EqualValues(t, 40, result.Next)
			require.Len(t, result.Batches, 3)
			require.EqualValues(t, attributes|extra&appendTimeBit, binary.BigEndian.Uint16(result.Batches[0][afterCRC:]))
			var want []contract.Record
			for _, delta := range []int64{2, 3, 5, 7, 8} {
				if want = append(want, contract.Record{Offset: 20 + delta, Millis: 1000 + delta, Value: line}); extra == appendTimeBit {
					want[len(want)-1].Millis = 1009
				}
			}
			require.Equal(t, want, contract.ReadUpstream(t, result))
		}
	}
}

func TestADamagedBatchIsReportedAndNeverSkipped(t *testing.T) {
	changed := func(at int, value byte) []byte {
		data := intact(10)
		data[at] = value
		return data
	}
	for reason, damaged := range map[string][][]byte{
		"CRC":       {changed(100, 0)},
		"unknown":   {changed(atMagic, 3)},
		"malformed": {changed(atLength, 0xff), stored(10, 0, 2, 1), stored(10, 0, 10), stored(10, controlBit, 0)},
	} {
		for _, data := range damaged {
			require.Equal(t, env.UpstreamRecords{Batches: [][]byte{intact(0)}, Next: 10}, sifted(0, intact(0), data, intact(20)))
			result := sifted(10, data, intact(20))
			require.ErrorContains(t, result.Err, reason)
			require.Equal(t, env.UpstreamRecords{Next: 10, Err: result.Err}, result)
		}
	}
}

func TestMessagesOfTheOldFormatsAreConverted(t *testing.T) {
	sealed := func(data []byte) []byte {
		binary.BigEndian.PutUint32(data[atLength:], uint32(len(data)-afterLength))
		binary.BigEndian.PutUint32(data[afterLength:], crc32.ChecksumIEEE(data[atMagic:]))
		return data
	}
	result := sifted(4,
		sealed((&kmsg.MessageV0{Offset: 3, Value: line}).AppendTo(nil)),
		sealed((&kmsg.MessageV0{Offset: 4, Value: line}).AppendTo(nil)),
		sealed((&kmsg.MessageV1{Offset: 6, Magic: 1, Timestamp: 1000, Key: line}).AppendTo(nil)))
	require.EqualValues(t, 7, result.Next)
	require.Equal(t, []contract.Record{{Offset: 4, Millis: -1, Value: line}, {Offset: 6, Millis: 1000, Key: line}}, contract.ReadUpstream(t, result))
}
