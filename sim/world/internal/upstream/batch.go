package upstream

import (
	"iter"
	"sort"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

// Record is one record. Cluster.Append sets its Offset.
type Record struct {
	Offset, Millis int64
	Key, Value     []byte
	Headers        []kmsg.Header
}

// from yields the batches from an offset on, the first without the records before it.
func (p *partition) from(offset int64) iter.Seq[[]Record] {
	first := sort.Search(len(p.batches), func(i int) bool { return p.batches[i][len(p.batches[i])-1].Offset >= offset })
	return func(yield func([]Record) bool) {
		for _, batch := range p.batches[first:] {
			if !yield(batch[max(0, offset-batch[0].Offset):]) {
				return
			}
		}
	}
}

func encode(records []Record) []byte {
	first := records[0]
	batch := kmsg.RecordBatch{
		Magic: 2, FirstOffset: first.Offset, FirstTimestamp: first.Millis, MaxTimestamp: first.Millis,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, r := range records {
		batch.MaxTimestamp = max(batch.MaxTimestamp, r.Millis)
		record := kmsg.Record{TimestampDelta64: r.Millis - first.Millis, OffsetDelta: int32(i), Key: r.Key, Value: r.Value, Headers: r.Headers}
		// The first byte is the length, which kmsg leaves at zero.
		batch.Records = kbin.AppendVarintBytes(batch.Records, record.AppendTo(nil)[1:])
	}
	return kafkawire.Seal(batch.AppendTo(nil))
}
