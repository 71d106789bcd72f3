package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

func TestWhenOneOfFiftyJoinsOrLeavesOnlyWhatMustMovePauses(t *testing.T) {
	r := newRig(t)
	all := crowd(r, 50, 500)
	// change gives how many partitions the others stopped reading, and how many of them noticed anything.
	change := func(others []*reader, members ...*reader) (paused, disturbed int) {
		var epochs []Generation
		for _, m := range others {
			m.lost, epochs = nil, append(epochs, m.request.Generation)
		}
		r.settle(members...)
		r.requireState(Stable, len(members))
		for i, m := range others {
			if paused += len(m.lost); m.request.Generation != epochs[i] {
				disturbed++
			}
		}
		return paused, disturbed
	}
	change(nil, all[:49]...)

	paused, disturbed := change(all[:49], all...)
	require.Equal(t, slices.Repeat([]int{10}, 50), counts(all...))
	require.Equal(t, []int{10, 10}, []int{paused, disturbed})

	all[0].leave(leaveEpoch)
	paused, disturbed = change(all[1:], all[1:]...)
	require.Equal(t, []int{0, 10}, []int{paused, disturbed})
}

// revoking has ann asked to give two of the four partitions to bob.
func revoking(r *rig) (ann, bob *reader) {
	ann, bob = r.reader("ann", "orders"), r.reader("bob", "orders")
	r.settle(ann)
	r.settle(bob)
	require.Nil(r.t, ann.beat())
	require.Len(r.t, ann.told, 2)
	return ann, bob
}

func TestAPartitionWaitsForItsLastOwnerThroughRestarts(t *testing.T) {
	r := newRig(t)
	ann, bob := revoking(r)
	r.afterEachKindOfRestart(func() {
		r.pass(10*time.Second, ann, bob)
		require.Equal(t, []int{4, 0}, counts(ann, bob))
		r.requireState(Reconciling, 2)
	})
	r.settle(ann, bob)
	require.Equal(t, []int{2, 2}, counts(ann, bob))
}

func TestAReportFromBeforeTheRequestToRevokeFreesNothing(t *testing.T) {
	r := newRig(t)
	ann, bob := r.reader("ann", "orders"), r.reader("bob", "orders")
	join := ann.full()
	r.settle(ann)
	early := ann.full()
	early.Owned = []meta.Key{}
	r.settle(bob)
	for _, late := range []Beat{early, early, join} {
		ann.send(late).wait()
		r.settle(bob)
		require.Empty(t, bob.owned)
	}
	requireCode(t, kerr.FencedMemberEpoch, ann.beat())
	r.settle(ann, bob)
	require.Equal(t, []int{2, 2}, counts(ann, bob))
}

func TestAMemberThatIsLateToRevokeKeepsItsPartitionsUntilItIsTold(t *testing.T) {
	r := newRig(t)
	ann, bob := revoking(r)
	r.pass(rebalanceTimeout-5*time.Second, ann, bob)
	r.pass(10*time.Second, bob)
	require.Equal(t, []int{4, 0}, counts(ann, bob))
	requireCode(t, kerr.FencedMemberEpoch, ann.beat())
	r.settle(ann, bob)
	require.Equal(t, []int{2, 2}, counts(ann, bob))
}

func TestASilentMemberKeepsItsPartitionsForOneSession(t *testing.T) {
	r := newRig(t)
	ann, bob := r.readerPair()
	r.pass(DefaultSession-time.Second, bob)
	require.Len(t, bob.owned, 2)
	r.pass(10*time.Second, bob)
	require.Len(t, bob.owned, 4)
	requireCode(t, kerr.UnknownMemberID, ann.beat())
}

func TestNothingIsAssignedBeforeItIsSynced(t *testing.T) {
	r := newRig(t)
	ann, bob := r.readerPair()
	ann.leave(leaveEpoch)
	r.world.RunFor(time.Second)
	r.disk.held = true
	waiting := bob.send(bob.full())
	r.world.RunFor(2 * holdMax)
	require.Equal(t, BeatReply{MemberID: "bob", Epoch: bob.request.Generation, Interval: promptInterval}, waiting.value)
	joining := ann.send(ann.full())
	r.world.RunFor(2 * holdMax)
	requireCode(t, kerr.CoordinatorLoadInProgress, joining.value.Err)
	r.disk.release()
	require.Nil(t, bob.beat())
	require.Len(t, bob.owned, 4)
}

