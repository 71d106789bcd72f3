package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// store begins to ingest a batch through a node, and gives a way to wait for its outcome.
func (n *node) store(to place, batch kafkawire.Batch) (outcome func() admin.Batch) {
	sent := &admin.Batch{Partition: to.index, Bytes: batch.Encode()}
	who, _ := n.Identify("", "agent")
	ended := n.story.begin(func(done func(error)) {
		n.As(who, func(t *env.Task, s *admin.Session) {
			target, err := s.Target(t, to.topic)
			if err == nil {
				s.Append(t, target, -1, []*admin.Batch{sent})
			}
			done(err)
		})
	})
	return func() admin.Batch {
		require.NoError(n.story.t, ended())
		return *sent
	}
}

func line(text string) kafkawire.Batch {
	return kafkawire.Batch{Records: []kafkawire.Record{{Millis: -1, Value: []byte(text)}}}
}

func TestIngestionStoresEachBatchOnceWhileItsPartitionMoves(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	old := master.owner(orders)
	master.SetState(old.id(), "draining", func(error) {})
	var outcomes []func() admin.Batch
	for i := range 200 {
		outcomes = append(outcomes, master.store(orders, line(fmt.Sprint(i))))
		s.pass(5 * time.Millisecond)
	}
	want := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		stored := outcome()
		require.NoError(t, stored.Err)
		want[stored.Base] = fmt.Sprint(i)
	}
	require.NotEqual(t, old, master.owner(orders))
	require.Equal(t, want, master.owner(orders).readAll(orders))
}

func TestABurstOfRequestsWaitsForRoomOnANewPath(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	s.pass(2 * time.Minute)
	other := b[0]
	if master.owner(orders) == other {
		other = b[1]
	}
	var outcomes []func() admin.Batch
	for range 100 {
		outcomes = append(outcomes, other.store(orders, line("burst")))
	}
	for _, outcome := range outcomes {
		require.NoError(t, outcome().Err)
	}
}

func TestABatchWhoseAnswerIsLostIsUncertainAndNotSentAgain(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	require.NoError(t, master.store(orders, line("answered"))().Err)
	s.world.Network().Partition(b[0].machine.Name(), master.machine.Name())
	require.ErrorIs(t, master.store(orders, line("unanswered"))().Err, admin.ErrNoAnswer)
	master.awaitState(b[0], "offline")
	require.ErrorIs(t, master.store(orders, line("unsent"))().Err, admin.ErrNotBegun)
	require.Equal(t, []string{"answered", "unanswered"}, b[0].readAll(orders))
}

func TestABatchThatIsWrittenWhenItsPartitionIsTakenAwayIsUncertain(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	b[0].disk.SetRate(world.Stall, 1)
	outcome := master.store(orders, line("waits for its sync"))
	s.pass(moment)
	must(master, func(s *admin.Session, t *env.Task, name string) (string, error) { return name, s.Delete(t, name) }, "orders")
	require.ErrorIs(t, outcome().Err, admin.ErrNoAnswer)
}

func TestTenThousandPartitionsTakeAFewMessagesToDescribe(t *testing.T) {
	s := newWorld(t, 1)
	master, brokers := s.addNode(cluster.MasterRole), s.addNodes(2, cluster.BrokerRole)
	for _, n := range s.nodes {
		n.config.MemoryBytes, n.config.SegmentBytes, n.config.JournalBytes = 512*units.MiB, 4*units.MiB, 4*units.MiB
	}
	s.startAll(s.nodes)
	brokers[0].create("orders", 10_000)
	s.pass(time.Second)
	master.owner(orders).produce(orders, "unread")
	before := brokers[1].heard.messages
	master.rewind("billing", "orders")
	group := must(master, (*admin.Session).Group, "billing")
	require.Len(t, group.Partitions, 10_000)
	require.Equal(t, []int64{1, 0}, []int64{group.Lag.Records, int64(group.Lag.Unknown)})
	require.Equal(t, 10_000, must(master, (*admin.Session).Topic, "orders").Measured)
	require.Less(t, brokers[1].heard.messages-before, 50)
}

func TestAnyNodeSpeaksForEveryBrokersTierAndDirectories(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 2)
	for index := range int32(2) {
		master.owner(place{"orders", index}).produce(place{"orders", index}, "same")
	}
	tier := func(of core.NodeID) (status core.TierStatus) {
		s.do(func(done func(error)) {
			master.TierStatusOf(of, func(found core.TierStatus, err error) { status = found; done(err) })
		})
		return status
	}
	require.Positive(t, tier(b[0].id()).Topics[0].LocalBytes)
	require.Equal(t, 2*tier(b[0].id()).Topics[0].LocalBytes, tier(0).Topics[0].LocalBytes)
	require.ErrorIs(t, s.begin(func(done func(error)) {
		master.OrderDirectory(b[0].id(), admin.DirectoryOrder{Name: "nowhere", Action: admin.Release}, func(_ []admin.Directory, err error) { done(err) })
	})(), core.ErrUnknownDirectory)

	b[1].kill()
	require.Contains(t, tier(0).Problem, "broker 3 is left out")
	s.do(func(done func(error)) {
		master.AllDirectories(func(directories []admin.Directory, silent []core.NodeID) {
			require.Equal(t, b[0].id(), directories[0].Broker)
			require.Equal(t, []core.NodeID{b[1].id()}, silent)
			done(nil)
		})
	})
}
