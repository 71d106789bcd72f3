package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
)

const pollWait = 10 * time.Second

func longPoll(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis = int32(pollWait.Milliseconds())
	return request
}

func partitionsOf(topic string, count int32) (places []place) {
	for index := range count {
		places = append(places, place{topic, index})
	}
	return places
}

// counts gives the number of records of each partition that a reply lists.
func (s *story) counts(response *kmsg.FetchResponse) map[int32]int {
	s.t.Helper()
	s.expect(nil, response.ErrorCode)
	counts := map[int32]int{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			counts[p.Partition] = len(s.records(p))
		}
	}
	return counts
}

// session numbers the fetches of one fetch session.
type session struct {
	client    *client
	id, epoch int32
}

func (n *session) send(request *kmsg.FetchRequest) *exchange {
	request.SessionID, request.SessionEpoch = n.id, n.epoch
	n.epoch++
	return n.client.send(request)
}

func (n *session) fetch(request *kmsg.FetchRequest) *kmsg.FetchResponse {
	response := await[*kmsg.FetchResponse](n.send(request))
	n.id = response.SessionID
	return response
}

func TestIdleFetchWaitsOutItsTimeAndListsItsPartition(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	began := s.world.Now()
	idle := s.send(longPoll(fetchRequest(0, orders))).fetched()
	require.InDelta(t, pollWait, s.world.Now()-began, float64(moment))
	require.Equal(t, []byte{}, idle.RecordBatches, "librdkafka cannot parse null")
}

func TestLongPollEndsOnceMinBytesHaveArrived(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 2)
	request := longPoll(fetchRequest(0, partitionsOf(orders.topic, 2)...))
	request.MinBytes = 50_000
	poll := s.connect().send(request)
	s.produce(orders, 1, bulk(0))
	require.True(t, poll.waits())
	s.produce(place{orders.topic, 1}, 1, bulk(1))
	require.False(t, poll.waits())
	require.Equal(t, map[int32]int{0: 1, 1: 1}, s.counts(await[*kmsg.FetchResponse](poll)))
}

func TestLongPollGivesWhatItHasWhenItsTimeIsUp(t *testing.T) {
	s := newStory(t)
	s.reserved()
	request := longPoll(fetchRequest(0, orders))
	request.MinBytes = 1000
	poll := s.send(request)
	require.True(t, poll.waits())
	require.Equal(t, []string{"first"}, s.values(poll.fetched()))
}

func TestFetchErrorsDoNotWait(t *testing.T) {
	s := newStory(t)
	s.reserved()
	for want, request := range map[*kerr.Error]*kmsg.FetchRequest{
		kerr.OffsetOutOfRange:        fetchRequest(2, orders),
		kerr.UnknownTopicOrPartition: fetchRequest(0, place{orders.topic, -1}),
		kerr.UnknownTopicID:          at(13, fetchRequest(0, orders)),
	} {
		poll := s.send(longPoll(request))
		require.False(t, poll.waits())
		s.expect(want, poll.fetched().ErrorCode)
		require.EqualValues(t, -1, poll.fetched().HighWatermark)
	}
}

func TestStopAnswersOrEndsAWaitingFetch(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	require.True(t, s.send(longPoll(fetchRequest(0, orders))).waits())
	began := s.world.Now()
	s.stop()
	require.Less(t, s.world.Now()-began, time.Second)
}

func TestFetchFromMidBatchGivesTheWholeBatch(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.produce(orders, 1, "a", "b", "c")
	require.Equal(t, []string{"a", "b", "c"}, s.values(s.fetch(orders, 3)))
	s.restart()
	require.Equal(t, []string{"a", "b", "c"}, s.values(s.fetch(orders, 3)))
}

func TestOnlyOneBatchMayExceedTheLimits(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 4)
	places := partitionsOf(orders.topic, 4)
	for _, to := range places[1:] {
		s.fill(to, 3)
	}
	total := func(replyBytes, partitionBytes int32) (records int) {
		request := fetchRequest(0, places...)
		request.MaxBytes = replyBytes
		for _, topic := range request.Topics {
			topic.Partitions[0].PartitionMaxBytes = partitionBytes
		}
		for _, count := range s.counts(ask[*kmsg.FetchResponse](s.client, request)) {
			records += count
		}
		return records
	}
	for range 2 { // from the cache, and then from the disk
		require.Equal(t, 1, total(10, units.MiB))
		require.Equal(t, 1, total(units.MiB, 10))
		require.Equal(t, 1, total(-1, -1))
		require.Equal(t, 4, total(130_000, units.MiB))
		require.Equal(t, 6, total(units.MiB, 70_000))
		s.restart()
	}
}

