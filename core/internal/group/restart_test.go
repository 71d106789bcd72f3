package group

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/sim/world"
)

func TestAStableGroupRidesThroughARestart(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	before := r.describe(billing)
	r.afterEachKindOfRestart(func() {
		r.world.RunFor(sessionTimeout - time.Second)
		require.Equal(t, before, r.describe(billing))
		require.Nil(t, ann.heartbeat())
		require.Nil(t, r.commit(bob.caller(), r.at("orders", 0, 5)).wait())
	})
}

func TestAMemberThatDiedWithTheBrokerIsRemovedAfterTheRestart(t *testing.T) {
	r := newRig(t)
	r.pair()
	r.restart()
	r.world.RunFor(sessionTimeout + time.Second)
	r.afterEachKindOfRestart(func() { r.requireState(Empty, 0) })
	require.Equal(t, Generation(3), r.client("cat").join().wait().Generation)
}

func TestNoMemberLearnsOfAGenerationOrAnAssignmentBeforeItIsSynced(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	r.form(ann)
	r.disk.held = true
	joined, repeated := ann.join(), ann.join()
	r.world.RunFor(2 * rebalanceTimeout)
	require.False(t, joined.arrived || repeated.arrived)
	r.disk.syncOne()
	require.Equal(t, Generation(2), joined.wait().Generation)

	synced := ann.sync(ann)
	r.world.RunFor(2 * rebalanceTimeout)
	require.False(t, synced.arrived)
	r.disk.syncOne()
	require.Nil(t, synced.wait().Err, "a slow disk is not held against a member")
}

func TestARebalanceGoesOnAcrossARestartBetweenJoinAndSync(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	r.restart()
	require.Equal(t, "ann", string(ann.sync(ann, bob).wait().Assignment))

	r.live(rebalanceTimeout, ann, bob)
	requireCode(t, kerr.UnknownMemberID, bob.heartbeat())
	require.Equal(t, Generation(2), ann.join().wait().Generation)
}

func TestASnapshotLeavesOutWhatIsInFlight(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	r.store(ann.caller(), r.at("orders", 0, 1))
	r.commit(ann.caller(), r.at("orders", 0, 2))
	r.commit(outsider("audit"), r.at("orders", 0, 3))
	r.compact()
	r.restart()
	r.requireOffsets(billing, r.at("orders", 0, 1))
	require.Equal(t, Dead, r.describe("audit").State)
}

func TestAPartitionsSnapshotCarriesItsGroupsAndNoOthers(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	r.store(ann.caller(), r.at("orders", 0, 1))
	r.store(outsider("audit"), r.at("orders", 0, 2))

	r.disk.snapshot, r.disk.synced = bundle([][]byte{r.partitions[partitionOf(billing)].snapshot()}), nil
	r.restart()
	require.Nil(t, ann.heartbeat())
	r.requireOffsets(billing, r.at("orders", 0, 1))
	r.requireOffsets("audit")
}

func TestAnyOneRecordCanBeLost(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	r.store(ann.caller(), r.at("orders", 0, 1), r.at("clicks", 0, 1))
	r.forget(billing, r.key("clicks", 0)).wait()
	ann.leave()
	bob.leave()
	require.Nil(t, r.delete(billing).wait())
	r.store(outsider(billing), r.at("orders", 1, 2))

	all := r.disk.synced
	for lost := range len(all) - 1 {
		r.machine.Crash(world.ProcessKill)
		r.disk.synced = slices.Delete(slices.Clone(all), lost, lost+1)
		r.boot()
		require.Contains(t, r.fetch(billing).wait().offsets, r.at("orders", 1, 2))
		r.world.RunFor(sessionTimeout + time.Second)
		r.form(r.client("cat"))
	}
}

func TestAfterTheJournalFailsStableGroupsGoOnReading(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	r.store(ann.caller(), r.at("orders", 0, 1))
	r.disk.broken = true
	for range 2 {
		requireCode(t, kerr.CoordinatorNotAvailable, r.commit(ann.caller(), r.at("orders", 0, 2)).wait())
	}
	requireCode(t, kerr.CoordinatorNotAvailable, r.client("cat").join().wait().Err)
	require.Nil(t, ann.heartbeat())
	r.requireOffsets(billing, r.at("orders", 0, 1))
}

func TestARebalanceThatCannotBeSyncedGetsARetriableError(t *testing.T) {
	r := newRig(t)
	r.disk.broken = true
	requireCode(t, kerr.CoordinatorNotAvailable, r.client("ann").join().wait().Err)

	r.restart()
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	r.disk.broken = true
	synced := bob.sync()
	requireCode(t, kerr.CoordinatorNotAvailable, ann.sync(ann, bob).wait().Err)
	requireCode(t, kerr.CoordinatorNotAvailable, synced.wait().Err)
}

func TestStopAnswersEveryoneAndLeavesNoTimer(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	cat, dan := r.client("cat"), r.client("dan")
	cat.request.Group, dan.request.Group = "audit", "audit"
	r.joinAll(cat, dan)
	joined, synced := ann.join(), dan.sync()
	committed, offsets := r.commit(ann.caller(), r.at("orders", 0, 1)), r.fetch(billing)

	r.Stop()
	for _, err := range []*kerr.Error{joined.value.Err, synced.value.Err, committed.value, offsets.value.err, ann.heartbeat()} {
		requireCode(t, kerr.NotCoordinator, err)
	}
	r.world.RunFor(time.Second)
	events := r.world.Events()
	r.world.RunFor(day)
	require.Equal(t, events, r.world.Events())

	r.compact()
	r.restart()
	r.requireOffsets(billing, r.at("orders", 0, 1))
}

func TestAGroupOfAnotherBrokerIsRefused(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1))
	r.master.state.GroupOwners[partitionOf(billing)] = node + 1

	owner, found := Owner(r.master.state, billing)
	require.True(t, found)
	require.Equal(t, node+1, owner)
	requireCode(t, kerr.NotCoordinator, r.client("ann").join().wait().Err)
	requireCode(t, kerr.NotCoordinator, r.commit(outsider(billing), r.at("orders", 0, 2)).wait())
	require.Equal(t, fetched{err: kerr.NotCoordinator}, r.fetch(billing).wait())
	listed, err := r.List()
	require.Nil(t, err)
	require.Empty(t, listed)
}
