package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func staticPair(r *rig) (leader, follower *client) {
	leader, follower = r.static("ann"), r.static("bob")
	r.form(leader, follower)
	return leader, follower
}

func TestAStaticMemberReturnsToItsAssignmentAndFencesItsFormerSelf(t *testing.T) {
	r := newRig(t)
	ann, old := staticPair(r)
	bob := r.static("bob")
	bob.request.TakesID = true
	require.Equal(t, Generation(1), bob.join().wait().Generation)

	r.afterEachKindOfRestart(func() {
		require.Nil(t, ann.heartbeat())
		require.Equal(t, "bob", string(bob.sync().wait().Assignment))
		requireCode(t, kerr.FencedInstanceID, old.heartbeat())
		requireCode(t, kerr.FencedInstanceID, old.join().wait().Err)
		requireCode(t, kerr.FencedInstanceID, old.sync().wait().Err)
		requireCode(t, kerr.FencedInstanceID, r.commit(old.caller(), r.at("orders", 0, 1)).wait())
	})
}

func TestAReturningLeaderIsKeptFromAssigning(t *testing.T) {
	r := newRig(t)
	old, _ := staticPair(r)
	joined := r.static("ann").join().wait()
	require.Equal(t, old.id(), joined.Leader, "an old client must not find out that it leads")
	require.Empty(t, joined.Members)
	require.False(t, joined.SkipAssignment)

	ann := r.static("ann")
	ann.request.SkipsAssignment = true
	joined = ann.join().wait()
	require.Equal(t, ann.id(), joined.Leader)
	require.Len(t, joined.Members, 2)
	require.True(t, joined.SkipAssignment)
	require.Equal(t, "ann", string(ann.sync().wait().Assignment))
}

func TestAReturningStaticMemberHasEveryFieldRefreshed(t *testing.T) {
	r := newRig(t)
	ann, _ := staticPair(r)
	bob := r.static("bob")
	bob.request.Profile = Profile{
		ClientID: "bob-2", ClientHost: "/10.0.0.2", SessionTimeout: 3 * sessionTimeout, RebalanceTimeout: 2 * rebalanceTimeout,
		Protocols: []Protocol{{"range", subscribing("clicks")}},
	}
	bob.join().wait()

	r.afterEachKindOfRestart(func() {
		want := Member{Identity: bob.request.Member, ClientID: "bob-2", ClientHost: "/10.0.0.2", Topics: []string{"clicks"},
			Metadata: subscribing("clicks"), Assignment: []byte("bob")}
		require.Equal(t, want, r.describe(billing).Members[1])
		r.live(2*sessionTimeout, ann)
		require.Nil(t, bob.heartbeat())
	})
	joined := ann.join()
	r.live(2*rebalanceTimeout-time.Millisecond, bob)
	require.False(t, joined.arrived)
	require.Nil(t, joined.wait().Err)
}

func TestAStaticMemberThatChangesTheVoteStartsARebalance(t *testing.T) {
	r := newRig(t)
	old, ann := r.static("ann"), r.static("ann")
	r.form(old)
	ann.request.Protocols = offering("sticky", "range")
	joined := ann.join().wait()
	require.Equal(t, Generation(2), joined.Generation)
	require.Equal(t, "sticky", joined.Protocol)
}

func TestAStaticMemberThatReturnsWhileTheLeaderAssignsStartsAnotherRebalance(t *testing.T) {
	r := newRig(t)
	ann, old := r.static("ann"), r.static("bob")
	r.joinAll(ann, old)
	synced := old.sync()
	r.static("bob").join()
	requireCode(t, kerr.FencedInstanceID, synced.wait().Err)
	requireCode(t, kerr.RebalanceInProgress, ann.sync(ann, old).wait().Err)
}

func TestAnAbsentStaticMemberKeepsItsPlaceButNotTheLead(t *testing.T) {
	r := newRig(t)
	ann, bob := r.static("ann"), r.static("bob")
	ann.request.SessionTimeout = 10 * rebalanceTimeout
	r.form(ann, bob)
	bob.request.Protocols = offering("range", "sticky")
	joined := bob.join()
	r.world.RunFor(rebalanceTimeout)
	require.Equal(t, bob.id(), joined.wait().Leader)
	require.Len(t, joined.value.Members, 2)
}

func TestARebalanceOfOnlyAbsentStaticMembersWaitsForTheirSessions(t *testing.T) {
	r := newRig(t)
	ann, bob := r.static("ann"), r.client("bob")
	ann.request.SessionTimeout = 10 * rebalanceTimeout
	r.form(ann, bob)
	bob.leave()
	r.world.RunFor(9 * rebalanceTimeout)
	r.requireState(PreparingRebalance, 1)
	r.world.RunFor(2 * rebalanceTimeout)
	r.requireState(Empty, 0)
}
