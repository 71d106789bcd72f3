package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/sim/world"
)

func TestThreeMastersFormAClusterAndOutliveTheActiveOne(t *testing.T) {
	s := newStory(t, 3)
	s.world.RunFor(2 * time.Second)
	for _, node := range s.nodes[2].Overview().Nodes {
		require.True(t, node.Voter)
		require.Equal(t, "online", node.State)
		require.InDelta(t, 21, node.GroupPartitions, 1)
	}

	s.nodes[0].kill()
	killed := s.world.Now()
	s.do(func(done func(error)) { s.nodes[1].Tune(0, map[string]string{"flush": "stripe"}, done) })
	require.Less(t, s.world.Now()-killed, 3*time.Second)

	s.until(func() bool { return s.nodes[1].Overview().Nodes[0].State == "offline" })
	s.nodes[0].start()
	require.Equal(t, "stripe", s.nodes[0].Overview().Settings["flush"])
	s.do(func(done func(error)) { s.nodes[2].TransferMaster(1, done) })
	s.nodes[0].stop()
	require.Zero(t, s.nodes[1].Overview().Nodes[0].GroupPartitions)
}

func (n *node) voters() (ids []core.NodeID) {
	for _, status := range n.Overview().Nodes {
		if status.Voter {
			ids = append(ids, status.ID)
		}
	}
	return ids
}

func (n *node) awaitVoters(ids ...core.NodeID) {
	n.story.t.Helper()
	n.story.soon(func() bool { return slices.Equal(ids, n.voters()) })
}

// newMasters starts that many nodes that are only masters. The first is the active one.
func newMasters(t *testing.T, count int) (*story, []*node) {
	s := newWorld(t, count)
	s.startAll(s.addNodes(count, cluster.MasterRole))
	require.Same(t, s.nodes[0], s.nodes[0].active())
	return s, s.nodes
}

func TestFiveMastersOutliveTwoButNotThree(t *testing.T) {
	s, m := newMasters(t, 5)
	m[0].kill()
	m[1].kill()
	require.NoError(t, m[4].tune(0, "fence-share", "0.1"))
	m[2].kill()
	require.ErrorIs(t, m[4].tune(0, "flush", "stripe"), cluster.ErrUnavailable)

	m[0].start()
	s.soon(func() bool { return m[0].Overview().Settings["fence-share"] == "0.1" })
}

func TestAnAcknowledgedChangeSurvivesPowerLossOnAllMasters(t *testing.T) {
	s, m := newMasters(t, 3)
	require.NoError(t, m[1].tune(0, "fence-share", "0.1"))
	for _, n := range m {
		n.machine.CutPower(world.LoseUnsynced)
	}
	s.startAll(m[1:])
	require.Equal(t, "0.1", m[2].Overview().Settings["fence-share"])
}

func TestAMasterThatIsCutOffCommitsNothingAndThenCatchesUp(t *testing.T) {
	s, m := newMasters(t, 3)
	m[0].isolate()
	require.ErrorIs(t, m[0].tune(0, "fence-share", "0.1"), cluster.ErrUnavailable)
	require.NoError(t, m[1].tune(0, "flush", "stripe"))
	require.Equal(t, map[string]string{"flush": "stripe"}, m[1].Overview().Settings)

	active := m[1].active()
	s.heal()
	s.pass(3 * time.Second)
	require.Same(t, active, m[0].active(), "its return causes no election")
	require.JSONEq(t, m[1].Metadata(), m[0].Metadata())
}

// hits gives a way to tell how often a path has been taken since the call.
func hits(t *testing.T, name string) func() uint64 {
	at := slices.IndexFunc(cover.All(), func(m *cover.Mark) bool { return m.Name() == name })
	require.GreaterOrEqual(t, at, 0, name)
	mark := cover.All()[at]
	before := mark.Hits()
	return func() uint64 { return mark.Hits() - before }
}

func TestALaggingMasterIsSentASnapshotAndCanLeadFromIt(t *testing.T) {
	s, m := newMasters(t, 3)
	sent := hits(t, "master: sends another its whole state")
	m[2].kill()
	for step := range 100 {
		require.NoError(t, m[0].tune(0, "fence-share", fmt.Sprintf("0.%04000d", step)))
	}
	require.NoError(t, m[0].tune(0, "fence-share", "0.5"))
	m[2].start()
	require.NotZero(t, sent())

	m[2].machine.CutPower(world.LoseUnsynced)
	m[2].start()
	s.do(func(done func(error)) { m[1].TransferMaster(3, done) })
	m[0].kill()
	m[0].start()
	require.Equal(t, "0.5", m[0].Overview().Settings["fence-share"])
}

