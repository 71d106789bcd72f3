package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	day = 24 * time.Hour
	// sweepMax is the longest time between two looks at a topic's age.
	sweepMax = 5*time.Minute + time.Second
)

func trimRequest(in place, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: in.topic,
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: in.index, Offset: offset}}}}}
}

func (c *client) trim(in place, offset int64) (start int64) {
	c.story.t.Helper()
	trimmed := ask[*kmsg.DeleteRecordsResponse](c, trimRequest(in, offset)).Topics[0].Partitions[0]
	c.story.expect(nil, trimmed.ErrorCode)
	return trimmed.LowWatermark
}

func TestRecordsExpireByTime(t *testing.T) {
	s := newStory(t)
	s.reserved("retention.ms=20000")
	s.pass(15 * time.Second)
	s.produce(orders, 1, "second")
	require.Equal(t, []string{"first", "second"}, s.readAll(orders))
	s.pass(10 * time.Second)
	require.Equal(t, []string{"second"}, s.readAll(orders))
	s.expect(kerr.OffsetOutOfRange, s.fetch(orders, 0).ErrorCode)

	s.pass(15 * time.Second)
	s.cutPower()
	s.start()
	require.EqualValues(t, 2, s.lookUp(orders, earliest).Offset)
	require.EqualValues(t, 2, s.produce(orders, 1, "third"))
}

func TestOldTimestampDoesNotTakeNewerRecordsWithIt(t *testing.T) {
	s := newStory(t)
	s.reserved("retention.ms=60000")
	s.offer(orders, 1, timed(5)).acked()
	s.pass(30 * time.Second)
	require.Len(t, s.readAll(orders), 2)
}

func TestRecordWithoutATimestampAgesFromItsArrival(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "retention.ms=20000")
	s.offer(orders, 1, timed(-1)).acked()
	s.pass(15 * time.Second)
	require.Len(t, s.readAll(orders), 1)
	s.pass(10 * time.Second)
	require.Empty(t, s.readAll(orders))
}

func TestRetentionBySizeKeepsAtLeastThatMuchAndBoundsTheDisk(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	values := s.fill(orders, 100)
	require.Greater(t, s.disk.UsedBytes(), int64(14*segmentBytes))
	s.alter(orders.topic, "retention.bytes=100000")
	s.pass(3 * time.Second)
	require.Equal(t, values[96:], s.readAll(orders))
	require.Less(t, s.disk.UsedBytes(), int64(10*segmentBytes))
	s.restart()
	require.Equal(t, values[96:], s.readAll(orders))
	require.Empty(t, s.node.Losses())
}

func TestExpiryOfOneTopicSparesItsNeighboursInASegment(t *testing.T) {
	s := newStory(t)
	s.reserved("retention.ms=-1")
	s.create("brief", 1, "retention.ms=1000")
	s.fill(place{"brief", 0}, 30)
	s.pass(5 * time.Second)
	s.fill(place{"brief", 0}, 30)
	s.restart()
	require.Equal(t, []string{"first"}, s.readAll(orders))
}

func TestExpiryLeavesAConsumerInAGapInRange(t *testing.T) {
	s := newStory(t)
	s.loseTwo("retention.ms=20000")
	s.pass(15 * time.Second)
	s.produce(orders, 1, "next")
	s.pass(10 * time.Second)
	s.expect(kerr.OffsetOutOfRange, s.fetch(orders, 0).ErrorCode)
	require.Equal(t, []string{"next"}, s.values(s.fetch(orders, 1)), "it has missed nothing, and a reset would skip this")
}

func TestDeleteRecordsMovesTheStartOnlyForward(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.produce(orders, acksAll, "a", "b", "c")
	require.EqualValues(t, 2, s.trim(orders, 2))
	require.EqualValues(t, 2, s.trim(orders, 1))
	for _, offset := range []int64{4, -2} {
		s.expect(kerr.OffsetOutOfRange, ask[*kmsg.DeleteRecordsResponse](s.client, trimRequest(orders, offset)).Topics[0].Partitions[0].ErrorCode)
	}
	s.cutPower()
	s.start()
	require.Equal(t, []string{"c"}, s.readAll(orders))
	require.EqualValues(t, 3, s.trim(orders, latest))
}

func TestStartBeyondTheSurvivorsIsNotGoneBackOn(t *testing.T) {
	s := newStory(t)
	s.exposeTwo()
	s.trim(orders, 3)
	s.cutPower()
	s.start()
	require.EqualValues(t, 3, s.lookUp(orders, latest).Offset)
	require.Greater(t, s.produce(orders, 1, "next"), int64(3))
	require.Equal(t, []string{"next"}, s.readAll(orders))
}
