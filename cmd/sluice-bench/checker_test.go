package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheCheckFindsEveryWayForRecordsToGoWrong(t *testing.T) {
	values := randomPayload(100, 512)
	sent := func(partition int, sequence int64) *kgo.Record {
		stamp := stamp{sequence: sequence}
		record := &kgo.Record{Key: make([]byte, keySize), Value: bytes.Clone(values.value(partition, stamp))}
		stamp.put(record.Key)
		return record
	}
	first, second, third := sent(0, 0), sent(0, 1), sent(0, 2)
	flipped, stranger := sent(0, 1), sent(0, 0)
	flipped.Value[99] ^= 1
	stamp{connection: 1}.put(stranger.Key)

	for story, c := range map[string]struct {
		came []*kgo.Record
		want check
	}{
		"all is well":            {[]*kgo.Record{first, second, third}, check{OK: true, Intact: 3}},
		"none comes":             {nil, check{Missing: 3}},
		"one is skipped":         {[]*kgo.Record{first, third}, check{Intact: 2, Missing: 1}},
		"the last never comes":   {[]*kgo.Record{first, second}, check{Intact: 2, Missing: 1}},
		"one comes twice":        {[]*kgo.Record{first, second, second, third}, check{Intact: 3, Repeated: 1}},
		"two are swapped":        {[]*kgo.Record{first, third, second}, check{Intact: 2, Missing: 1, Repeated: 1}},
		"a bit is flipped":       {[]*kgo.Record{first, flipped, third}, check{Intact: 2, Missing: 1, Damaged: 1}},
		"one is misrouted":       {[]*kgo.Record{first, sent(1, 1), third}, check{Intact: 2, Missing: 1, Damaged: 1}},
		"one was never sent":     {[]*kgo.Record{first, second, third, sent(0, 3)}, check{Intact: 4, Damaged: 1}},
		"strangers are mixed in": {[]*kgo.Record{first, {}, stranger, second, third}, check{Intact: 3, Damaged: 2}},
	} {
		checker := newChecker(values, 1, 1)
		checker.take(0, c.came, func(stamp) {})
		got := checker.conclude(func(int, int) int64 { return 3 })
		require.Equal(t, c.want, got, story)
		require.Equal(t, c.want.OK, got.verdict() == nil, story)
	}
}

func TestNoCodecShrinksABatchOfRandomValues(t *testing.T) {
	const batchSize = 1 << 20
	values := randomPayload(1008, batchSize)
	var batch []byte
	for sequence := range int64(batchSize / 1024) {
		batch = append(batch, values.value(3, stamp{sequence: sequence})...)
	}
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	require.NoError(t, err)
	compressed, _ := compressor.Compress(new(bytes.Buffer), batch)
	require.GreaterOrEqual(t, len(compressed), len(batch))
}