func TestAStaticMemberReturnsToItsPartitionsAndDisturbsNobody(t *testing.T) {
	r := newRig(t)
	ann, bob, next := r.reader("ann", "orders"), r.reader("bob", "orders"), r.reader("ann-2", "orders")
	ann.request.Member.Instance, next.request.Member.Instance = "a", "a"
	r.settle(ann, bob)
	had, epoch := ann.owned, bob.request.Generation
	requireCode(t, kerr.UnreleasedInstanceID, next.beat())
	ann.leave(awayEpoch)
	r.afterEachKindOfRestart(func() { r.settle(bob) })
	require.Nil(t, next.beat())
	require.Equal(t, had, next.owned)
	r.settle(next, bob)
	require.Equal(t, epoch, bob.request.Generation)

	next.leave(awayEpoch)
	outcomes, _ := r.Leave(billing, []Identity{{Instance: "a"}})
	require.Nil(t, outcomes[0])
	r.settle(bob)
	require.Len(t, bob.owned, 4)
}

func TestAMemberThatReturnsWithAnotherSubscriptionIsNotGivenItsOldTopic(t *testing.T) {
	for name, vanish := range map[string]func(*reader){
		"a static member that has stopped": func(m *reader) { m.leave(awayEpoch) },
		"one whose leave was lost":         (*reader).abandon,
	} {
		r := newRig(t)
		ann := r.reader("ann", "orders")
		ann.request.Member.Instance = "a"
		r.settle(ann)
		vanish(ann)
		ann.request.Topics, ann.lost = []string{"clicks"}, nil
		require.Nil(t, ann.beat())
		require.Nil(t, ann.beat())
		require.Empty(t, ann.owned, name)
		r.settle(ann)
		require.Equal(t, []meta.Key{r.key("clicks", 0), r.key("clicks", 1), r.key("clicks", 2), r.key("clicks", 3)}, ann.owned, name)
		require.Empty(t, ann.lost, name)
	}
}

func TestAPatternFollowsTopicsAndRights(t *testing.T) {
	r := newRig(t)
	ann, bob := r.reader("ann"), r.reader("bob")
	ann.request.Pattern, bob.request.Pattern = new("order|orders|orders-.*"), new("orders-.*|lick")
	r.UseRights(func(who Reader, topic string) bool { return who.Principal == "User:ann" || topic != "orders-secret" })
	r.settle(ann, bob)
	require.Equal(t, []int{4, 0}, counts(ann, bob), "a pattern matches whole names")
	r.createTopic("orders-secret")
	r.settle(ann, bob)
	require.Equal(t, []int{8, 0}, counts(ann, bob))
	r.createTopic("orders-eu")
	r.settle(ann, bob)
	require.Equal(t, []int{8, 4}, counts(ann, bob))
	require.Empty(t, ann.lost)
	r.deleteTopic("orders-secret")
	r.command(meta.Command{AddPartitions: &meta.AddPartitions{Topic: r.key("orders", 0).Topic, Total: 5}})
	r.settle(ann, bob)
	require.Equal(t, []int{5, 4}, counts(ann, bob))
}

func TestTheGateTakesOneTopicFromAMemberThatAlreadyReads(t *testing.T) {
	r := newRig(t)
	seen, ann := r.watch(), r.reader("ann", "clicks", "orders")
	r.settle(ann)
	require.Equal(t, []Reader{ann.request.From}, *seen)
	r.bar("orders")
	r.settle(ann)
	require.Equal(t, []meta.Key{r.key("clicks", 0), r.key("clicks", 1), r.key("clicks", 2), r.key("clicks", 3)}, ann.owned)
	requireCode(t, kerr.TopicAuthorizationFailed, r.reader("bob", "orders").beat())
}

func TestACommitNeedsAnEpochInWhichThePartitionWasTheMembers(t *testing.T) {
	r := newRig(t)
	ann, bob := revoking(r)
	older := ann.request.Caller
	r.settle(ann)
	kept, given := Offset{Key: ann.owned[0]}, Offset{Key: ann.lost[0]}
	r.store(older, kept)
	requireCode(t, kerr.StaleMemberEpoch, r.commit(older, given).wait())
	requireCode(t, kerr.UnknownMemberID, r.commit(outsider(billing), kept).wait())
	require.Nil(t, r.CheckFetcher(bob.request.Caller))
	bob.request.Generation += 100
	requireCode(t, kerr.StaleMemberEpoch, r.CheckFetcher(bob.request.Caller))
}

func TestOnlyAnEmptyGroupChangesProtocolAndItKeepsItsOffsets(t *testing.T) {
	r := newRig(t)
	old, ann := r.client("old"), r.reader("ann", "orders")
	r.form(old)
	r.store(old.caller(), r.at("orders", 0, 7))
	requireCode(t, kerr.GroupIDNotFound, ann.beat())
	old.leave()
	r.settle(ann)
	r.afterEachKindOfRestart(func() {
		require.Equal(t, Summary{billing, ConsumerType, Stable, consumerProtocol}, r.describe(billing).Summary)
		requireCode(t, kerr.InconsistentGroupProtocol, r.client("old").join().wait().Err)
		requireCode(t, kerr.NonEmptyGroup, r.delete(billing).wait())
		require.Len(t, r.forget(billing, r.key("orders", 0)).wait().Subscribed, 1)
	})
	epoch := ann.request.Generation
	ann.leave(leaveEpoch)
	require.Greater(t, r.client("old").join().wait().Generation, epoch)
	r.afterEachKindOfRestart(func() { r.requireOffsets(billing, r.at("orders", 0, 7)) })
}

