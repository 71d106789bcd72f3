package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

func (a archive) promote(force bool) (admin.Promotion, error) {
	return through(a.broker, func(s *admin.Session, t *env.Task, name string) (admin.Promotion, error) {
		return s.Promote(t, name, force)
	}, "orders")
}

func TestAPromotionWaitsForEveryRecordAndTakesOverTheGroups(t *testing.T) {
	a := newArchive(t, 1, 1)
	a.add(0)
	a.expectCopy(0)
	a.broker.postCommit("ahead", 1).committed()
	a.add(0)
	a.source.Skip("orders", 0, 3)
	a.source.Commit("ahead", "orders", 0, 0)
	a.source.Commit("billing", "orders", 0, 5)

	promoted, err := a.promote(false)
	require.NoError(t, err)
	require.Equal(t, admin.PromotedOffset{Group: "ahead", Offset: 1}, promoted.Offsets[0])
	require.LessOrEqual(t, a.broker.offsetOf("billing"), a.broker.produce(orders, "new"), "the group skips no new record")
	require.Len(t, a.broker.read(orders, a.broker.offsetOf("billing")), 1)
	require.Len(t, a.broker.readAll(orders), 3)
	_, err = a.promote(false)
	require.ErrorContains(t, err, "promoted already")
}

func TestASourceThatIsStillWrittenIsPromotedOnlyByForce(t *testing.T) {
	a := newArchive(t, 1, 1)
	var write func()
	write = func() {
		a.add(0)
		a.world.After(300*time.Millisecond, write)
	}
	write()
	_, err := a.promote(false)
	require.ErrorContains(t, err, "still being written")
	require.Error(t, a.broker.offer(orders, "refused"))
	written := len(a.source.Records("orders", 0))
	_, err = a.promote(true)
	require.NoError(t, err)
	require.GreaterOrEqual(t, a.broker.produce(orders, "new"), int64(written))
}
