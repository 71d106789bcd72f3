package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

// newcomerTimeout is how long a member's first join may wait. A client that is still there
// then joins again.
const newcomerTimeout = 5 * time.Minute

var markSessionExpired = cover.New("group: a member's session ends")

// Heartbeat keeps a member in its group, and tells it when to join again.
func (c *Coordinator) Heartbeat(caller Caller) *kerr.Error {
	defer c.deliver()
	k, m, err := c.findCurrent(caller)
	if err != nil {
		return err
	}
	if k.expelIfBarred(m) {
		return kerr.UnknownMemberID
	}
	k.renew(m)
	if k.rebalanceIfForced(); k.state == PreparingRebalance {
		return kerr.RebalanceInProgress
	}
	return nil
}

// remove leaves it to the caller to start the rebalance.
func (k *classic) remove(m *member) {
	k.refuseWaiting(m, kerr.UnknownMemberID)
	k.members.remove(m)
	k.group.readersChanged()
}

func (k *classic) expel(m *member, reason string) {
	k.group.coordinator.env.Log.Info("removed a member from its group", "group", k.group.id, "member", m.ID, "reason", reason)
	k.remove(m)
}

func (k *classic) refuseWaiting(m *member, err *kerr.Error) {
	if done := k.takeJoin(m); done != nil {
		answer(k.group.coordinator, done, refusedJoin(m.ID, err))
	}
	k.answerSync(m, Synced{Err: err})
}

// renew starts a member's session afresh. That nearly always moves its end later, which leaves
// the timer alone: it fires once in a session and finds that there is more time.
func (k *classic) renew(m *member) {
	timeout := m.SessionTimeout
	if m.newcomer {
		timeout = newcomerTimeout
	}
	m.expires = k.now().Add(timeout)
	k.wakeBy(m.expires)
}

func (k *classic) wakeBy(due env.Instant) { k.alarm.set(k.group.coordinator, due, k.wake) }

// wake does whatever is due.
func (k *classic) wake() {
	defer k.group.coordinator.deliver()
	now := k.now()
	k.invitees.expire(now)
	for _, m := range k.members.where(func(m *member) bool { return m.expires <= now && !m.waiting() }) {
		markSessionExpired.Hit()
		k.expel(m, "its session timed out")
		k.prepare()
	}
	if k.deadline <= now {
		if k.state == PreparingRebalance {
			k.complete()
		} else {
			k.expelUnsynced()
		}
	}
	k.completeIfJoined()
	k.planWake()
	k.group.account()
}

// planWake passes over members that wait, because answering one renews it.
func (k *classic) planWake() {
	var due []env.Instant
	if k.state == PreparingRebalance {
		due = append(due, k.deadline)
	}
	for _, m := range k.members.list {
		if !m.waiting() {
			due = append(due, m.expires)
		}
		if m.owesSync {
			due = append(due, k.deadline)
		}
	}
	for _, i := range k.invitees.list {
		due = append(due, i.expires)
	}
	if len(due) > 0 {
		k.wakeBy(slices.Min(due))
	}
}
