package group

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

func TestAFrozenGroupTakesNothingFromAMemberUntilItIsMadeToRebalance(t *testing.T) {
	r := newRig(t)
	ann, bob, cat, dan := r.reader("ann", "orders"), r.reader("bob", "orders"), r.reader("cat", "orders"), r.reader("dan", "orders")
	r.settle(ann)
	r.control(meta.FreezeGroup)
	r.afterEachKindOfRestart(func() {
		r.settle(ann, bob)
		require.Equal(t, []int{4, 0}, counts(ann, bob))
	})
	r.control(meta.RebalanceGroup)
	r.settle(ann, bob)
	r.afterEachKindOfRestart(func() {
		r.settle(ann, bob, cat)
		require.Equal(t, []int{2, 2, 0}, counts(ann, bob, cat), "a rebalance is made once")
	})
	bob.leave(leaveEpoch)
	r.settle(ann, cat)
	r.settle(ann, cat, dan)
	require.Equal(t, []int{2, 2, 0}, counts(ann, cat, dan), "nothing goes unread")
	r.control(meta.UnfreezeGroup)
	r.settle(ann, cat, dan)
	require.Len(t, dan.owned, 1)
}

func TestAFrozenClassicGroupTurnsNewcomersAwayUntilItIsMadeToRebalance(t *testing.T) {
	r := newRig(t)
	ann, bob := r.pair()
	r.control(meta.FreezeGroup)
	r.afterEachKindOfRestart(func() {
		requireCode(t, kerr.CoordinatorLoadInProgress, r.client("cat").join().wait().Err)
		require.Nil(t, ann.heartbeat())
	})
	r.control(meta.RebalanceGroup)
	requireCode(t, kerr.RebalanceInProgress, bob.heartbeat())
	r.form(ann, bob)

	cat := r.client("cat")
	joined := cat.join()
	r.form(ann, bob)
	require.Nil(t, joined.wait().Err, "one that is a little late still gets in")
	cat.sync().wait()
	r.live(thawTime, ann, bob, cat)
	r.afterEachKindOfRestart(func() {
		requireCode(t, kerr.CoordinatorLoadInProgress, r.client("dan").join().wait().Err)
		require.Nil(t, ann.heartbeat(), "a rebalance is made once")
	})
}
