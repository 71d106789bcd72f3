package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// rereader fetches the start of a partition again and again, with a rest after each reply.
type rereader struct {
	bytes int
	rest  time.Duration
}

func (n *node) reread(from place) *rereader {
	w, r := n.story.world, &rereader{rest: 10 * time.Millisecond}
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.PartitionMaxBytes = from.index, units.MiB
	request.Version, request.MinBytes, request.MaxWaitMillis = 12, 1, 500
	request.Topics = []kmsg.FetchRequestTopic{{Topic: from.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	var replies kafkawire.Replies
	var peer *world.Peer
	send := func() { peer.Write(kafkawire.Frame(request, 1)) }
	peer = w.Network().Dial("client", n.Address(), world.PeerHandler{Closed: func(error) {}, Data: func(data []byte) {
		replies.Add(data)
		if frame := replies.Next(); frame != nil {
			response := &kmsg.FetchResponse{Version: request.Version}
			require.NoError(n.story.t, kafkawire.Decode(frame, 1, response))
			r.bytes += len(response.Topics[0].Partitions[0].RecordBatches)
			w.After(r.rest, send)
		}
	}})
	send()
	return r
}

func TestAGroupsRateHoldsAcrossBrokersAndGoesWhereItIsNeeded(t *testing.T) {
	const rate, span = 100 * units.KiB, 20 * time.Second
	s, master, b := newBrokers(t, 3)
	b[0].create("orders", 3)
	s.do(func(done func(error)) {
		master.SetRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(rate))}, nil, done)
	})
	b[0].coordinator("billing").postCommit("billing", 0).committed()
	var readers []*rereader
	for index := range int32(3) {
		at := place{"orders", index}
		master.owner(at).produce(at, strings.Repeat("x", 4000))
		readers = append(readers, master.owner(at).reread(at))
	}
	requireShares := func(want ...float64) {
		t.Helper()
		s.pass(10 * time.Second)
		for _, r := range readers {
			r.bytes = 0
		}
		s.pass(span)
		total := 0.0
		for i, r := range readers {
			share := float64(r.bytes) / span.Seconds() / rate
			require.InDelta(t, want[i], share, 0.05, "partition %d", i)
			total += share
		}
		require.InDelta(t, 0.955, total, 0.055)
	}
	requireShares(0.33, 0.33, 0.33)
	readers[0].rest = time.Second
	requireShares(0.04, 0.48, 0.48)
	readers[0].rest = time.Hour
	master.owner(place{"orders", 1}).kill()
	requireShares(0, 0, 1)
}

func TestABarFollowsAPartitionAndItsGroupToOtherBrokers(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	master.owner(orders).produce(orders, "secret")
	b[0].coordinator("billing").postCommit("billing", 0).committed()
	s.do(func(done func(error)) { master.Bar(cluster.Bar{Group: "billing"}, done) })
	s.pass(moment)
	for range 2 {
		old := master.owner(orders)
		require.Equal(t, kerr.TopicAuthorizationFailed.Code, old.fetch(orders, 0).ErrorCode)
		require.NoError(t, master.set(old, "draining"))
		heir := master.awaitOwnerOtherThan(old, orders)
		s.soon(func() bool { return old.sees(old).GroupPartitions == 0 })
		require.Equal(t, kerr.TopicAuthorizationFailed.Code, heir.fetch(orders, 0).ErrorCode)
		require.NoError(t, master.set(old, "online"))
	}
	s.do(func(done func(error)) { master.Unbar(cluster.Bar{Group: "billing"}, done) })
	s.pass(moment)
	require.Equal(t, []string{"secret"}, master.owner(orders).readAll(orders))
}

func TestWithoutAMasterAStrangerToAListedTopicWaitsAndIsNotRefused(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	owner := master.owner(orders)
	owner.produce(orders, strings.Repeat("x", 100))
	s.do(func(done func(error)) {
		master.ChangeGate("orders", cluster.GateChange{Groups: &[]string{"billing"}}, done)
	})
	s.pass(moment)
	master.isolate()
	s.pass(time.Second)
	r := owner.reread(orders)
	s.pass(time.Minute)
	require.Zero(t, r.bytes)
	require.Contains(t, owner.Readers()[0].Held.Reason, "waiting to be found")
}
