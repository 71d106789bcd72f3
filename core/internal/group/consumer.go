package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group/assign"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// Under the consumer protocol the coordinator sets the pace, and a client cannot ask for another.
const (
	beatsPerSession = 15
	// promptInterval is for a member that is about to be given something.
	promptInterval = 200 * time.Millisecond
)

var (
	markSubscriberExpired = cover.New("group: a consumer's session ends")
	markRevocationOverdue = cover.New("group: a consumer does not give up partitions in time")
	markProtocolChanged   = cover.New("group: an empty group changes its protocol")
)

// consumer is the membership of a group under the protocol of KIP-848, in which the coordinator
// assigns. A plan gives each member a target, and its heartbeats take it there step by step. A
// partition is handed to a member only while it has no holder.
type consumer struct {
	group *group

	// epoch rises with every change, and a member's epoch is that of its last step.
	epoch Generation
	// list is in order of arrival.
	list             []*subscriber
	byID, byInstance map[string]*subscriber
	// patterns counts the members that subscribe with each regular expression.
	patterns map[string]int
	// held has the partitions that some member has been assigned or has yet to give up.
	held map[meta.Key]bool
	// memberBytes is for the members without their partitions, of which targets counts those planned.
	memberBytes int64
	targets     int

	planner
	saver
	alarm alarm
	// stopped means that the group has gone on without this value, which only waits may still refer to.
	stopped bool
}

// useConsumer is for a group without classic members. Its epochs go on from their generations.
func (g *group) useConsumer() *consumer {
	if g.consumer == nil {
		if g.classic.generation > 0 {
			markProtocolChanged.Hit()
		}
		g.classic.stop()
		g.consumer = &consumer{group: g, epoch: g.classic.generation, byID: map[string]*subscriber{}, byInstance: map[string]*subscriber{},
			patterns: map[string]int{}, held: map[meta.Key]bool{}}
		g.classic = classic{group: g}
	}
	return g.consumer
}

// dropConsumer is for a group without members.
func (g *group) dropConsumer() {
	if k := g.consumer; k != nil {
		k.stop()
		g.consumer, g.classic.generation = nil, k.epoch
	}
}

func (k *consumer) now() env.Instant { return k.group.coordinator.env.Clock.Now() }

func (k *consumer) stop() {
	k.stopped = true
	k.alarm.stop()
	k.answerHeld(func(heldBeat) (BeatReply, bool) { return BeatReply{Err: kerr.NotCoordinator}, true })
}

// finish ends every event that may have changed the group.
func (k *consumer) finish() {
	k.flush()
	k.group.account()
}

func (k *consumer) bytes() int64 {
	return k.memberBytes + partitionBytes*int64(max(k.targets, len(k.held)))
}

func (k *consumer) add(m *subscriber) {
	k.list = append(k.list, m)
	k.index(m)
	k.targets += len(m.target)
	for _, key := range slices.Concat(m.assigned, m.revoking) {
		k.held[key] = true
	}
	k.renew(m)
	k.group.readersChanged()
}

func (k *consumer) remove(m *subscriber) {
	k.unindex(m)
	k.release(m.assigned, m.revoking)
	k.targets -= len(m.target)
	at := slices.Index(k.list, m)
	if k.list = slices.Delete(k.list, at, at+1); len(k.list) == 0 {
		// A map never gives back the room that it once needed.
		k.list, k.byID, k.byInstance, k.held = nil, map[string]*subscriber{}, map[string]*subscriber{}, map[meta.Key]bool{}
	}
	k.group.readersChanged()
	k.membersChanged()
}

func (k *consumer) index(m *subscriber) {
	k.byID[m.ID] = m
	if m.Instance != "" {
		k.byInstance[m.Instance] = m
	}
	if m.pattern != "" {
		k.patterns[m.pattern]++
	}
	k.memberBytes += m.bytes()
}

