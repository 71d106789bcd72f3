package kafkawire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/assert"
)

const (
	atCRC, afterCRC = 17, 21
	headerBytes     = 61
	// lengthStart is where the bytes that a batch's length counts begin.
	lengthStart   = 12
	codecMask     = 0x07
	appendTimeBit = 0x08
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is one record. Its Offset is set only when it has been read.
type Record struct {
	Offset int64
	Millis int64
	Value  []byte
	// Key is null if it is nil.
	Key     []byte
	Headers []Header
}

// Header is one of a record's. Its Value is null if it is nil.
type Header struct {
	Name  string
	Value []byte
}

// Producer identifies an idempotent producer's batch.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Batch is records that are sent, or were read, together.
type Batch struct {
	// Producer is nil unless the producer is idempotent.
	Producer *Producer
	Codec    kgo.CompressionCodecType
	// Epoch, the leader epoch, and End, the offset after it, are set only when the batch has been read.
	Epoch   int32
	End     int64
	Records []Record
}

// Encode gives the batch as a producer sends it. It needs at least one record.
func (b Batch) Encode() []byte {
	header := kmsg.RecordBatch{PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(b.Codec), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: int32(len(b.Records) - 1), NumRecords: int32(len(b.Records)), FirstTimestamp: b.Records[0].Millis, MaxTimestamp: -1}
	if b.Producer != nil {
		header.ProducerID, header.ProducerEpoch, header.FirstSequence = b.Producer.ID, b.Producer.Epoch, b.Producer.Sequence
	}
	size := 0
	for _, record := range b.Records {
		header.MaxTimestamp, size = max(header.MaxTimestamp, record.Millis), size+len(record.Value)+24
	}
	data := header.AppendTo(make([]byte, 0, headerBytes+size))
	var front, back []byte
	for i, record := range b.Records {
		front = kbin.AppendVarint(kbin.AppendVarlong(append(front[:0], 0), record.Millis-header.FirstTimestamp), int32(i))
		front = kbin.AppendVarint(kbin.AppendVarintBytes(front, record.Key), int32(len(record.Value)))
		back = record.AppendHeaders(back[:0])
		data = kbin.AppendVarint(data, int32(len(front)+len(record.Value)+len(back)))
		data = append(append(append(data, front...), record.Value...), back...)
	}
	if b.Codec != kgo.CodecNone {
		compressed, _ := compressors()[b.Codec].Compress(new(bytes.Buffer), data[headerBytes:])
		data = append(data[:headerBytes], compressed...)
	}
	return Seal(data)
}

// AppendHeaders encodes them with their count.
func (r Record) AppendHeaders(to []byte) []byte {
	to = kbin.AppendVarint(to, int32(len(r.Headers)))
	for _, header := range r.Headers {
		to = kbin.AppendVarintBytes(kbin.AppendVarintString(to, header.Name), header.Value)
	}
	return to
}

// Seal sets the length and the CRC of an encoded batch, as after a test has changed it.
func Seal(data []byte) []byte {
	binary.BigEndian.PutUint32(data[lengthStart-4:], uint32(len(data)-lengthStart))
	binary.BigEndian.PutUint32(data[atCRC:], crc32.Checksum(data[afterCRC:], castagnoli))
	return data
}

var compressors = sync.OnceValue(func() map[kgo.CompressionCodecType]kgo.Compressor {
	all := map[kgo.CompressionCodecType]kgo.Compressor{}
	for kind, codec := range map[kgo.CompressionCodecType]kgo.CompressionCodec{kgo.CodecGzip: kgo.GzipCompression(),
		kgo.CodecSnappy: kgo.SnappyCompression(), kgo.CodecLz4: kgo.Lz4Compression(), kgo.CodecZstd: kgo.ZstdCompression()} {
		var err error
		all[kind], err = kgo.DefaultCompressor(codec)
		assert.NoError(err, "the codec is one of franz-go's own")
	}
	return all
})

var decompressor = kgo.DefaultDecompressor()

// ReadBatches takes apart the records of a fetch. Any fault in them is an error.
func ReadBatches(data []byte) (batches []Batch, err error) {
	for len(data) > 0 {
		var stored kmsg.RecordBatch
		if stored.ReadFrom(data) != nil || int(stored.Length) < headerBytes-lengthStart {
			return batches, errors.New("a batch is cut short")
		}
		end := lengthStart + int(stored.Length)
		if crc32.Checksum(data[afterCRC:end], castagnoli) != uint32(stored.CRC) || stored.Magic != 2 {
			return batches, fmt.Errorf("the batch at offset %d does not match its CRC", stored.FirstOffset)
		}
		batch, err := open(&stored)
		if err != nil {
			return batches, fmt.Errorf("the batch at offset %d: %w", stored.FirstOffset, err)
		}
		batches, data = append(batches, batch), data[end:]
	}
	return batches, nil
}

func open(stored *kmsg.RecordBatch) (Batch, error) {
	batch := Batch{Codec: kgo.CompressionCodecType(stored.Attributes & codecMask), Epoch: stored.PartitionLeaderEpoch,
		End: stored.FirstOffset + int64(stored.LastOffsetDelta) + 1}
	if stored.ProducerID >= 0 {
		batch.Producer = &Producer{stored.ProducerID, stored.ProducerEpoch, stored.FirstSequence}
	}
	plain, err := decompressor.Decompress(stored.Records, batch.Codec)
	if err != nil {
		return Batch{}, err
	}
	all := kbin.Reader{Src: plain}
	batch.Records = make([]Record, 0, max(0, min(int(stored.NumRecords), len(plain))))
	for len(batch.Records) < int(stored.NumRecords) {
		r := kbin.Reader{Src: all.VarintBytes()}
		r.Int8()
		record := Record{Millis: stored.FirstTimestamp + r.Varlong(), Offset: stored.FirstOffset + int64(r.Varint())}
		record.Key, record.Value = r.VarintBytes(), r.VarintBytes()
		for count := r.Varint(); count > 0 && r.Ok(); count-- {
			record.Headers = append(record.Headers, Header{r.VarintString(), r.VarintBytes()})
		}
		if !r.Ok() {
			return Batch{}, errors.New("a record is malformed")
		}
		if stored.Attributes&appendTimeBit != 0 {
			record.Millis = stored.MaxTimestamp
		}
		batch.Records = append(batch.Records, record)
	}
	return batch, nil
}
