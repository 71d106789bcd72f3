package cluster_test

import (
	"fmt"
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

func TestABrokerGoesThroughEveryState(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	n := master.owner(orders)
	n.produce(orders, "online")

	require.NoError(t, n.set(n, "read-only"))
	require.Error(t, n.offer(orders, "refused"))
	require.Equal(t, []string{"online"}, n.readAll(orders))
	require.NoError(t, n.set(n, "write-only"))
	n.produce(orders, "write-only")
	require.NotZero(t, n.fetch(orders, 0).ErrorCode)

	n.kill()
	master.awaitState(n, "offline")
	started := n.launch()
	s.until(func() bool { return master.sees(n).State == "joining" })
	require.NoError(t, started())
	master.awaitState(n, "write-only")

	require.NoError(t, master.set(n, "draining"))
	heir := master.awaitOwnerOtherThan(n, orders)
	require.Equal(t, "draining", master.sees(n).State)
	n.stop()
	risks, err := master.fail(cluster.Failure{Node: n.id()}, false)
	require.NoError(t, err)
	require.Empty(t, risks)
	require.Equal(t, "lost", master.sees(n).State)
	require.NoError(t, master.remove(n, false))
	require.Equal(t, "removed", master.sees(n).State)
	require.Equal(t, []string{"online", "write-only"}, heir.readAll(orders))

	require.ErrorIs(t, master.set(n, "online"), cluster.ErrUnknownNode)
	require.ErrorIs(t, master.remove(n, true), cluster.ErrUnknownNode)
	require.ErrorContains(t, n.refusedStart(), "has been removed")
	n.replaceDisk()
	n.start()
	master.awaitState(n, "online")
}

func TestTransitionsThatMakeNoSenseAreRefused(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	stranger := s.addNode(cluster.BrokerRole)
	require.ErrorIs(t, master.set(b[0], "lost"), cluster.ErrInvalid)
	require.ErrorIs(t, master.set(stranger, "online"), cluster.ErrUnknownNode)
	require.ErrorContains(t, master.set(master, "read-only"), "not a broker")
	require.ErrorContains(t, master.set(b[0], "draining"), "no other broker")
	require.ErrorContains(t, master.remove(b[0], true), "is running")
	for failure, reason := range map[cluster.Failure]string{{Node: 2}: "is running", {Node: 9}: "no such node",
		{Node: 2, Directory: b[0].disk.Name()}: "works", {Node: 2, Directory: "/elsewhere"}: "has none"} {
		_, err := master.fail(failure, false)
		require.ErrorContains(t, err, reason)
	}
	require.Equal(t, "online", master.sees(b[0]).State)
}

func TestSettingsChangeLiveForAllBrokersOrOne(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	capOf := func(n *node) int64 { s.pass(moment); return n.Status().Directories[0].Stores[0].Cap.Bytes }
	given := capOf(b[0])
	require.NoError(t, master.tune(0, "max-exposed", "bytes=2MiB"))
	require.NoError(t, master.tune(b[1].id(), "max-exposed", "bytes=3MiB"))
	require.Equal(t, []int64{2 * units.MiB, 3 * units.MiB}, []int64{capOf(b[0]), capOf(b[1])})
	require.NoError(t, master.tune(0, "max-exposed", ""))
	b[1].stop()
	b[1].start()
	require.Equal(t, []int64{given, 3 * units.MiB}, []int64{capOf(b[0]), capOf(b[1])})

	b[0].create("orders", 1)
	require.NoError(t, master.tune(0, "tier-interval", "1h"))
	s.pass(2 * time.Second)
	master.owner(orders).produce(orders, "waits")
	s.pass(5 * time.Second)
	require.Zero(t, master.TierEndOf(orders.topic, 0))
	require.NoError(t, master.tune(0, "tier-interval", "100ms"))
	s.pass(2 * time.Second)
	require.EqualValues(t, 1, master.TierEndOf(orders.topic, 0))

	for name, value := range map[string]string{"flush": "never", "max-exposed": "much", "tier-interval": "1ns", "fence-share": "NaN", "colour": "red"} {
		require.ErrorIs(t, master.tune(0, name, value), cluster.ErrInvalid, name)
	}
	require.ErrorIs(t, master.tune(b[0].id(), "fence-share", "1"), cluster.ErrInvalid)
	require.ErrorIs(t, master.tune(9, "flush", "stripe"), cluster.ErrUnknownNode)
}

func TestNewPartitionsAvoidABusyBroker(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 2)
	busy := master.owner(orders)
	require.NoError(t, master.tune(0, "tier-interval", "1h"))
	for range 80 {
		busy.produce(orders, strings.Repeat("x", 100*units.KiB))
	}
	s.soon(func() bool { return master.sees(busy).Directories[0].BytesPerSecond > 0 })
	b[0].create("more", 4)
	require.Equal(t, 1, master.sees(busy).Partitions)
}

func TestARebalanceFillsANewBroker(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 6)
	for index := range int32(6) {
		b[0].produce(place{"orders", index}, fmt.Sprint(index))
	}
	added := s.addNode(cluster.BrokerRole)
	added.start()
	rebalance := func(dryRun bool) (moves []cluster.Move) {
		s.do(func(done func(error)) {
			added.Rebalance(dryRun, func(planned []cluster.Move, err error) { moves = planned; done(err) })
		})
		s.pass(2 * time.Second)
		return moves
	}
	require.Len(t, rebalance(true), 3)
	require.Zero(t, master.sees(added).Partitions)
	for _, move := range rebalance(false) {
		require.Equal(t, []string{fmt.Sprint(move.Partition)}, added.readAll(place{move.Topic, move.Partition}))
	}
	require.Equal(t, 3, master.sees(added).Partitions)
	require.Empty(t, rebalance(false))
}

