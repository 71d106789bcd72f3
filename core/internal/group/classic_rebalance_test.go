package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestMembersThatStartTogetherRebalanceOnce(t *testing.T) {
	r := newRig(t)
	var replies []*reply[Joined]
	for range 5 {
		replies = append(replies, r.client("worker").join())
		r.world.RunFor(gatherDelay * 3 / 4)
	}
	for _, p := range replies {
		require.Equal(t, Generation(1), p.wait().Generation)
	}
	require.Len(t, replies[0].value.Members, 5)
	require.Empty(t, replies[1].value.Members, "only the leader is told of the others")
}

func TestEndlessArrivalsCannotPutOffTheFirstGeneration(t *testing.T) {
	r := newRig(t)
	first := r.client("first")
	first.request.RebalanceTimeout = time.Second
	joined := first.join()
	for range 22 {
		r.world.RunFor(gatherDelay / 2)
		r.client("worker").join()
	}
	require.Equal(t, Generation(1), joined.value.Generation)
}

func TestEachMemberGetsTheLeadersBytesForIt(t *testing.T) {
	r := newRig(t)
	ann, bob, cat := r.client("ann"), r.client("bob"), r.client("cat")
	r.joinAll(ann, bob, cat)
	early := bob.syncWith(map[string][]byte{bob.id(): []byte("a follower has no say")})

	assignments := map[string][]byte{ann.id(): []byte("0,1"), bob.id(): []byte("2,3"), "stranger": []byte("4")}
	leaders := ann.syncWith(assignments)
	clear(assignments[bob.id()]) // the connection reuses its buffer

	require.Equal(t, Synced{ProtocolType: "consumer", Protocol: "range", Assignment: []byte("0,1")}, leaders.wait())
	require.Equal(t, "2,3", string(early.wait().Assignment))
	require.Equal(t, Synced{ProtocolType: "consumer", Protocol: "range"}, cat.sync().wait())
}

func TestJoinKeepsNothingOfTheRequest(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	joined := ann.join()
	clear(ann.request.Protocols[0].Metadata)
	require.Equal(t, subscribing("orders"), joined.wait().Members[0].Metadata)
}

func TestANewMemberMakesTheOthersJoinAgain(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	cat := r.client("cat").join()
	requireCode(t, kerr.RebalanceInProgress, ann.heartbeat())
	requireCode(t, kerr.RebalanceInProgress, bob.sync().wait().Err)
	stale := ann.caller()

	r.joinAll(bob, ann)
	require.Equal(t, Generation(2), cat.wait().Generation)
	require.Equal(t, ann.id(), cat.value.Leader, "the leader stays")
	requireCode(t, kerr.IllegalGeneration, r.Heartbeat(stale))
	require.Nil(t, ann.heartbeat(), "cooperative members send heartbeats while the leader assigns")
}

func TestOnlyNewsOrTheLeaderStartARebalance(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	require.Equal(t, Generation(1), bob.join().wait().Generation)
	r.requireState(Stable, 2)

	// This is the second round of a cooperative rebalance: bob has given up a partition.
	bob.request.Protocols[0].Metadata = subscribing("orders", "clicks")
	answers := r.joinAll(bob, ann)
	require.Equal(t, Generation(2), answers[0].Generation)
	require.Equal(t, subscribing("orders", "clicks"), answers[1].Members[1].Metadata)
	require.Equal(t, answers[1], ann.join().wait(), "a leader that missed its answer gets it again")

	ann.sync(ann, bob).wait()
	ann.join()
	r.requireState(PreparingRebalance, 2)
}

