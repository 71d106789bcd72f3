package upstream

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sieve keeps the committed data records of one partition's part of a fetch.
type sieve struct {
	decompressor kgo.Decompressor
	// upcoming holds the aborted transactions that have not begun yet, in order, and aborting
	// the producers that are within one.
	upcoming []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting map[int64]bool

	batches [][]byte
	next    int64
}

// sift turns what a broker sent into the batches that env.UpstreamRecords promises. It reports
// a damaged batch only when nothing comes before it, so all that can be read is.
func sift(answer *kmsg.FetchResponseTopicPartition, from int64, decompressor kgo.Decompressor) (batches [][]byte, next int64, err error) {
	s := sieve{decompressor: decompressor, upcoming: answer.AbortedTransactions, aborting: map[int64]bool{}, next: from}
	slices.SortFunc(s.upcoming, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	for data := answer.RecordBatches; len(data) > atMagic && err == nil; {
		size := afterLength + int(int32(binary.BigEndian.Uint32(data[atLength:])))
		switch {
		case size > len(data):
			return s.batches, s.next, nil // A broker cuts the last batch at the fetch's limit.
		case size <= atMagic:
			err = errMalformed
		case data[atMagic] < magic:
			err, data = s.addMessage(data[:size]), data[size:]
		default:
			err, data = s.addBatch(data[:size:size]), data[size:]
		}
	}
	if err != nil && s.next == from {
		return nil, from, fmt.Errorf("the batch at offset %d: %w", from, err)
	}
	return s.batches, s.next, nil
}

func (s *sieve) addBatch(data []byte) error {
	var batch kmsg.RecordBatch
	if data[atMagic] != magic {
		return fmt.Errorf("its format, %d, is unknown", data[atMagic])
	}
	if batch.ReadFrom(data) != nil || batch.NumRecords < 0 {
		return errMalformed
	}
	if crc32.Checksum(data[afterCRC:], castagnoli) != uint32(batch.CRC) {
		return errors.New("it does not match its CRC")
	}
	// Compaction keeps a batch's last offset, even when it removes that record.
	end := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
	for ; len(s.upcoming) > 0 && s.upcoming[0].FirstOffset < end; s.upcoming = s.upcoming[1:] {
		s.aborting[s.upcoming[0].ProducerID] = true
	}
	transactional := batch.Attributes&transactionalBit != 0
	whole := batch.FirstOffset >= s.next && int64(batch.NumRecords) == end-batch.FirstOffset
	var err error
	switch {
	case batch.NumRecords == 0:
	case batch.Attributes&controlBit != 0:
		err = s.addMarker(&batch)
	case end <= s.next || transactional && s.aborting[batch.ProducerID]:
	case !whole || batch.Attributes&deleteHorizonBit != 0:
		var records []record
		if records, err = unpack(&batch, s.decompressor); err == nil {
			s.addRuns(batch, records)
		}
	case transactional:
		s.batches = append(s.batches, seal(batch))
	default:
		s.batches = append(s.batches, data)
	}
	if err == nil {
		s.next = max(s.next, end)
	}
	return err
}

func (s *sieve) addMarker(batch *kmsg.RecordBatch) error {
	records, err := unpack(batch, s.decompressor)
	if err != nil {
		return err
	}
	var key kmsg.ControlRecordKey
	if content := (kbin.Reader{Src: records[0].content}); key.ReadFrom(content.VarintBytes()) != nil {
		return errMalformed
	}
	if key.Type == kmsg.ControlRecordKeyTypeAbort {
		delete(s.aborting, batch.ProducerID)
	}
	return nil
}

// addMessage converts a message from before Kafka 0.11, which an old log may still hold.
func (s *sieve) addMessage(data []byte) error {
	found, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: s.next},
		&kmsg.FetchResponseTopicPartition{RecordBatches: data}, s.decompressor, nil)
	if found.Err != nil {
		return found.Err
	}
	header := kmsg.RecordBatch{PartitionLeaderEpoch: -1}
	records := make([]record, len(found.Records))
	for i, old := range found.Records {
		content := kbin.AppendVarintBytes(kbin.AppendVarintBytes(nil, old.Key), old.Value)
		records[i] = record{offset: old.Offset, millis: noTimestamp, content: kbin.AppendVarint(content, 0)}
		if old.Attrs.TimestampType() >= 0 {
			records[i].millis = old.Timestamp.UnixMilli()
		}
		if header.Attributes = int16(old.Attrs.CompressionType()); old.Attrs.TimestampType() > 0 {
			header.Attributes |= appendTimeBit
		}
	}
	s.addRuns(header, records)
	s.next = max(s.next, next)
	return nil
}

// addRuns makes a batch of each run of contiguous offsets.
func (s *sieve) addRuns(header kmsg.RecordBatch, records []record) {
	records = slices.DeleteFunc(records, func(r record) bool { return r.offset < s.next })
	for len(records) > 0 {
		count := 1
		for count < len(records) && records[count].offset == records[0].offset+int64(count) {
			count++
		}
		s.batches, records = append(s.batches, pack(header, records[:count])), records[count:]
	}
}
