package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

var (
	markFenced             = cover.New("group: a replaced static member is fenced")
	markResumedInRebalance = cover.New("group: a restart falls between join and sync")
	markCommitInRebalance  = cover.New("group: a member commits while a rebalance is prepared")
)

// classic is the membership of a group under the protocol in which a leader among the members
// assigns. To the coordinator, eager and cooperative groups are the same.
type classic struct {
	group *group

	state        State
	generation   Generation
	protocolType string
	protocol     string
	leader       string
	members      members
	invitees     invitees

	// joining counts the members whose join is waiting.
	joining int
	// deadline ends the wait for joins, or after that for syncs.
	deadline env.Instant
	// gathering is set while the first members of an empty group arrive. It ends by gatherLimit.
	gathering   bool
	gatherLimit env.Instant
	// assigned is set once the leader's assignment for this generation has been taken.
	assigned bool

	// thawedUntil is how long a frozen group lets newcomers in after a forced rebalance.
	thawedUntil env.Instant

	alarm alarm
}

func (k *classic) now() env.Instant { return k.group.coordinator.env.Clock.Now() }

// save writes the roster, in a state that the group may reach only once it is synced.
func (k *classic) save(state State) {
	k.group.write(record{kind: kindRoster, roster: roster{
		state: state, generation: k.generation, protocolType: k.protocolType, protocol: k.protocol,
		leader: k.leader, members: k.members.list, forced: k.group.forced,
	}})
}

func (k *classic) resume(r roster) {
	k.group.forced = r.forced
	k.state, k.generation, k.protocolType, k.protocol, k.leader = r.state, r.generation, r.protocolType, r.protocol, r.leader
	for _, m := range r.members {
		k.members.add(m)
		k.renew(m)
	}
	if k.state == CompletingRebalance {
		markResumedInRebalance.Hit()
		k.awaitSyncs()
	}
}

func (k *classic) stop() {
	k.alarm.stop()
	for _, m := range k.members.list {
		k.refuseWaiting(m, kerr.NotCoordinator)
	}
}

// identify finds a member. A static member's instance belongs to the id that joined last.
func (k *classic) identify(who Identity) (*member, *kerr.Error) {
	m := k.members.byID[who.ID]
	if who.Instance != "" {
		m = k.members.byInstance[who.Instance]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.ID != who.ID:
		markFenced.Hit()
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// current finds a member that is in the current generation.
func (k *classic) current(caller Caller) (*member, *kerr.Error) {
	m, err := k.identify(caller.Member)
	if err == nil && caller.Generation != k.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// findCurrent finds a member that is in the current generation, and its group.
func (c *Coordinator) findCurrent(caller Caller) (*classic, *member, *kerr.Error) {
	g, err := c.findNamed(caller.Group)
	if err != nil {
		return nil, nil, err
	}
	if g == nil {
		return nil, nil, kerr.UnknownMemberID
	}
	m, err := g.classic.current(caller)
	return &g.classic, m, err
}

// checkCommitter also takes a member's commit as a sign of life.
func (k *classic) checkCommitter(caller Caller) *kerr.Error {
	if caller.Generation < 0 && k.state == Empty {
		return nil
	}
	m, err := k.current(caller)
	switch {
	case err != nil:
		return err
	case k.state == CompletingRebalance:
		return kerr.RebalanceInProgress
	case k.state == PreparingRebalance:
		// Members commit what they have read just before they join again.
		markCommitInRebalance.Hit()
	}
	k.renew(m)
	return nil
}
