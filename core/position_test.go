package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAReaderReachesTheEndWhateverBecameOfTheLastBatch(t *testing.T) {
	for name, prepare := range map[string]func(*story) place{
		"lost in a power cut": func(s *story) place { s.loseTwo(); return orders },
		"filtered out":        func(s *story) place { s.withAds(byKey).put("ad"); s.put("other"); return ads },
		"damaged": func(s *story) place {
			s.create(orders.topic, 2)
			s.produce(orders, acksAll, "first")
			s.produce(orders, acksAll, "victim")
			s.fill(ordersOnB, 16)
			s.stop()
			file, at := s.locate(s.disk, "victim")
			s.disk.Overwrite(file, at, []byte("V"))
			s.start()
			return orders
		},
	} {
		s := newStory(t)
		from := prepare(s)
		require.Len(t, s.readAll(from), 1, name)
		require.EqualValues(t, 1, s.fetch(from, 1).HighWatermark, name)
		require.EqualValues(t, 1, s.lookUp(from, latest).Offset, name)
	}
}

// A reply that is left as Go makes it would say "success, at offset 0".
func TestAPartitionThatCannotAnswerNeverGivesOffsetZero(t *testing.T) {
	s, _ := twoDisks(t)
	s.disks = s.disks[:1]
	s.restart()
	for want, in := range map[*kerr.Error]place{kerr.NotLeaderForPartition: ordersOnB, kerr.UnknownTopicOrPartition: {orders.topic, 9}} {
		refused := func(code int16, offsets ...int64) {
			t.Helper()
			s.expect(want, code)
			require.Subset(t, []int64{-1}, offsets)
		}
		receipt := s.offer(in, 1, s.batch("refused")).receipt()
		refused(receipt.ErrorCode, receipt.BaseOffset, receipt.LogStartOffset)
		fetched := s.fetch(in, 0)
		refused(fetched.ErrorCode, fetched.HighWatermark, fetched.LastStableOffset, fetched.LogStartOffset)
		for _, millis := range []int64{latest, earliest, highestTime, 0} {
			found := ask[*kmsg.ListOffsetsResponse](s.client, lookUpRequest(in, millis)).Topics[0].Partitions[0]
			refused(found.ErrorCode, found.Offset, found.Timestamp)
		}
		ended := ask[*kmsg.OffsetForLeaderEpochResponse](s.client, epochRequest(in, 0)).Topics[0].Partitions[0]
		refused(ended.ErrorCode, ended.EndOffset)
		trimmed := ask[*kmsg.DeleteRecordsResponse](s.client, trimRequest(in, 0)).Topics[0].Partitions[0]
		refused(trimmed.ErrorCode, trimmed.LowWatermark)
		require.EqualValues(t, -1, s.committed(in).Offset)
	}
}