func TestAProducersRetryAfterAMoveIsNoDuplicate(t *testing.T) {
	_, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	old := master.owner(orders)
	id := ask[*kmsg.InitProducerIDResponse](old, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}).ProducerID
	send := func(n *node, sequence int32) {
		offset, err := n.post(orders, &kafkawire.Producer{ID: id, Sequence: sequence}, fmt.Sprint(sequence)).receipt()
		require.NoError(t, err)
		require.EqualValues(t, sequence, offset)
	}
	send(old, 0)
	send(old, 1)
	require.NoError(t, master.set(old, "draining"))
	heir := master.awaitOwnerOtherThan(old, orders)
	require.ErrorIs(t, old.offer(orders, "late"), kerr.NotLeaderForPartition)
	old.kill()
	send(heir, 1)
	send(heir, 2)
	require.Equal(t, []string{"0", "1", "2"}, heir.readAll(orders))
	require.Empty(t, master.Losses())
}

func TestADrainWaitsForTheTierAndCanBeCancelled(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	n := master.owner(orders)
	s.bucket.SetRate(world.FailedRequest, 1)
	n.produce(orders, "before")
	require.NoError(t, master.set(n, "draining"))
	s.pass(3 * time.Second)
	require.Equal(t, 1, master.Overview().Moving)
	n.produce(orders, "during")

	require.NoError(t, master.set(n, "online"))
	s.bucket.Calm()
	s.pass(20 * time.Second)
	n.produce(orders, "after")
	require.Equal(t, []string{"before", "during", "after"}, n.readAll(orders))
	require.Equal(t, 32, master.sees(n).GroupPartitions)
}

func TestANodeThatDoesNotBelongIsRefusedWithTheReason(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	n := s.addNode(cluster.BrokerRole)
	n.config.Node = b[0].id()
	require.ErrorContains(t, n.refusedStart(), "node id 2 is in use")
	n.config.Node = 3
	require.ErrorContains(t, n.refusedStart(), "belongs to node 2")
	n.bucket = nil
	require.ErrorContains(t, n.refusedStart(), "needs a tier that every node reaches")

	n.replaceDisk()
	among, other := n.config, s.world.AddBucket("other", world.BucketConfig{})
	n.config.Roles, n.config.Masters, n.config.ClusterListen, n.bucket = cluster.MasterRole|cluster.BrokerRole, nil, "", other
	n.start()
	n.stop()
	n.config = among
	require.ErrorContains(t, n.refusedStart(), "belongs to cluster")
	n.bucket = s.bucket
	require.ErrorContains(t, n.refusedStart(), "cluster")
	n.replaceDisk()
	n.bucket = other
	require.ErrorContains(t, n.refusedStart(), "belongs to cluster")

	b[0].produce(orders, "undisturbed")
	require.Len(t, master.Overview().Nodes, 2)
}

func TestTheLastCopyIsGivenUpOnlyOnRequest(t *testing.T) {
	_, master, b := newBrokers(t, 3)
	b[0].create("orders", 3)
	b[0].stop()
	b[0].config.Roles = cluster.HistoryRole
	require.ErrorContains(t, b[0].refusedStart(), "keep its role broker")
	require.ErrorIs(t, master.remove(b[0], false), cluster.ErrLastCopy)
	b[1].kill()
	b[1].replaceDisk()
	require.ErrorContains(t, b[1].refusedStart(), "--rejoin")
	require.Empty(t, master.Losses())

	b[1].config.Rejoin = true
	b[1].start()
	require.NoError(t, master.remove(b[0], true))
	require.Len(t, master.lost("failover"), 2)
	require.Zero(t, master.Overview().Unserved)
}

func TestSettingsThatCannotFormAClusterAreRefused(t *testing.T) {
	for _, text := range []string{"a:1", "0@a:1", "1@a", "1@0.0.0.0:1", "1@a:0", "1@a:1,1@b:1", "1@a:1,2@a:1", "1@http://a:1"} {
		require.Error(t, new(cluster.Masters).Set(text), text)
	}
	var masters cluster.Masters
	require.NoError(t, masters.Set("1@a:1, 2@[::1]:2"))
	require.Equal(t, "1@a:1,2@[::1]:2", masters.String())
	for reason, spoil := range map[string]func(*cluster.Config){
		"needs a role":        func(c *cluster.Config) { c.Roles = 0 },
		"needs --masters":     func(c *cluster.Config) { c.Roles = cluster.BrokerRole },
		"lacks the role":      func(c *cluster.Config) { c.Roles, c.Masters = cluster.BrokerRole, masters },
		"--cluster-listen":    func(c *cluster.Config) { c.Node, c.Masters = 3, masters },
		"--cluster-advertise": func(c *cluster.Config) { c.ClusterListen = "0.0.0.0:1" },
	} {
		config := cluster.DefaultConfig()
		spoil(&config)
		require.ErrorContains(t, config.Check(), reason)
	}
}
