package group

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/internal/group/assign"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// The epochs with which a member joins and leaves, and a static one stops for a while.
const (
	joinEpoch  Generation = 0
	leaveEpoch Generation = -1
	awayEpoch  Generation = -2
)

var (
	markBeatBehind  = cover.New("group: a consumer has missed an answer")
	markLeaseLapsed = cover.New("group: a coordinator without a lease confirms nothing")
)

// Beat is the one request of a member under the consumer protocol. What is nil has not changed.
type Beat struct {
	// Caller's Generation is the member's epoch. Its ID may be empty in a join.
	Caller
	From Reader
	Rack *string
	// RebalanceTimeout is how long it may take to give up partitions. Unless positive, it has not changed.
	RebalanceTimeout time.Duration
	Topics           []string
	// Pattern is a regular expression in RE2's syntax, or empty for none.
	Pattern  *string
	Assignor *string
	// Owned is what the member reads now, in any order.
	Owned []meta.Key
}

// BeatReply answers a Beat.
type BeatReply struct {
	Err *kerr.Error
	// Reason may explain Err.
	Reason   string
	MemberID string
	Epoch    Generation
	// Interval is how soon the next heartbeat is wanted.
	Interval time.Duration
	// Assigned is all that the member may read, in order, if Assigns is set. It must not be changed.
	Assigns  bool
	Assigned []meta.Key
}

func refusedBeat(err *kerr.Error, format string, arguments ...any) BeatReply {
	return BeatReply{Err: err, Reason: fmt.Sprintf(format, arguments...)}
}

// Beat joins a member to a group of the consumer protocol, keeps it there, moves it towards its
// target, or lets it leave. It calls done once no restart or failover can undo the answer.
func (c *Coordinator) Beat(beat Beat, done func(BeatReply)) {
	defer c.deliver()
	g, err := c.findNamed(beat.Group)
	refusal := BeatReply{Err: err}
	if err == nil {
		refusal = c.checkBeat(g, beat)
	}
	if refusal.Err == nil {
		k := c.findOrAdd(beat.Group).useConsumer()
		refusal = k.beat(beat, done)
		k.finish()
	}
	if refusal.Err != nil {
		answer(c, done, refusal)
	}
}

func (c *Coordinator) checkBeat(g *group, beat Beat) BeatReply {
	if refusal := beat.check(); refusal.Err != nil {
		return refusal
	}
	var m *subscriber
	if g != nil && g.consumer != nil {
		m = g.consumer.byID[beat.Member.ID]
	}
	switch {
	case c.lacksLease():
		// A new coordinator gives these members one session from the end of our lease.
		if markLeaseLapsed.Hit(); m != nil && !m.fenced {
			g.consumer.renew(m)
		}
		return refusedBeat(kerr.CoordinatorNotAvailable, "the coordinator cannot reach the masters, and may have been replaced")
	case beat.Generation != joinEpoch && m == nil:
		return refusedBeat(kerr.UnknownMemberID, "the group has no such member: join again")
	case g != nil && g.classic.state != Empty:
		return refusedBeat(kerr.GroupIDNotFound, "the group has members that use the classic protocol: stop them all first, or set group.protocol=classic")
	}
	for _, topic := range beat.Topics {
		// A member that repeats what it has said must get an answer, since that takes the topic away.
		if !c.Admits(beat.Group, topic) && (m == nil || !m.names(topic)) {
			return refusedBeat(kerr.TopicAuthorizationFailed, "topic %q is closed to the group: ask an operator to admit it", topic)
		}
	}
	return BeatReply{}
}

func (beat Beat) check() BeatReply {
	longest := max(len(beat.Member.ID), len(beat.Member.Instance), len(beat.From.ClientID), len(textOr(beat.Rack, "")))
	for _, topic := range beat.Topics {
		longest = max(longest, len(topic))
	}
	switch {
	case longest > nameBytesMax:
		return refusedBeat(kerr.InvalidRequest, "a name is longer than %d bytes", nameBytesMax)
	case beat.Generation < awayEpoch:
		return refusedBeat(kerr.InvalidRequest, "%d is not a member epoch", beat.Generation)
	case beat.Assignor != nil && assign.Named(*beat.Assignor) == nil:
		return refusedBeat(kerr.UnsupportedAssignor, "there is no assignor %q: choose uniform or range", *beat.Assignor)
	case beat.Generation != joinEpoch:
	case beat.RebalanceTimeout <= 0 || beat.Topics == nil && beat.Pattern == nil || len(beat.Owned) > 0:
		return refusedBeat(kerr.InvalidRequest, "a join needs a rebalance timeout and a subscription, and can own no partitions")
	}
	return BeatReply{}
}

