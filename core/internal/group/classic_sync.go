package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
)

var (
	markSyncRepeated       = cover.New("group: a member syncs again before it was answered")
	markSyncTimeout        = cover.New("group: a member does not ask for its assignment in time")
	markAssignmentTooLarge = cover.New("group: an assignment is too large")
	markAssignmentStale    = cover.New("group: a rebalance starts while an assignment is being synced")
)

// Sync asks for a member's assignment. The leader's brings everyone's.
type Sync struct {
	Caller
	// ProtocolType and Protocol are checked unless they are nil.
	ProtocolType *string
	Protocol     *string
	// Assignments is keyed by member id. A member that is left out gets an empty one.
	Assignments map[string][]byte
}

// Synced answers a Sync.
type Synced struct {
	Err          *kerr.Error
	ProtocolType string
	Protocol     string
	Assignment   []byte
}

// Sync calls done when the leader's assignment is synced, or will not be.
func (c *Coordinator) Sync(sync Sync, done func(Synced)) {
	defer c.deliver()
	k, m, err := c.findCurrent(sync.Caller)
	if err == nil {
		err = k.checkSync(sync)
	}
	if err != nil {
		answer(c, done, Synced{Err: err})
		return
	}
	if m.synced != nil {
		markSyncRepeated.Hit()
		k.answerSync(m, Synced{Err: kerr.RebalanceInProgress})
	}
	m.synced, m.owesSync = done, false
	switch {
	case k.state == Stable:
		k.giveAssignment(m)
	case m.ID == k.leader && !k.assigned:
		k.assign(sync.Assignments)
		k.group.account()
	}
}

func (k *classic) checkSync(sync Sync) *kerr.Error {
	switch {
	case sync.ProtocolType != nil && *sync.ProtocolType != k.protocolType, sync.Protocol != nil && *sync.Protocol != k.protocol:
		return kerr.InconsistentGroupProtocol
	case k.state == PreparingRebalance:
		return kerr.RebalanceInProgress
	case k.state == CompletingRebalance && k.group.coordinator.journalFailed:
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

func (k *classic) assign(assignments map[string][]byte) {
	var growth int64
	for _, m := range k.members.list {
		growth += int64(len(assignments[m.ID]) - len(m.assignment))
	}
	if err := k.checkGrowth(0, growth); err != nil {
		markAssignmentTooLarge.Hit()
		if err == kerr.GroupMaxSizeReached {
			// Clients do not expect that code here, and this is what Kafka answers.
			err = kerr.UnknownServerError
			k.group.coordinator.env.Log.Warn("refused an assignment that is too large: split the group",
				"group", k.group.id, "limit_bytes", rosterBytesMax)
		}
		k.abandon(err)
		return
	}
	for _, m := range k.members.list {
		k.members.update(m, func() { m.assignment = bytes.Clone(assignments[m.ID]) })
	}
	k.assigned = true
	k.save(Stable)
	generation := k.generation
	k.group.whenSynced(func(err *kerr.Error) {
		switch {
		case !k.completing(generation):
			markAssignmentStale.Hit()
		case err != nil:
			k.abandon(err)
		default:
			k.stabilise()
		}
	})
}

func (k *classic) stabilise() {
	k.state = Stable
	for _, m := range k.members.list {
		k.giveAssignment(m)
	}
}

// abandon gives up a generation whose assignment cannot be kept.
func (k *classic) abandon(err *kerr.Error) {
	for _, m := range k.members.list {
		k.answerSync(m, Synced{Err: err})
	}
	k.prepare()
}

func (k *classic) giveAssignment(m *member) {
	k.answerSync(m, Synced{ProtocolType: k.protocolType, Protocol: k.protocol, Assignment: m.assignment})
}

// answerSync does nothing unless the member's sync is waiting.
func (k *classic) answerSync(m *member, synced Synced) {
	if m.synced != nil {
		answer(k.group.coordinator, m.synced, synced)
		m.synced = nil
		k.renew(m)
	}
}

// awaitSyncs bounds the wait for a member that sends heartbeats but never asks for its
// assignment. As the leader it would stall the group, and otherwise its own partitions.
func (k *classic) awaitSyncs() {
	for _, m := range k.members.list {
		m.owesSync = m.synced == nil
	}
	k.startDeadline()
}

func (k *classic) expelUnsynced() {
	late := k.members.where(func(m *member) bool { return m.owesSync })
	for _, m := range late {
		markSyncTimeout.Hit()
		k.expel(m, "it did not ask for its assignment in time")
	}
	if len(late) > 0 {
		k.prepare()
	}
}
