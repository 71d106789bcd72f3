package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/sim/world"
)

func TestOffsetsLastSevenDaysFromWhenTheGroupEmptied(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	ann.request.SessionTimeout = sessionTimeoutLongest
	r.form(ann)
	r.store(ann.caller(), r.at("orders", 0, 1), r.at("clicks", 0, 2))
	r.live(8*day, ann)
	r.requireOffsets(billing, r.at("orders", 0, 1)) // ann does not read clicks

	ann.leave()
	r.world.RunFor(7*day - time.Minute)
	r.requireOffsets(billing, r.at("orders", 0, 1))
	r.world.RunFor(2 * sweepInterval)
	r.afterEachKindOfRestart(func() { r.requireState(Dead, 0) })

	events := r.world.Events()
	r.world.RunFor(day)
	require.LessOrEqual(t, r.world.Events()-events, uint64(1), "a coordinator without groups sleeps")
}

func TestEachOffsetOfAGroupWithoutMembersAgesFromItsCommit(t *testing.T) {
	r := newRig(t)
	r.commit(outsider(billing), r.at("orders", 0, 1))
	ask(r, func(done func(*kerr.Error)) {
		r.Commit(Commit{Caller: outsider(billing), Offsets: []Offset{r.at("orders", 2, 3)}, RetentionMillis: 1 << 62}, done)
	})
	r.world.RunFor(3 * day)
	r.commit(outsider(billing), r.at("orders", 1, 2))
	r.world.RunFor(5 * day)
	r.requireOffsets(billing, r.at("orders", 1, 2), r.at("orders", 2, 3))
	r.world.RunFor(5 * day)
	r.requireOffsets(billing, r.at("orders", 2, 3))
}

func TestNeitherTheCalendarNorAnOutageExpiresOffsets(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1))
	r.machine.StepWall(1000 * day)
	r.world.RunFor(day)
	r.machine.Crash(world.PowerLoss)
	r.world.RunFor(30 * day)
	r.boot()
	r.world.RunFor(day)
	r.requireOffsets(billing, r.at("orders", 0, 1))

	r.machine.StepWall(-2000 * day)
	r.world.RunFor(6 * day)
	r.requireOffsets(billing)
}

func TestOffsetsAgeAcrossDailyRestarts(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1))
	for range 4 {
		r.requireOffsets(billing, r.at("orders", 0, 1))
		r.world.RunFor(day)
		r.restart()
		r.world.RunFor(day)
		r.compact()
		r.restart()
	}
	r.requireOffsets(billing)
}

func TestACommitInFlightIsNotExpiredWithTheOffsetThatItReplaces(t *testing.T) {
	r := newRig(t)
	r.store(outsider(billing), r.at("orders", 0, 1))
	r.world.RunFor(7*day - time.Minute)
	r.disk.held = true
	r.commit(outsider(billing), r.at("orders", 0, 2))
	r.world.RunFor(2 * sweepInterval)
	r.disk.release()
	r.requireOffsets(billing, r.at("orders", 0, 2))
}