func TestMembersVoteAmongTheProtocolsThatAllKnow(t *testing.T) {
	r := newRig(t)
	ann, bob, cat := r.client("ann"), r.client("bob"), r.client("cat")
	ann.request.Protocols = offering("range", "sticky", "range")
	bob.request.Protocols = offering("cooperative", "sticky", "range")
	cat.request.Protocols = offering("cooperative", "sticky", "range")
	require.Equal(t, "sticky", r.joinAll(ann, bob, cat)[0].Protocol)

	odd := r.client("odd")
	odd.request.Protocols = offering("cooperative")
	requireCode(t, kerr.InconsistentGroupProtocol, odd.join().wait().Err)
	odd.request.Protocols, odd.request.ProtocolType = offering("sticky"), "connect"
	requireCode(t, kerr.InconsistentGroupProtocol, odd.join().wait().Err)

	other := "range"
	synced := ask(r, func(done func(Synced)) { r.Sync(Sync{Caller: bob.caller(), Protocol: &other}, done) })
	requireCode(t, kerr.InconsistentGroupProtocol, synced.wait().Err)
	r.requireState(CompletingRebalance, 3)
}

func TestANewClientIsGivenItsIDBeforeItJoins(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	ann.request.TakesID = true
	requireCode(t, kerr.MemberIDRequired, ann.join().wait().Err)
	require.Regexp(t, `^ann-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, ann.id())
	r.requireState(Empty, 0)

	r.form(ann)
	ann.request.Member.ID = "made-up"
	requireCode(t, kerr.UnknownMemberID, ann.join().wait().Err)
}

func TestAnIDThatIsNeverUsedDelaysARebalanceForOneSessionAtMost(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	ghost := r.client("ghost")
	ghost.request.TakesID = true
	ghost.join()
	joined := ann.join()
	bob.join()

	r.world.RunFor(sessionTimeout - time.Millisecond)
	require.False(t, joined.arrived)
	require.Len(t, joined.wait().Members, 2)
	requireCode(t, kerr.UnknownMemberID, ghost.join().wait().Err)
}

func TestAGroupOfNothingButUnusedIDsGoesAway(t *testing.T) {
	r := newRig(t)
	ghost := r.client("ghost")
	ghost.request.TakesID = true
	ghost.join()
	r.world.RunFor(sessionTimeout + time.Millisecond)
	r.requireState(Dead, 0)
	require.Zero(t, r.memory.state)
}

func TestAGroupWhoseLastMemberLeavesDoesNotWaitForUnusedIDs(t *testing.T) {
	r := newRig(t)
	ann, late := r.client("ann"), r.client("late")
	r.form(ann)
	late.request.TakesID = true
	late.join()
	ann.leave()
	r.requireState(Empty, 0)
	require.Equal(t, Generation(3), late.join().wait().Generation)
}

func TestASilentMemberIsRemovedWhenItsSessionEnds(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	r.live(time.Hour, ann, bob)
	r.live(sessionTimeout-time.Millisecond, bob)
	r.requireState(Stable, 2)

	r.world.RunFor(2 * time.Millisecond)
	requireCode(t, kerr.UnknownMemberID, ann.heartbeat())
	requireCode(t, kerr.RebalanceInProgress, bob.heartbeat())
	require.Equal(t, bob.id(), bob.join().wait().Leader)
}

func TestHeartbeatsCostNoTimersAndNoRecords(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	events, records := r.world.Events(), len(r.disk.synced)
	for range 1000 {
		r.world.RunFor(sessionTimeout / 100)
		require.Nil(t, ann.heartbeat())
		require.Nil(t, bob.heartbeat())
	}
	require.LessOrEqual(t, r.world.Events()-events, uint64(12), "the group wakes once in a session")
	require.Len(t, r.disk.synced, records)
}

func TestAMemberThatDoesNotJoinAgainIsLeftBehind(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	joined := ann.join()
	r.live(rebalanceTimeout-time.Millisecond, bob)
	require.False(t, joined.arrived, "waiting keeps ann alive far beyond her session")

	require.Len(t, joined.wait().Members, 1)
	requireCode(t, kerr.UnknownMemberID, bob.heartbeat())
}

func TestAFirstJoinThatMayHaveBeenAbandonedIsDropped(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	ann.request.RebalanceTimeout = time.Hour
	r.form(ann)
	joined := r.client("bob").join()
	r.live(newcomerTimeout-time.Millisecond, ann)
	require.False(t, joined.arrived)
	requireCode(t, kerr.UnknownMemberID, joined.wait().Err)
}

func TestALeaderThatNeverAssignsIsReplaced(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	synced := bob.sync()
	r.live(rebalanceTimeout-time.Millisecond, ann)
	require.False(t, synced.arrived)

	requireCode(t, kerr.RebalanceInProgress, synced.wait().Err)
	require.Equal(t, bob.id(), bob.join().wait().Leader)
}

func TestAFollowerThatNeverTakesItsAssignmentIsRemoved(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	ann.sync(ann, bob).wait()
	r.live(rebalanceTimeout, ann, bob)
	requireCode(t, kerr.UnknownMemberID, bob.heartbeat())
	requireCode(t, kerr.RebalanceInProgress, ann.heartbeat())
}

func TestARepeatedRequestTakesThePlaceOfTheFirst(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	first := ann.join()
	second := ann.join()
	requireCode(t, kerr.RebalanceInProgress, first.wait().Err)
	bob.join().wait()
	require.Nil(t, second.wait().Err)

	early, late := bob.sync(), bob.sync()
	requireCode(t, kerr.RebalanceInProgress, early.wait().Err)
	ann.sync(ann, bob)
	require.Equal(t, "bob", string(late.wait().Assignment))
}

func TestAnAssignmentOvertakenByARebalanceIsNotGivenOut(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	ann.join().wait()
	synced := ann.sync(ann)
	r.client("bob").join()
	requireCode(t, kerr.RebalanceInProgress, synced.wait().Err)
	r.disk.release()
	r.requireState(PreparingRebalance, 2)
}

func TestAClientMayActFromWithinItsAnswer(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	r.Sync(Sync{Caller: ann.caller()}, func(Synced) { ann.leave() })
	require.Nil(t, bob.sync().wait().Err)
	r.requireState(PreparingRebalance, 1)
}

func TestLeavingAnswersForEachMember(t *testing.T) {
	r := newRig(t)
	ann, bob := r.static("ann"), r.static("bob")
	r.form(ann, bob)
	outcomes, err := r.Leave(billing, []Identity{{ID: "nobody"}, {ID: "stale", Instance: "ann"}, {Instance: "bob"}, {}})
	require.Nil(t, err)
	require.Equal(t, []*kerr.Error{kerr.UnknownMemberID, kerr.FencedInstanceID, nil, kerr.UnknownMemberID}, outcomes)
	r.requireState(PreparingRebalance, 1)

	outcomes, err = r.Leave("unheard-of", []Identity{{ID: "nobody"}})
	require.Nil(t, err)
	require.Equal(t, []*kerr.Error{kerr.UnknownMemberID}, outcomes)
}

func TestAClientTooOldToNameARebalanceTimeoutGetsItsSessionTimeout(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	ann.request.RebalanceTimeout, bob.request.RebalanceTimeout = -time.Millisecond, 0
	r.form(ann, bob)
	joined := ann.join()
	r.live(sessionTimeout-time.Millisecond, bob)
	require.False(t, joined.arrived)
	require.Len(t, joined.wait().Members, 1)
}

func TestAGenerationHasOneAssignmentEvenIfTheLeaderRetriesWithAnother(t *testing.T) {
	r := newRig(t)
	ann, bob := r.client("ann"), r.client("bob")
	r.joinAll(ann, bob)
	ann.sync(ann, bob)
	retried := ann.syncWith(map[string][]byte{ann.id(): []byte("everything")})
	require.Equal(t, "ann", string(retried.wait().Assignment))
	r.afterEachKindOfRestart(func() { require.Equal(t, "bob", string(bob.sync().wait().Assignment)) })
}
