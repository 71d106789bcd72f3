package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/measure"
)

func (n *node) activity(of core.NodeID) measure.Activity {
	return outcomeOf(n.story, func(done func(measure.Activity, error)) { n.Activity(of, time.Minute, done) })
}

func (n *node) reading() measure.Reading { return outcomeOf(n.story, n.Reading) }

func TestActivityAddsUpEveryBroker(t *testing.T) {
	s, master, brokers := newBrokers(t, 2)
	brokers[0].create(orders.topic, 2)
	other := place{orders.topic, 1}
	require.NotEqual(t, master.owner(orders), master.owner(other))
	for range 3 {
		master.owner(orders).produceUnsynced(orders, "value")
		master.owner(other).produce(other, "value")
		s.pass(time.Second)
	}
	master.owner(other).readAll(other)
	s.pass(2 * measure.Step)

	totals := func(a measure.Activity) (in, out float64, exposed int64) {
		for _, p := range a.Points {
			in, out, exposed = in+p.RecordsIn*a.StepSeconds, out+p.RecordsOut*a.StepSeconds, max(exposed, p.ExposedRecords)
			require.Equal(t, p.RecordsIn > 0, p.ProduceP99 > 0)
		}
		return in, out, exposed
	}
	in, out, exposed := totals(master.activity(0))
	require.Equal(t, []float64{6, 3}, []float64{in, out})
	require.Positive(t, exposed, "exposure that came and went between two samples shows")
	in, _, exposed = totals(master.activity(master.owner(other).id()))
	require.Equal(t, 3.0, in)
	require.Zero(t, exposed)

	brokers[0].kill()
	require.Equal(t, []core.NodeID{brokers[0].id()}, master.activity(0).SilentBrokers)
}

func TestAReadingCountsRequestsErrorsAndLag(t *testing.T) {
	s := newStory(t, 1)
	n := s.nodes[0]
	n.create(orders.topic, 1)
	for range 5 {
		n.produce(orders, "value")
	}
	require.Error(t, n.offer(place{orders.topic, 7}, "no such partition"))
	ask[*kmsg.CreateTopicsResponse](n, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: orders.topic, NumPartitions: 1, ReplicationFactor: 1}}})
	n.readAll(orders)
	n.fetch(orders, 5)
	n.offsetOf("readers")
	n.postCommit("readers", 2).committed()

	r := n.reading()
	kind := func(name string) measure.Kind {
		return r.Requests.Kinds[slices.IndexFunc(r.Requests.Kinds, func(k measure.Kind) bool { return k.Name == name })]
	}
	require.Equal(t, measure.Kind{Name: "Produce", Count: 6, Errors: []measure.Error{{Code: kerr.UnknownTopicOrPartition.Code, Count: 1}}}, kind("Produce"))
	require.Equal(t, []measure.Error{{Code: kerr.TopicAlreadyExists.Code, Count: 1}}, kind("CreateTopics").Errors)
	require.EqualValues(t, 5, r.Requests.In.Records)
	require.Equal(t, []measure.Topic{{Name: orders.topic, In: r.Requests.In, Out: r.Requests.In}}, r.Requests.Topics)
	require.Equal(t, []int64{2, 1}, []int64{kind("Fetch").Count, r.Requests.Fetch.Count()}, "a fetch that waited and found nothing has no latency")
	require.Equal(t, []measure.GroupLag{{Group: "readers", Topic: orders.topic, Records: 3}}, r.Lags)
	require.Positive(t, r.Directories[0].Stores[0].Syncs.Count())
}

func TestTopicsAreCountedByNameOnlyUpToABound(t *testing.T) {
	s := newStory(t, 1)
	n := s.nodes[0]
	for i := range measure.TopicsMax + 1 {
		n.create(fmt.Sprint("t", i), 1)
		n.produce(place{fmt.Sprint("t", i), 0}, "value")
	}
	requests := n.reading().Requests
	require.Len(t, requests.Topics, measure.TopicsMax)
	require.EqualValues(t, measure.TopicsMax+1, requests.In.Records)

	ask[*kmsg.DeleteTopicsResponse](n, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t0"}})
	require.Len(t, n.reading().Requests.Topics, measure.TopicsMax-1)
	n.produce(place{fmt.Sprint("t", measure.TopicsMax), 0}, "value")
	require.Len(t, n.reading().Requests.Topics, measure.TopicsMax)
}

func TestALagOnAnotherBrokersPartitionFollowsTheTier(t *testing.T) {
	s, master, brokers := newBrokers(t, 2)
	brokers[0].create(orders.topic, 1)
	owner, group := master.owner(orders), "readers"
	for owner.coordinator(group) == owner {
		group += "+"
	}
	coordinator := owner.coordinator(group)
	for range 5 {
		owner.produce(orders, "value")
	}
	coordinator.offsetOf(group)
	coordinator.postCommit(group, 2).committed()
	s.do(master.FlushTier)
	s.pass(time.Second) // Other nodes hear of an upload with their next heartbeat.
	require.Equal(t, []measure.GroupLag{{Group: group, Topic: orders.topic, Records: 3}}, coordinator.reading().Lags)
	require.Empty(t, owner.reading().Lags)
	require.Nil(t, master.reading().Requests)
}
