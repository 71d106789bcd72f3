package upstream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/assert"
)

// Places in a batch. Those up to the magic are the same in the older formats.
const (
	atLength, afterLength = 8, 12
	atMagic               = 16
	atCRC, afterCRC       = 17, 21
	headerBytes           = 61
)

const (
	magic       = 2
	noTimestamp = -1

	codecMask        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	// deleteHorizonBit means that compaction has put a time of its own in the first timestamp.
	deleteHorizonBit = 0x40
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errMalformed = errors.New("it is malformed")
)

type record struct {
	offset, millis int64
	// content is the key, the value and the headers, which stay as they were encoded.
	content []byte
}

// unpack gives a batch's records, whose offsets rise and lie within the batch's.
func unpack(batch *kmsg.RecordBatch, decompressor kgo.Decompressor) ([]record, error) {
	plain, err := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecMask))
	if err != nil {
		return nil, err
	}
	var records []record
	all, previous := kbin.Reader{Src: plain}, int32(-1)
	for range batch.NumRecords {
		one := kbin.Reader{Src: all.VarintBytes()}
		one.Int8() // A record's attributes are unused.
		millis, delta := batch.FirstTimestamp+one.Varlong(), one.Varint()
		if !one.Ok() || delta <= previous || delta > batch.LastOffsetDelta {
			return nil, errMalformed
		}
		if previous = delta; batch.Attributes&appendTimeBit != 0 {
			millis = batch.MaxTimestamp
		}
		records = append(records, record{batch.FirstOffset + int64(delta), millis, one.Src})
	}
	return records, nil
}

// pack encodes contiguous records, with the header's codec if that makes them smaller.
func pack(header kmsg.RecordBatch, records []record) []byte {
	header.FirstOffset, header.FirstTimestamp, header.MaxTimestamp = records[0].offset, records[0].millis, records[0].millis
	header.NumRecords, header.LastOffsetDelta, header.Records = int32(len(records)), int32(len(records)-1), nil
	var head []byte
	for i, r := range records {
		header.MaxTimestamp = max(header.MaxTimestamp, r.millis)
		head = kbin.AppendVarint(kbin.AppendVarlong(append(head[:0], 0), r.millis-header.FirstTimestamp), int32(i))
		header.Records = kbin.AppendVarint(header.Records, int32(len(head)+len(r.content)))
		header.Records = append(append(header.Records, head...), r.content...)
	}
	compressor := compressors()[kgo.CompressionCodecType(header.Attributes&codecMask)]
	if header.Attributes &^= codecMask; compressor != nil {
		if small, codec := compressor.Compress(new(bytes.Buffer), header.Records); codec > 0 && len(small) < len(header.Records) {
			header.Records, header.Attributes = small, header.Attributes|int16(codec)
		}
	}
	return seal(header)
}

// seal encodes a batch as one of no producer, since its sequence or transaction no longer holds.
func seal(batch kmsg.RecordBatch) []byte {
	batch.Magic, batch.Attributes = magic, batch.Attributes&(codecMask|appendTimeBit)
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = -1, -1, -1
	batch.Length = int32(headerBytes - afterLength + len(batch.Records))
	data := batch.AppendTo(make([]byte, 0, headerBytes+len(batch.Records)))
	binary.BigEndian.PutUint32(data[atCRC:], crc32.Checksum(data[afterCRC:], castagnoli))
	return data
}

var compressors = sync.OnceValue(func() map[kgo.CompressionCodecType]kgo.Compressor {
	one := func(codec kgo.CompressionCodec) kgo.Compressor {
		compressor, err := kgo.DefaultCompressor(codec)
		assert.NoError(err, "franz-go has Kafka's codecs")
		return compressor
	}
	return map[kgo.CompressionCodecType]kgo.Compressor{
		kgo.CodecGzip: one(kgo.GzipCompression()), kgo.CodecSnappy: one(kgo.SnappyCompression()),
		kgo.CodecLz4: one(kgo.Lz4Compression()), kgo.CodecZstd: one(kgo.ZstdCompression()),
	}
})
