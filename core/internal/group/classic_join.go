package group

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
)

var (
	markJoinRepeated     = cover.New("group: a member joins again before it was answered")
	markJoinUnchanged    = cover.New("group: a member joins again and is told its generation")
	markInstanceReturned = cover.New("group: a static member returns without a rebalance")
	markGroupFull        = cover.New("group: a group is too large for another member")
)

// Join asks to be in a group's next generation.
type Join struct {
	Group string
	// Member has no ID on a client's first join.
	Member Identity
	// Profile's timeouts are whole milliseconds that fit 32 bits. Without a positive
	// RebalanceTimeout the SessionTimeout is used.
	Profile
	ProtocolType string
	// TakesID is set if the client understands MEMBER_ID_REQUIRED.
	TakesID bool
	// SkipsAssignment is set if the client understands Joined.SkipAssignment.
	SkipsAssignment bool
}

// Joined answers a Join. With an error, only MemberID means anything.
type Joined struct {
	Err          *kerr.Error
	MemberID     string
	Generation   Generation
	ProtocolType string
	Protocol     string
	Leader       string
	// Members is given to the leader alone.
	Members []Member
	// SkipAssignment tells a leader that the group's assignment stands.
	SkipAssignment bool
}

func refusedJoin(id string, err *kerr.Error) Joined {
	return Joined{Err: err, MemberID: id, Generation: NoGeneration}
}

// Join calls done when the member is in a generation that is synced, or has been refused.
func (c *Coordinator) Join(join Join, done func(Joined)) {
	defer c.deliver()
	if err := c.checkJoin(join); err != nil {
		answer(c, done, refusedJoin(join.Member.ID, err))
		return
	}
	join.Protocols = distinct(join.Protocols)
	if join.RebalanceTimeout <= 0 {
		join.RebalanceTimeout = join.SessionTimeout
	}
	g := c.findOrAdd(join.Group)
	if g.consumer != nil {
		markProtocolChanged.Hit()
		g.dropConsumer()
	}
	if err := g.classic.join(join, done); err != nil {
		answer(c, done, refusedJoin(join.Member.ID, err))
	}
	g.account()
}

func (c *Coordinator) checkJoin(join Join) *kerr.Error {
	g, err := c.findNamed(join.Group)
	longName := func(p Protocol) bool { return len(p.Name) > nameBytesMax }
	switch {
	case err != nil:
		return err
	case join.SessionTimeout < sessionTimeoutShortest || join.SessionTimeout > sessionTimeoutLongest:
		return kerr.InvalidSessionTimeout
	case g == nil && join.Member.ID != "":
		return kerr.UnknownMemberID
	case join.ProtocolType == "" || len(join.Protocols) == 0, g != nil && g.consumer != nil && g.hasMembers():
		return kerr.InconsistentGroupProtocol
	case len(join.Protocols) > protocolsMax || slices.ContainsFunc(join.Protocols, longName),
		max(len(join.ProtocolType), len(join.Member.Instance), len(join.ClientID)) > nameBytesMax:
		return kerr.InvalidRequest
	case !c.admitsProfile(join.Group, join.ProtocolType, join.Profile):
		return kerr.GroupAuthorizationFailed // Clients do not expect a topic's error here.
	}
	return c.checkWritable()
}

// join takes over done unless it returns an error.
func (k *classic) join(join Join, done func(Joined)) *kerr.Error {
	if !k.compatible(join) {
		return kerr.InconsistentGroupProtocol
	}
	who := join.Member
	switch {
	case who.ID != "" && (who.Instance != "" || !k.invitees.has(who.ID)):
		return k.rejoin(join, done)
	case who.ID != "":
		return k.admit(strings.Clone(who.ID), join, done)
	case k.members.byInstance[who.Instance] != nil:
		return k.replace(k.members.byInstance[who.Instance], join, done)
	case k.shutsOutNewcomers():
		return kerr.CoordinatorLoadInProgress // Every client tries again on this, and keeps its coordinator.
	case who.Instance == "" && join.TakesID:
		return k.invite(join, done)
	}
	return k.admit(k.newID(join), join, done)
}

func (k *classic) compatible(join Join) bool {
	return len(k.members.list) == 0 || join.ProtocolType == k.protocolType &&
		slices.ContainsFunc(join.Protocols, func(p Protocol) bool { return k.members.support(p.Name) })
}

func (k *classic) newID(join Join) string {
	return k.group.coordinator.newMemberID(cmp.Or(join.Member.Instance, join.ClientID))
}