func (k *consumer) unindex(m *subscriber) {
	delete(k.byID, m.ID)
	delete(k.byInstance, m.Instance)
	if k.patterns[m.pattern]--; k.patterns[m.pattern] <= 0 {
		delete(k.patterns, m.pattern)
	}
	k.memberBytes -= m.bytes()
}

func (k *consumer) release(lists ...[]meta.Key) {
	for _, keys := range lists {
		for _, key := range keys {
			delete(k.held, key)
		}
	}
}

func (k *consumer) renew(m *subscriber) {
	m.expires = k.now().Add(k.group.coordinator.session)
	k.wakeBy(m.expires)
}

func (k *consumer) wakeBy(due env.Instant) { k.alarm.set(k.group.coordinator, due, k.wake) }

// wake does whatever is due.
func (k *consumer) wake() {
	c, now := k.group.coordinator, k.now()
	defer c.deliver()
	for _, m := range slices.Clone(k.list) {
		if m.expires <= now {
			markSubscriberExpired.Hit()
			c.env.Log.Info("removed a member from its group", "group", k.group.id, "member", m.ID, "reason", "its session timed out")
			k.remove(m)
			continue
		}
		if k.wakeBy(m.expires); m.revokeBy > now {
			k.wakeBy(m.revokeBy)
		} else if m.revokeBy != 0 {
			markRevocationOverdue.Hit()
			k.fence(m, "it did not give up partitions in time")
		}
	}
	k.giveUpWaiting(now)
	k.finish()
}

// fence cannot free the member's partitions yet, since it reads them until it is told.
func (k *consumer) fence(m *subscriber, reason string) {
	k.group.coordinator.env.Log.Info("a member must join its group again", "group", k.group.id, "member", m.ID, "reason", reason)
	m.fenced, m.revokeBy = true, 0
	k.membersChanged()
}

// assignor is the one that most members ask for. A tie goes to the first by name.
func (k *consumer) assignor() string {
	votes := map[string]int{}
	for _, m := range k.list {
		if m.assignor != "" {
			votes[m.assignor]++
		}
	}
	if len(votes) == 0 {
		return assign.Default
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return votes[a] - votes[b] })
}

func (k *consumer) state() State {
	switch {
	case len(k.list) == 0:
		return Empty
	case k.unplanned:
		return Assigning
	case slices.ContainsFunc(k.list, func(m *subscriber) bool { return !m.away && !m.settled() }):
		return Reconciling
	}
	return Stable
}

// subscription knows what a pattern matches from what has been planned.
func (k *consumer) subscription() subscription {
	s, state := subscription{topics: map[string]bool{}}, k.group.coordinator.master.State()
	for _, m := range k.list {
		for _, topic := range m.topics {
			s.topics[topic] = true
		}
		s.opaque = s.opaque || m.pattern != "" && k.unplanned
		for _, key := range slices.Concat(m.target, m.assigned, m.revoking) {
			if topic := state.Topic(key.Topic); topic != nil {
				s.topics[topic.Name] = true
			}
		}
	}
	return s
}

// checkCaller accepts a member's previous epoch too, which it has until our answer reaches it, but
// only for partitions that it holds: any other may have a new owner whose commits must stand.
func (k *consumer) checkCaller(caller Caller, offsets []Offset) *kerr.Error {
	m := k.byID[caller.Member.ID]
	switch {
	case caller.Generation < 0 && len(k.list) == 0:
		return nil
	case m == nil || m.away:
		return kerr.UnknownMemberID
	case caller.Generation == m.epoch:
		return nil
	case caller.Generation != m.previous || caller.Generation == joinEpoch,
		slices.ContainsFunc(offsets, func(o Offset) bool { return !hasKey(m.assigned, o.Key) && !hasKey(m.revoking, o.Key) }):
		return kerr.StaleMemberEpoch
	}
	return nil
}

func hasKey(ascending []meta.Key, key meta.Key) bool {
	_, found := slices.BinarySearchFunc(ascending, key, meta.Key.Compare)
	return found
}