// beat takes over done unless it returns an error.
func (k *consumer) beat(beat Beat, done func(BeatReply)) (refusal BeatReply) {
	if beat.Generation == joinEpoch {
		return k.join(beat, done)
	}
	m := k.byID[beat.Member.ID]
	switch {
	case beat.Member.Instance != "" && beat.Member.Instance != m.Instance:
		return refusedBeat(kerr.FencedInstanceID, "the member does not have that instance id")
	case beat.Generation < 0:
		return k.leave(m, beat.Generation, done)
	case m.fenced || m.away || beat.Generation != m.epoch && beat.Generation != m.previous:
		return refusedBeat(kerr.FencedMemberEpoch, "epoch %d of the member has ended: give up all partitions and join again", beat.Generation)
	}
	k.renew(m)
	if refusal := k.amend(m, m.ID, beat); refusal.Err != nil {
		return refusal
	}
	k.replanIfOutdated()
	switch {
	case beat.Generation != m.epoch:
		markBeatBehind.Hit()
	case k.group.coordinator.checkWritable() == nil:
		k.step(m, beat.Owned)
	case beat.Owned != nil && len(m.revoking) > 0:
		return BeatReply{Err: kerr.CoordinatorNotAvailable} // Only after an error does it say again what it owns.
	}
	k.answerBeat(m, beat, done)
	return BeatReply{}
}

// amend takes in what a member says of itself.
func (k *consumer) amend(m *subscriber, id string, beat Beat) (refusal BeatReply) {
	said := m.with(beat)
	resubscribed := said.pattern != m.pattern || !slices.Equal(said.topics, m.topics)
	reassign := resubscribed || said.assignor != m.assignor || said.Reader != m.Reader
	if !reassign && id == m.ID && said.rack == m.rack && said.rebalanceTimeout == m.rebalanceTimeout {
		return BeatReply{}
	}
	if refusal := k.checkTerms(&subscriber{Identity: Identity{id, m.Instance}, terms: said}, m); refusal.Err != nil {
		return refusal
	}
	if said.Reader != m.Reader {
		k.group.readersChanged()
	}
	k.unindex(m)
	m.ID, m.terms = id, said
	k.index(m)
	if m.said = k.change(); resubscribed {
		m.subscribed = m.said
	}
	if reassign {
		k.membersChanged()
	}
	return BeatReply{}
}

// checkTerms is for a member that is to take the place of old, which may be nil. It refuses for
// good what no broker would take, and retriably what this one cannot now.
func (k *consumer) checkTerms(m, old *subscriber) BeatReply {
	c, growth := k.group.coordinator, m.bytes()
	if old != nil {
		growth -= old.bytes()
	}
	if m.pattern != "" && k.patterns[m.pattern] == 0 {
		if err := checkPattern(m.pattern); err != nil {
			return refusedBeat(kerr.InvalidRegularExpression, "the subscription's regular expression cannot be used: %v", err)
		}
		if len(k.patterns) >= patternsMax && (old == nil || k.patterns[old.pattern] != 1) {
			return refusedBeat(kerr.GroupMaxSizeReached, "the group already has %d different regular expressions: split it", patternsMax)
		}
	}
	switch {
	case old == nil && len(k.list) >= membersMax, growth > 0 && k.memberBytes+growth > rosterBytesMax:
		markGroupFull.Hit()
		return refusedBeat(kerr.GroupMaxSizeReached, "a group can have %d members with %d bytes of subscriptions: split it", membersMax, rosterBytesMax)
	case !c.hasRoom(k.group.id, 2*growth):
		return refusedBeat(kerr.CoordinatorNotAvailable, "the broker's memory for groups is full")
	}
	return BeatReply{Err: c.checkWritable()}
}

// answerBeat repeats the assignment to a member that says what it owns, as it does when in doubt.
func (k *consumer) answerBeat(m *subscriber, beat Beat, done func(BeatReply)) {
	held := heldBeat{done: done, said: m.said, needs: m.said}
	held.reply = BeatReply{MemberID: m.ID, Epoch: m.epoch, Assigns: beat.Owned != nil, Assigned: m.assigned}
	held.reply.Interval = k.group.coordinator.session / beatsPerSession
	if !m.settled() || k.unplanned {
		held.reply.Interval = min(held.reply.Interval, promptInterval)
	}
	if beat.Generation != m.epoch {
		held.reply.Assigns, held.needs, held.has = true, max(m.said, m.stepped), beat.Generation
	}
	k.hold(held)
}