// checkGrowth refuses for good what no broker would take, and retriably what this one cannot now.
func (k *classic) checkGrowth(members int, bytes int64) *kerr.Error {
	if len(k.members.list)+members > membersMax || bytes > 0 && k.members.bytes+bytes > rosterBytesMax {
		markGroupFull.Hit()
		return kerr.GroupMaxSizeReached
	}
	if !k.group.coordinator.hasRoom(k.group.id, 2*bytes) {
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// invite gives a client an id before it joins, so that its retries make one member and not many.
func (k *classic) invite(join Join, done func(Joined)) *kerr.Error {
	i := invitee{id: k.newID(join), expires: k.now().Add(join.SessionTimeout)}
	if err := k.checkGrowth(1, i.bytes()); err != nil {
		return err
	}
	k.invitees.add(i)
	k.wakeBy(i.expires)
	answer(k.group.coordinator, done, refusedJoin(i.id, kerr.MemberIDRequired))
	return nil
}

func (k *classic) admit(id string, join Join, done func(Joined)) *kerr.Error {
	m := &member{Identity: Identity{ID: id, Instance: strings.Clone(join.Member.Instance)}, Profile: join.clone(), newcomer: true}
	var typeBytes int64
	if len(k.members.list) == 0 {
		typeBytes = int64(len(join.ProtocolType))
	}
	if err := k.checkGrowth(1, m.bytes()+typeBytes); err != nil {
		return err
	}
	k.protocolType = strings.Clone(join.ProtocolType)
	k.invitees.remove(id)
	k.members.add(m)
	k.group.readersChanged()
	k.renew(m)
	k.awaitGeneration(m, done)
	return nil
}

func (k *classic) rejoin(join Join, done func(Joined)) *kerr.Error {
	m, err := k.identify(join.Member)
	if err != nil {
		return err
	}
	unchanged := sameProtocols(m.Protocols, join.Protocols)
	if err := k.checkGrowth(0, join.bytes()-m.Profile.bytes()); err != nil {
		return err
	}
	k.update(m, m.ID, join)
	k.renew(m)
	// A stable group's leader joins to ask for a rebalance, say because a topic has grown.
	// Anyone else who has nothing new to say has only missed our answer.
	if unchanged && (k.state == CompletingRebalance || k.state == Stable && m.ID != k.leader) {
		markJoinUnchanged.Hit()
		k.answerJoin(m, k.joined(m), done)
		return nil
	}
	k.awaitGeneration(m, done)
	return nil
}

// replace gives a static member's place and assignment to its next incarnation.
func (k *classic) replace(m *member, join Join, done func(Joined)) *kerr.Error {
	id, oldLeader := k.newID(join), k.leader
	if err := k.checkGrowth(0, join.bytes()-m.Profile.bytes()); err != nil {
		return err
	}
	k.refuseWaiting(m, kerr.FencedInstanceID)
	if k.leader == m.ID {
		k.leader = id
	}
	k.update(m, id, join)
	k.renew(m)
	// In a rebalance the leader may already be assigning to the old id.
	if k.state != Stable || k.members.vote() != k.protocol {
		k.awaitGeneration(m, done)
		return nil
	}
	markInstanceReturned.Hit()
	joined := k.joined(m)
	if join.SkipsAssignment {
		joined.SkipAssignment = m.ID == k.leader
	} else {
		// A client that saw itself as the leader would assign, and a stable group would ignore it.
		joined.Leader, joined.Members = oldLeader, nil
	}
	k.save(Stable)
	k.answerJoin(m, joined, done)
	return nil
}

func (k *classic) update(m *member, id string, join Join) {
	if m.reader() != join.reader() {
		k.group.readersChanged()
	}
	k.members.update(m, func() { m.ID, m.Profile = id, join.clone() })
}

func (k *classic) awaitGeneration(m *member, done func(Joined)) {
	if earlier := k.takeJoin(m); earlier != nil {
		markJoinRepeated.Hit()
		answer(k.group.coordinator, earlier, refusedJoin(m.ID, kerr.RebalanceInProgress))
	}
	m.joined = done
	k.joining++
	k.prepare()
	if m.newcomer {
		k.gatherMore()
	}
	k.completeIfJoined()
}

// takeJoin returns nil unless the member's join is waiting.
func (k *classic) takeJoin(m *member) (done func(Joined)) {
	if done, m.joined = m.joined, nil; done != nil {
		k.joining--
	}
	return done
}

func (k *classic) joined(m *member) Joined {
	joined := Joined{MemberID: m.ID, Generation: k.generation, ProtocolType: k.protocolType, Protocol: k.protocol, Leader: k.leader}
	if m.ID == k.leader {
		for _, other := range k.members.list {
			joined.Members = append(joined.Members, Member{Identity: other.Identity, Metadata: other.metadata(k.protocol)})
		}
	}
	return joined
}

// answerJoin holds the answer back until what it says is synced. The group moves on meanwhile,
// just as it would while the answer crossed a slow network.
func (k *classic) answerJoin(m *member, joined Joined, done func(Joined)) {
	m.held++
	k.group.whenSynced(func(err *kerr.Error) {
		m.held--
		k.renew(m)
		if err != nil {
			joined = refusedJoin(joined.MemberID, err)
		}
		answer(k.group.coordinator, done, joined)
	})
}
