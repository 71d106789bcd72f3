package cluster_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/sim/world"
)

// newOwner has three brokers. One of them owns orders, with "saved" in the tier and "tail" only on its disk.
func newOwner(t *testing.T, settings ...string) (s *story, master, owner *node) {
	s, master, b := newBrokers(t, 3)
	b[0].create("orders", 1, settings...)
	owner = master.owner(orders)
	owner.produce(orders, "saved")
	s.do(owner.FlushTier)
	require.NoError(t, master.tune(0, "tier-interval", "1h"))
	s.pass(2 * time.Second)
	owner.produce(orders, "tail")
	return s, master, owner
}

// stranded gives the values in all the node's files of stranded records.
func (n *node) stranded() (values []string) {
	for _, file := range n.disk.Files() {
		if strings.HasSuffix(file.Name, core.StrandedSuffix) {
			require.NoError(n.story.t, core.ReadStranded(bytes.NewReader(n.disk.ReadFile(file.Name)), func(_ string, r core.Record) error {
				values = append(values, string(r.Value))
				return nil
			}))
		}
	}
	return values
}

func TestLevelTierLosesNothingWithItsDisk(t *testing.T) {
	s, master, old := newOwner(t, "durability=tier")
	old.machine.CutPower(world.LoseUnsynced)
	killed := s.world.Now()
	heir := master.awaitOwnerOtherThan(old, orders)
	heir.produce(orders, "later")
	require.Less(t, s.world.Now()-killed, 10*time.Second)
	require.Equal(t, []string{"saved", "tail", "later"}, heir.readAll(orders))
}

func TestTwoFailoversInARowReuseNoOffset(t *testing.T) {
	_, master, first := newOwner(t, "failover=auto")
	first.kill()
	second := master.awaitOwnerOtherThan(first, orders)
	lost := second.produce(orders, "lost too")
	second.kill()
	third := master.awaitOwnerOtherThan(second, orders)
	kept := third.produce(orders, "kept")
	require.Less(t, int64(1), lost)
	require.Less(t, lost, kept)
	require.Equal(t, []string{"saved", "kept"}, third.readAll(orders))
	ledger := master.lost("failover")
	require.Len(t, ledger, 2)
	require.Equal(t, []int64{1, lost - 1, lost, kept - 1}, []int64{ledger[0].FirstOffset, ledger[0].LastOffset, ledger[1].FirstOffset, ledger[1].LastOffset})
}

func TestAnOwnerThatIsCutOffStopsBeforeAnotherBegins(t *testing.T) {
	for settings, wait := range map[string]time.Duration{"failover=auto": 0, "failover.after=20s": 20 * time.Second} {
		s, master, old := newOwner(t, settings)
		old.isolate()
		s.pass(wait + 3*time.Second)
		old.produce(orders, "leased")
		s.until(func() bool { return master.owner(orders) != old })
		require.True(t, kerr.IsRetriable(old.offer(orders, "too late")))

		s.heal()
		s.soon(func() bool { return len(old.stranded()) > 0 })
		require.Equal(t, []string{"tail", "leased"}, old.stranded())
		require.Equal(t, []string{"saved"}, master.owner(orders).readAll(orders))
	}
}

func TestByDefaultAPartitionWaitsForItsBroker(t *testing.T) {
	s, master, owner := newOwner(t)
	owner.kill()
	s.pass(time.Minute)
	require.Equal(t, 1, master.Overview().Unserved)
	owner.start()
	require.Equal(t, []string{"saved", "tail"}, owner.readAll(orders))
	require.Empty(t, master.lost("failover"))
}

func TestFailSaysWhenNothingCanTakeThePartitions(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 2)
	require.NoError(t, master.set(b[1], "read-only"))
	b[0].kill()
	risks, err := master.fail(cluster.Failure{Node: b[0].id()}, false)
	require.NoError(t, err)
	require.Len(t, risks, 1)
	require.True(t, risks[0].NoRoom)
	s.pass(moment)
	require.Equal(t, 1, master.Overview().Unserved)

	require.NoError(t, master.set(b[1], "online"))
	s.soon(func() bool { return master.Overview().Unserved == 0 })
}