func TestAGroupThatIsDeletedOrUnusedGivesAllItsMemoryBack(t *testing.T) {
	for _, end := range []func(*rig){
		func(r *rig) { require.Nil(t, r.delete(billing).wait()) },
		func(r *rig) { r.world.RunFor(8 * day) },
	} {
		r := newRig(t)
		ann, bob := r.readerPair()
		r.store(ann.request.Caller, Offset{Key: ann.owned[0]})
		ann.leave(leaveEpoch)
		bob.leave(leaveEpoch)
		end(r)
		r.world.RunFor(time.Second)
		r.afterEachKindOfRestart(func() {
			r.requireState(Dead, 0)
			require.Zero(t, r.memory.state+r.memory.queued)
		})
	}
}

func TestMembersAndAssignmentsStayWithinTheMemory(t *testing.T) {
	r := newRigWithMemory(t, 32<<10)
	r.command(meta.Command{CreateTopic: &meta.CreateTopic{Name: "wide", Partitions: 500}})
	ann := r.reader("ann", "wide")
	r.settle(ann)
	require.Empty(t, ann.owned)
	ann.request.Topics = []string{"orders"}
	r.settle(ann)
	require.Len(t, ann.owned, 4)
	requireCode(t, kerr.CoordinatorNotAvailable, r.reader("bob", strings.Repeat("x", 20_000)).beat())
}

func TestABadHeartbeatIsRefusedWithItsReason(t *testing.T) {
	r := newRig(t)
	for reason, bad := range map[string]struct {
		spoil func(*Beat)
		err   *kerr.Error
	}{
		"choose uniform or range": {func(b *Beat) { b.Assignor = new("sticky") }, kerr.UnsupportedAssignor},
		"missing closing )":       {func(b *Beat) { b.Pattern = new("(a") }, kerr.InvalidRegularExpression},
		"repetitions":             {func(b *Beat) { b.Pattern = new(strings.Repeat("a{1000}", 9)) }, kerr.InvalidRegularExpression},
		"too long to parse":       {func(b *Beat) { b.Pattern = new("(?i)" + strings.Repeat("[B-\U0001E942]", 400)) }, kerr.InvalidRegularExpression},
		"longer than 4096":        {func(b *Beat) { b.Pattern = new(strings.Repeat("a", 4097)) }, kerr.InvalidRegularExpression},
		"and a subscription":      {func(b *Beat) { b.Topics = nil }, kerr.InvalidRequest},
		"not a member epoch":      {func(b *Beat) { b.Generation = -3 }, kerr.InvalidRequest},
		"no such member":          {func(b *Beat) { b.Generation = 5 }, kerr.UnknownMemberID},
	} {
		ann := r.reader("ann", "orders")
		bad.spoil(&ann.request)
		beaten := ann.send(ann.request).wait()
		requireCode(t, bad.err, beaten.Err)
		require.Contains(t, beaten.Reason, reason)
		require.Empty(t, r.groups())
	}
}

func crowd(r *rig, members, partitions int) (all []*reader) {
	r.command(meta.Command{CreateTopic: &meta.CreateTopic{Name: "wide", Partitions: partitions}})
	for i := range members {
		all = append(all, r.reader(fmt.Sprint("member", i), "wide"))
	}
	return all
}

// beatTogether has the readers' heartbeats in flight at once.
func (r *rig) beatTogether(readers []*reader) {
	for _, m := range readers {
		r.Beat(m.full(), func(beaten BeatReply) {
			m.hear(beaten)
			m.release()
		})
	}
	r.world.RunFor(holdMax)
}

func TestAThousandMembersThatJoinAtOnceCostAFewRecords(t *testing.T) {
	r := newRig(t)
	all := crowd(r, 1000, 3000)
	r.beatTogether(all)
	r.beatTogether(all)
	require.Equal(t, slices.Repeat([]int{3}, len(all)), counts(all...))
	require.Less(t, len(r.disk.synced), 10)
	require.Greater(t, len(r.disk.synced[len(r.disk.synced)-1]), rereadBytesMax)
	r.afterEachKindOfRestart(func() { r.requireState(Stable, len(all)) })
}

// BenchmarkRoster is the longest that the largest group holds the loop: to encode it after a change.
func BenchmarkRoster(b *testing.B) {
	r := newRigWithMemory(b, 256<<20)
	all := crowd(r, membersMax, meta.PartitionsMax-8)
	for range 3 {
		r.beatTogether(all)
	}
	r.requireState(Stable, len(all))
	k := r.groups()[0].consumer
	for b.Loop() {
		b.SetBytes(int64(len(record{kind: kindConsumers, consumers: consumerRoster{members: k.list}}.encode())))
	}
}
