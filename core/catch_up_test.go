package core_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
)

func numbered(to place, round int) string {
	return fmt.Sprintf("%-1000s", fmt.Sprintf("<%d/%d>", to.index, round))
}

// interleave gives each partition one batch a round, and leaves them all on the disk alone.
func (s *story) interleave(partitions int32, rounds int) []place {
	s.t.Helper()
	s.create(orders.topic, partitions)
	places := partitionsOf(orders.topic, partitions)
	for round := range rounds {
		var offers []*exchange
		for _, to := range places {
			offers = append(offers, s.offer(to, acksAll, s.batch(numbered(to, round))))
		}
		for _, offer := range offers {
			offer.acked()
		}
	}
	s.restart()
	return places
}

// readOn fetches from the offsets, and moves them past what comes.
func (s *story) readOn(places []place, offsets []int64, replyBytes int32) {
	s.t.Helper()
	request := fetchRequest(0, places...)
	request.MaxBytes = replyBytes
	for i, topic := range request.Topics {
		topic.Partitions[0].FetchOffset = offsets[i]
	}
	for _, fetched := range ask[*kmsg.FetchResponse](s.client, request).Topics[0].Partitions {
		for _, record := range s.records(fetched) {
			require.Equal(s.t, numbered(places[fetched.Partition], int(record.Offset)), string(record.Value))
			offsets[fetched.Partition] = record.Offset + 1
		}
	}
}

func TestPartitionsThatLieMixedShareTheirReads(t *testing.T) {
	const partitions, rounds = 50, 20
	s := newStory(t)
	places, offsets := s.interleave(partitions, rounds), make([]int64, partitions)
	before := s.disk.Stats().Reads
	for range 8 {
		s.readOn(places, offsets, 200*units.KiB)
	}
	for _, offset := range offsets {
		require.EqualValues(t, rounds, offset)
	}
	require.Less(t, s.disk.Stats().Reads-before, int64(partitions*rounds/20))
}

func TestPartitionThatIsBehindTheOthersGainsOnThem(t *testing.T) {
	s := newStory(t)
	places, offsets := s.interleave(4, 40), []int64{20, 20, 0, 0}
	s.readOn(places, offsets, 20*units.KiB)
	require.Greater(t, offsets[0], int64(20), "the first is served wherever it stands")
	require.EqualValues(t, 20, offsets[1])
	require.Positive(t, min(offsets[2], offsets[3]))
}

func TestDamageInASharedReadCostsOnlyItsOwnBatch(t *testing.T) {
	s := newStory(t)
	places, offsets := s.interleave(3, 4), make([]int64, 3)
	file, at := s.locate(s.disk, "<1/0>")
	s.disk.Overwrite(file, at, []byte("!"))
	s.readOn(places, offsets, units.MiB)
	require.Equal(t, []int64{4, 4, 4}, offsets)
	loss := s.onlyLoss()
	require.Equal(t, [3]int64{1, 0, 0}, [3]int64{int64(loss.Partition), loss.FirstOffset, loss.LastOffset})
}

func TestSharedReadThatFailsWholeLeavesItsRoomToThoseThatFollow(t *testing.T) {
	s := newStory(t)
	places, offsets := s.interleave(2, 2), make([]int64, 2)
	file, at := s.locate(s.disk, "<0/0>")
	s.disk.Overwrite(file, at, []byte("!"))
	s.readOn(places, offsets, 10)
	require.Equal(t, []int64{2, 0}, offsets)
}

func TestLargeBatchOnTheDiskIsNotStarvedByLiveTraffic(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 2)
	places := partitionsOf(orders.topic, 2)
	s.fill(places[0], 1)
	s.restart()
	s.produce(places[1], acksAll, "live")
	request := fetchRequest(0, places...)
	request.Topics[0].Partitions[0].PartitionMaxBytes = 100
	ask[*kmsg.FetchResponse](s.client, request)
	require.Equal(t, 1, s.counts(ask[*kmsg.FetchResponse](s.client, request))[0])
}

func TestDamagedBatchThatTakesAllMemoryForRepliesIsReported(t *testing.T) {
	s := newStory(t, func(s *story) { s.config.MemoryBytes = 8 * units.MiB })
	s.create(orders.topic, 2)
	places := partitionsOf(orders.topic, 2)
	s.produce(places[0], acksAll, fmt.Sprintf("%-800000s", "victim"))
	s.produce(places[1], acksAll, "neighbour")
	s.restart()
	file, at := s.locate(s.disk, "victim")
	s.disk.Overwrite(file, at, []byte("!"))
	request := fetchRequest(0, places...)
	request.MaxWaitMillis = 1000
	ask[*kmsg.FetchResponse](s.client, request)
	require.Zero(t, s.onlyLoss().Partition)
}