func TestALaggingBrokerIsSentTheWholeState(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	adopted := hits(t, "agent: takes a whole state in place of changes")
	b[0].create("orders", 1)
	late := master.owner(orders)
	late.produce(orders, "before")
	late.isolate()
	s.pass(10 * time.Second)
	for step := range 90 {
		require.NoError(t, master.tune(0, "fence-share", fmt.Sprintf("0.%050000d", step)))
	}
	s.heal()
	s.soon(func() bool { return late.Metadata() == master.Metadata() })
	require.NotZero(t, adopted())
	late.produce(orders, "after")
	require.Equal(t, []string{"before", "after"}, late.readAll(orders))
}

func TestAMasterIsAddedAndTheActiveOneRemoved(t *testing.T) {
	s, m := newMasters(t, 3)
	added := s.addNode(cluster.MasterRole)
	added.start()
	added.awaitVoters(1, 2, 3, 4)
	s.do(func(done func(error)) { added.RemoveMaster(1, done) })
	require.Equal(t, []core.NodeID{2, 3, 4}, added.voters())
	require.ErrorIs(t, s.begin(func(done func(error)) { added.RemoveMaster(1, done) })(), cluster.ErrNotNow)

	m[0].kill()
	m[1].kill()
	require.NoError(t, added.tune(0, "flush", "stripe"))
}

func TestAMasterKeepsAVoteThatTheMajorityNeeds(t *testing.T) {
	s, m := newMasters(t, 3)
	m[2].kill()
	s.pass(time.Second)
	require.ErrorContains(t, s.begin(func(done func(error)) { m[0].RemoveMaster(2, done) })(), "keeps its vote")
	require.NoError(t, m[0].tune(0, "flush", "stripe"))
	m[2].start()
	m[0].awaitVoters(1, 3)
}

func TestTheOnlyMasterCannotBeRemoved(t *testing.T) {
	s, m := newMasters(t, 1)
	require.ErrorContains(t, s.begin(func(done func(error)) { m[0].RemoveMaster(1, done) })(), "only master")
}

func TestTheFirstMasterOnABlankDiskRejoinsAndFoundsNothing(t *testing.T) {
	_, m := newMasters(t, 3)
	name := m[0].Overview().Cluster
	m[0].kill()
	m[0].replaceDisk()
	m[0].start()
	require.Equal(t, name, m[0].Overview().Cluster)
	m[1].kill()
	require.NoError(t, m[0].tune(0, "flush", "stripe"), "it has a vote again")
}

func TestABlankMasterNeverVotesOnWhatItForgot(t *testing.T) {
	s, m := newMasters(t, 3)
	m[2].kill()
	require.NoError(t, m[0].tune(0, "flush", "stripe"))
	m[0].kill()
	m[1].kill()
	m[0].replaceDisk()
	blank, behind := m[0].launch(), m[2].launch()
	s.log.Reset()
	s.pass(20 * time.Second)
	require.NotContains(t, s.log.String(), "now the active one")

	m[1].start()
	require.NoError(t, blank())
	require.NoError(t, behind())
	require.Equal(t, "stripe", m[0].Overview().Settings["flush"])
}

func TestTheLeadIsTransferredOnlyToARunningMaster(t *testing.T) {
	s, m := newMasters(t, 3)
	transfer := func(to core.NodeID) error { return s.begin(func(done func(error)) { m[1].TransferMaster(to, done) })() }
	require.NoError(t, transfer(3))
	require.Same(t, m[2], m[1].active())
	require.NoError(t, transfer(3))
	require.ErrorIs(t, transfer(9), cluster.ErrNotNow)
	m[0].kill()
	s.pass(time.Second)
	require.ErrorIs(t, transfer(1), cluster.ErrNotNow)
	require.NoError(t, transfer(0))
	require.Same(t, m[1], m[1].active())
}

func TestASingleNodeGrowsIntoAClusterWithItsData(t *testing.T) {
	s := newWorld(t, 3)
	first := s.addNode(cluster.MasterRole | cluster.BrokerRole)
	among := first.config
	first.config.Masters, first.config.ClusterListen = nil, ""
	alone := first.config
	first.start()
	first.create("orders", 1)
	first.produce(orders, "early")
	first.postCommit("billing", 1).committed()
	first.stop()

	first.config = among
	first.start()
	others := s.addNodes(2, cluster.MasterRole|cluster.BrokerRole)
	s.startAll(others)
	require.NoError(t, first.set(first, "draining"))
	owner := first.awaitOwnerOtherThan(first, orders)
	first.stop()
	require.Equal(t, []string{"early"}, owner.readAll(orders))
	require.EqualValues(t, 1, owner.coordinator("billing").offsetOf("billing"))

	first.config = alone
	require.ErrorContains(t, first.refusedStart(), "part of a cluster")
}