func TestFailSaysWhatWillBeLostAndTheDiskKeepsThat(t *testing.T) {
	s, master, old := newOwner(t)
	old.kill()
	risks, err := master.fail(cluster.Failure{Node: old.id()}, true)
	require.NoError(t, err)
	require.Len(t, risks, 1)
	require.EqualValues(t, 1, risks[0].FirstOffset)
	require.False(t, risks[0].NoRoom)
	require.Same(t, old, master.owner(orders))
	_, err = master.fail(cluster.Failure{Node: old.id()}, false)
	require.NoError(t, err)
	heir := master.awaitOwnerOtherThan(old, orders)
	heir.produce(orders, "elsewhere")
	require.ErrorIs(t, master.remove(old, false), cluster.ErrLastCopy)

	old.start()
	require.NoError(t, master.set(heir, "draining"))
	require.Same(t, old, master.awaitOwnerOtherThan(heir, orders))
	s.soon(func() bool { return old.offer(orders, "back") == nil })
	old.kill()
	old.start()
	require.Equal(t, []string{"saved", "elsewhere", "back"}, old.readAll(orders))
	require.Equal(t, []string{"tail"}, old.stranded())
}

func TestRecordsStrandedTwiceOnOneDiskAreAllKept(t *testing.T) {
	s, master, old := newOwner(t, "failover=auto")
	strand := func() {
		old.kill()
		master.awaitOwnerOtherThan(old, orders)
		old.start()
		s.pass(time.Second)
	}
	strand()
	heir := master.owner(orders)
	heir.kill()
	require.Same(t, old, master.awaitOwnerOtherThan(heir, orders))
	old.produce(orders, "second tail")
	strand()
	require.Equal(t, []string{"tail", "second tail"}, old.stranded())
}

func TestOneDirectoryIsFailedAndTheOtherGoesOn(t *testing.T) {
	s := newWorld(t, 1)
	master, n := s.addNode(cluster.MasterRole), s.addNode(cluster.BrokerRole)
	n.spare = n.machine.AddDisk("spare", world.DiskConfig{})
	s.startAll(s.nodes)
	n.create("orders", 2)
	second := place{"orders", 1}
	n.produce(orders, "first")
	n.produce(second, "second")
	s.do(n.FlushTier)
	n.stop()
	n.spare = nil
	n.start()

	risks, err := master.fail(cluster.Failure{Node: n.id(), Directory: "spare"}, false)
	require.NoError(t, err)
	require.Len(t, risks, 1)
	s.pass(moment)
	require.EqualValues(t, 1, n.produce(orders, "next"))
	n.produce(second, "next")
	require.Equal(t, []string{"second", "next"}, n.readAll(second))
}

func TestFailingDisksAreFencedOnlyWithinTheShare(t *testing.T) {
	s, master, b := newBrokers(t, 3)
	b[0].create("orders", 3, "failover=auto")
	for index := range int32(3) {
		if at := (place{"orders", index}); master.owner(at) != b[2] {
			master.owner(at).disk.Inject(world.FailedSync, world.Target{File: "data-*"})
			require.Error(t, master.owner(at).offer(at, "fails"))
		}
	}
	states := func() []string {
		s.pass(3 * time.Second)
		return []string{master.sees(b[0]).Directories[0].State, master.sees(b[1]).Directories[0].State}
	}
	require.ElementsMatch(t, []string{"fenced", "failing"}, states())
	require.Equal(t, 2, master.sees(b[2]).Partitions)
	require.NoError(t, master.tune(0, "fence-share", "1"))
	require.Equal(t, []string{"fenced", "fenced"}, states())
	require.Equal(t, 3, master.sees(b[2]).Partitions)

	s.do(func(done func(error)) { b[0].Release(b[0].disk.Name(), done) })
	require.Equal(t, []string{"sound", "fenced"}, states())
}
