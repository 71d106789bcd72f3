package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

func TestAnOffsetKeepsItsLeaderEpochAndMetadata(t *testing.T) {
	r := newRig(t)
	first := Offset{Key: r.key("orders", 0), Offset: 42, Epoch: 7, Metadata: "checkpoint"}
	second := Offset{Key: r.key("orders", 1), Offset: 1 << 40, Epoch: -1}
	require.Nil(t, r.commit(outsider(billing), second, r.at("orders", 0, 41), first).wait())
	r.afterEachKindOfRestart(func() { r.requireOffsets(billing, first, second) })
}

func TestACommitIsAcknowledgedOnceSyncedAndAFetchWaitsForIt(t *testing.T) {
	r := newRig(t)
	r.disk.held = true
	committed := r.commit(outsider(billing), r.at("orders", 0, 1))
	offsets := r.fetch(billing)
	r.commit(outsider(billing), r.at("orders", 0, 2))
	r.requireOffsets("audit")
	r.world.RunFor(time.Second)
	require.False(t, committed.arrived || offsets.arrived)

	r.disk.syncOne()
	require.Nil(t, committed.wait())
	require.Equal(t, []Offset{r.at("orders", 0, 1)}, offsets.wait().offsets)
}

func TestTheNextOwnerSeesTheLastCommitOfTheOldOne(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	joined := ann.join()
	committed := r.commit(bob.caller(), r.at("orders", 0, 9))
	bob.leave()
	require.Len(t, joined.wait().Members, 1)
	r.requireOffsets(billing, r.at("orders", 0, 9))
	require.Nil(t, committed.wait())
}

func TestOnlyACurrentMemberCommitsToAGroupThatHasMembers(t *testing.T) {
	r := newRig(t)
	offset := r.at("orders", 0, 1)
	requireCode(t, kerr.GroupIDNotFound, r.commit(Caller{Group: billing, Generation: 1}, offset).wait())
	ann := r.client("ann")
	r.form(ann)
	requireCode(t, kerr.UnknownMemberID, r.commit(outsider(billing), offset).wait())

	stale := ann.caller()
	ann.join().wait()
	requireCode(t, kerr.IllegalGeneration, r.commit(stale, offset).wait())
	requireCode(t, kerr.RebalanceInProgress, r.commit(ann.caller(), offset).wait())
	ann.leave()
	requireCode(t, kerr.UnknownMemberID, r.commit(ann.caller(), offset).wait())
	r.requireOffsets(billing)
	require.Nil(t, r.commit(outsider(billing), offset).wait())
}

func TestATopicsOffsetsGoWithItAndNotToItsNamesake(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1), r.at("clicks", 0, 2))
	r.commit(outsider(billing), r.at("orders", 1, 3))
	r.deleteTopic("orders")
	r.createTopic("orders")
	r.afterEachKindOfRestart(func() { r.requireOffsets(billing, r.at("clicks", 0, 2)) })
}

func TestOffsetsOfATopicThatIsMerelyUnknownAreKept(t *testing.T) {
	r := newRig(t)
	offset := Offset{Key: meta.Key{Topic: meta.TopicID{15: 99}}}
	r.store(outsider(billing), offset)
	r.afterEachKindOfRestart(func() { r.requireOffsets(billing, offset) })
}

func TestOffsetsOfASubscribedTopicCannotBeDeleted(t *testing.T) {
	r := newRig(t)
	orders, clicks := r.key("orders", 0), r.key("clicks", 0)
	requireCode(t, kerr.GroupIDNotFound, r.forget(billing, orders).wait().Err)
	ann := r.client("ann")
	r.form(ann)
	r.store(ann.caller(), r.at("orders", 0, 1), r.at("clicks", 0, 2))

	require.Equal(t, Forgotten{Subscribed: map[meta.TopicID]bool{orders.Topic: true}}, r.forget(billing, clicks, orders, clicks).wait())
	r.afterEachKindOfRestart(func() { r.requireOffsets(billing, r.at("orders", 0, 1)) })
	ann.leave()
	require.Empty(t, r.forget(billing, orders).wait().Subscribed)
	r.afterEachKindOfRestart(func() {
		r.requireOffsets(billing)
		r.requireState(Empty, 0)
	})
}

func TestMembersWhoseSubscriptionCannotBeReadMayBeReadingAnything(t *testing.T) {
	r := newRig(t)
	ann, worker := r.client("ann"), r.client("worker")
	ann.request.Protocols[0].Metadata = []byte{0, 0, 0x7f, 0xff, 0xff, 0xff}
	worker.request.Group, worker.request.ProtocolType = "connectors", "connect"
	r.joinAll(ann, worker)
	clicks := r.key("clicks", 0)
	require.True(t, r.forget(billing, clicks).wait().Subscribed[clicks.Topic])
	requireCode(t, kerr.NonEmptyGroup, r.forget("connectors", clicks).wait().Err)
}

func TestOnlyAnEmptyGroupCanBeDeleted(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	r.form(ann)
	r.store(ann.caller(), r.at("orders", 0, 1))
	requireCode(t, kerr.NonEmptyGroup, r.delete(billing).wait())
	ann.leave()
	require.Nil(t, r.delete(billing).wait())
	r.afterEachKindOfRestart(func() {
		requireCode(t, kerr.GroupIDNotFound, r.delete(billing).wait())
		r.requireOffsets(billing)
		require.Zero(t, r.memory.state)
	})
}

func TestAMemberThatJoinsAsItsGroupIsDeletedStartsWithoutOffsets(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1))
	r.delete(billing)
	ann := r.client("ann")
	r.form(ann)
	r.afterEachKindOfRestart(func() {
		require.Nil(t, ann.heartbeat())
		r.requireOffsets(billing)
	})
}

func TestGroupsAreListedAndOnlyAStableOneShowsAssignments(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	r.store(outsider(""), r.at("orders", 0, 1))
	listed, err := r.List()
	require.Nil(t, err)
	require.ElementsMatch(t, []Summary{{billing, "classic", Stable, "consumer"}, {"", "classic", Empty, ""}}, listed)
	require.Equal(t, "range", r.describe(billing).Protocol)

	ann.join()
	require.Empty(t, r.describe(billing).Protocol)
	require.Equal(t, Member{Identity: ann.request.Member, ClientID: "ann", ClientHost: "/10.0.0.1", Topics: []string{"orders"}},
		r.describe(billing).Members[0])
}