func TestBrokerCapsAReplyWhateverIsAsked(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.fill(orders, 30)
	fetched := s.fetch(orders, 0)
	require.NotEmpty(t, s.records(fetched))
	require.Less(t, int64(len(fetched.RecordBatches)), s.config.MemoryBytes/32)
}

func TestSessionListsOnlyWhatHasChanged(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 3)
	places, reader := partitionsOf(orders.topic, 3), &session{client: s.connect()}
	require.Len(t, s.counts(reader.fetch(fetchRequest(0, places...))), 3)
	require.Empty(t, s.counts(reader.fetch(fetchRequest(0))))

	poll := reader.send(longPoll(fetchRequest(0)))
	require.True(t, poll.waits())
	s.produce(places[1], 1, "news")
	require.Equal(t, map[int32]int{1: 1}, s.counts(await[*kmsg.FetchResponse](poll)))
	require.Equal(t, map[int32]int{1: 1}, s.counts(reader.fetch(fetchRequest(0))), "it has not moved on")
	require.Empty(t, s.counts(reader.fetch(fetchRequest(1, places[1]))))

	s.produce(places[0], 1, "wanted")
	s.produce(places[2], 1, "forgotten")
	forget := fetchRequest(0)
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: orders.topic, Partitions: []int32{2}}}
	require.Equal(t, map[int32]int{0: 1}, s.counts(reader.fetch(forget)))
}

func TestSessionRefusesAWrongIDOrEpoch(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	reader := &session{client: s.client}
	reader.fetch(fetchRequest(0, orders))
	s.expect(kerr.InvalidFetchSessionEpoch, (&session{s.client, reader.id, 5}).fetch(fetchRequest(0)).ErrorCode)
	s.expect(kerr.FetchSessionIDNotFound, (&session{s.client, reader.id + 1, 1}).fetch(fetchRequest(0)).ErrorCode)
	require.Zero(t, (&session{s.client, reader.id, -1}).fetch(fetchRequest(0)).SessionID)
	s.expect(kerr.FetchSessionIDNotFound, reader.fetch(fetchRequest(0)).ErrorCode)
}

func TestSessionServesEachPartitionInTurn(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 3)
	places := partitionsOf(orders.topic, 3)
	for _, to := range places {
		s.fill(to, 10)
	}
	s.restart()
	reader, request, next := &session{client: s.client}, fetchRequest(0, places...), make([]int64, 3)
	for range 9 {
		request.MaxBytes = 1
		for index, count := range s.counts(reader.fetch(request)) {
			if count > 0 {
				next[index]++
				request = fetchRequest(next[index], places[index])
			}
		}
	}
	require.Equal(t, []int64{3, 3, 3}, next)
}

func TestSessionsBeyondTheirMemoryBecomePlainFetches(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1000)
	open := func(c *client) *kmsg.FetchResponse {
		return (&session{client: c}).fetch(fetchRequest(0, partitionsOf(orders.topic, 1000)...))
	}
	first := s.connect()
	require.NotZero(t, open(first).SessionID)
	plain := open(s.client)
	require.Zero(t, plain.SessionID)
	require.Len(t, s.counts(plain), 1000)

	first.peer.Close()
	s.pass(moment)
	require.NotZero(t, open(s.client).SessionID)
}

func TestInterleavedPartitionsAreReadBackFromManySegments(t *testing.T) {
	s := newStory(t, func(s *story) { s.config.MemoryBytes = 2 * units.MiB })
	s.create(orders.topic, 3)
	places, sent := partitionsOf(orders.topic, 3), make([][]string, 3)
	for n := range 300 {
		index, value := n*n%7%3, fmt.Sprintf("%-*d", n*37%9000, n)
		s.produce(places[index], 1, value)
		sent[index] = append(sent[index], value)
	}
	check := func() {
		reads := s.disk.Stats().Reads
		for index, from := range places {
			require.Equal(t, sent[index], s.readAll(from))
		}
		require.Greater(t, s.disk.Stats().Reads, reads)
		require.Less(t, s.node.Status().MemoryBytes, s.config.MemoryBytes)
	}
	check()
	s.stop()
	s.disk.RemoveFile("data-0000000002.idx")
	s.start()
	check()
	require.Empty(t, s.node.Losses())
}

func TestConsumerThatKeepsUpCostsNoDiskRead(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	reads := s.disk.Stats().Reads
	for n := range 20 {
		require.Equal(t, []string{bulk(n)}, s.values(s.fetch(orders, s.produce(orders, 1, bulk(n)))))
	}
	require.Equal(t, reads, s.disk.Stats().Reads)
}
