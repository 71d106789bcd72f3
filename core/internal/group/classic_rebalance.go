package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
)

// gatherDelay is how long an empty group waits after each arrival for another, so that
// consumers that start together rebalance once.
const gatherDelay = 100 * time.Millisecond

var (
	markJoinTimeout   = cover.New("group: a member does not join again in time")
	markNobodyJoined  = cover.New("group: a rebalance has only absent static members")
	markSyncAbandoned = cover.New("group: a rebalance starts before the last one completed")
)

// prepare starts to wait for every member to join, unless that has begun.
func (k *classic) prepare() {
	switch k.state {
	case PreparingRebalance:
		return
	case CompletingRebalance:
		markSyncAbandoned.Hit()
	}
	for _, m := range k.members.list {
		m.owesSync = false
		k.answerSync(m, Synced{Err: kerr.RebalanceInProgress})
	}
	k.gathering, k.state = k.state == Empty, PreparingRebalance
	k.startDeadline()
	k.gatherLimit = k.deadline
}

func (k *classic) startDeadline() {
	k.deadline = k.now().Add(k.members.rebalanceTimeout())
	k.wakeBy(k.deadline)
}

func (k *classic) gatherMore() {
	if k.gathering {
		k.deadline = min(k.now().Add(gatherDelay), k.gatherLimit)
		k.wakeBy(k.deadline)
	}
}

// completeIfJoined also waits for invitees, who would start another rebalance a moment later.
func (k *classic) completeIfJoined() {
	everyone := k.joining == len(k.members.list) && len(k.invitees.list) == 0 && !k.gathering
	if k.state == PreparingRebalance && (everyone || len(k.members.list) == 0) {
		k.complete()
	}
}

// complete ends the wait for joins. A static member that is absent keeps its place until its
// session ends.
func (k *classic) complete() {
	k.gathering = false
	for _, m := range k.members.where(func(m *member) bool { return m.joined == nil && m.Instance == "" }) {
		markJoinTimeout.Hit()
		k.expel(m, "it did not join the rebalance in time")
	}
	switch {
	case len(k.members.list) == 0:
		k.nextGeneration(Empty, "", "")
	case k.joining == 0:
		markNobodyJoined.Hit()
		k.startDeadline()
	default:
		k.nextGeneration(CompletingRebalance, k.members.vote(), k.electLeader())
		k.announce()
	}
}

// electLeader keeps the leader if it has joined, since it may remember the last assignment.
func (k *classic) electLeader() string {
	if leader := k.members.byID[k.leader]; leader != nil && leader.joined != nil {
		return k.leader
	}
	return k.members.list[slices.IndexFunc(k.members.list, func(m *member) bool { return m.joined != nil })].ID
}

func (k *classic) nextGeneration(state State, protocol, leader string) {
	k.noteForced()
	k.generation = k.generation.next()
	k.state, k.protocol, k.leader, k.assigned = state, protocol, leader, false
	k.save(state)
	k.group.coordinator.env.Log.Debug("a group has a new generation",
		"group", k.group.id, "generation", k.generation, "members", len(k.members.list))
}

func (k *classic) announce() {
	for _, m := range k.members.list {
		m.newcomer = false
		if done := k.takeJoin(m); done != nil {
			k.answerJoin(m, k.joined(m), done)
		}
	}
	generation := k.generation
	k.group.whenSynced(func(*kerr.Error) {
		if k.completing(generation) {
			k.awaitSyncs()
		}
	})
}

// completing reports whether the group is still where it was before a wait for the journal.
func (k *classic) completing(generation Generation) bool {
	return k.state == CompletingRebalance && k.generation == generation
}