func TestAMasterStartedWithNoneOfItsClustersFlagsIsToldToGiveThem(t *testing.T) {
	n := newStory(t, 3).nodes[2]
	n.stop()
	n.config.Masters, n.config.ClusterListen, n.bucket = nil, "", nil
	require.ErrorContains(t, n.refusedStart(), "part of a cluster")
}

func TestNoMasterStartsOnAnotherBucket(t *testing.T) {
	s := newStory(t, 3)
	s.nodes[0].awaitVoters(1, 2, 3)
	empty := s.world.AddBucket("empty", world.BucketConfig{})
	for _, n := range s.nodes { // The first has a snapshot in which it is still alone.
		n.stop()
		n.bucket = empty
		require.ErrorContains(t, n.refusedStart(), "give every node the same --tier")
		require.Empty(t, empty.Objects(""))
		n.bucket = s.bucket
		n.start()
	}
}

func TestWithAllMastersDownGroupsAndWaitingTopicsGoOn(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	eager := place{"eager", 0}
	b[0].create("orders", 1)
	b[0].create("eager", 1, "failover=auto")
	coordinator := b[0].coordinator("billing")
	coordinator.postCommit("billing", 1).committed()
	master.kill()
	s.pass(2 * time.Second)
	b[0].owner(eager).produce(eager, "leased")

	s.pass(time.Minute)
	b[0].owner(orders).produce(orders, "goes on")
	coordinator.postCommit("billing", 2).committed()
	require.True(t, kerr.IsRetriable(b[0].owner(eager).offer(eager, "refused")))
	require.ErrorIs(t, b[0].tune(0, "flush", "stripe"), cluster.ErrUnavailable)

	master.start()
	s.pass(10 * time.Second)
	b[0].owner(eager).produce(eager, "again")
	require.Equal(t, []string{"leased", "again"}, b[0].owner(eager).readAll(eager))
	require.Empty(t, master.Losses())
}

func TestAMasterThatSleptThroughAnElectionGrantsNoLease(t *testing.T) {
	s := newStory(t, 3)
	old, other := s.nodes[0], s.nodes[1]
	old.create("orders", 3, "failover=auto")
	held := place{"orders", 0}
	for old.owner(held) != old {
		held.index++
	}
	old.process.Pause()
	s.pass(200 * time.Millisecond)
	old.isolate()
	other.awaitOwnerOtherThan(old, held).produce(held, "new owner")

	old.process.Resume()
	for range 20 {
		s.pass(100 * time.Millisecond)
		require.Error(t, old.offer(held, "old owner"))
	}
}

func TestARollingRestartLosesNothing(t *testing.T) {
	s := newStory(t, 3)
	s.nodes[0].create("orders", 1, "failover=auto")
	var want []string
	for step, n := range s.nodes {
		want = append(want, fmt.Sprint(step))
		n.owner(orders).produce(orders, want[step])
		n.coordinator("billing").offsetOf("billing")
		n.coordinator("billing").postCommit("billing", int64(step)).committed()
		n.stop()
		s.pass(6 * time.Second)
		n.start()
		s.pass(time.Second)
	}
	last := s.nodes[2]
	require.Equal(t, want, last.owner(orders).readAll(orders))
	require.EqualValues(t, 2, last.coordinator("billing").offsetOf("billing"))
	require.Empty(t, last.Losses())
}

func TestAWholeClusterIsRestoredFromItsBucket(t *testing.T) {
	s := newStory(t, 3)
	first := s.nodes[0]
	first.create("orders", 3)
	for index := range int32(3) {
		first.owner(place{"orders", index}).produce(place{"orders", index}, fmt.Sprint(index))
	}
	first.coordinator("billing").postCommit("billing", 1).committed()
	s.do(first.FlushTier)
	for _, n := range s.nodes {
		n.kill()
		n.replaceDisk()
	}

	first.restore()
	s.startAll(s.nodes)
	first.awaitVoters(1, 2, 3)
	for index := range int32(3) {
		at := place{"orders", index}
		require.Greater(t, first.owner(at).produce(at, "later"), int64(1))
		require.Equal(t, []string{fmt.Sprint(index), "later"}, first.owner(at).readAll(at))
	}
	require.EqualValues(t, 1, first.coordinator("billing").offsetOf("billing"))
	require.Len(t, first.lost("restore"), 3)
}

func TestNoLeaseIsGrantedWhileAFindingOfSilenceWaitsForTheDisk(t *testing.T) {
	s, master, old := newOwner(t, "failover=auto")
	old.isolate()
	master.disk.HoldSyncs("*")
	s.pass(6 * time.Second)
	s.heal()
	s.pass(2 * time.Second)
	old.isolate()
	master.disk.ReleaseSyncs()
	s.until(func() bool { return master.owner(orders) != old })
	require.Error(t, old.offer(orders, "too late"))
}
