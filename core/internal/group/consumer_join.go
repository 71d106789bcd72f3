package group

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
)

var (
	markSubscriberRejoined = cover.New("group: a consumer joins again under its id")
	markSubscriberReturned = cover.New("group: a static consumer returns to its partitions")
	markInstanceInUse      = cover.New("group: a static consumer's instance is still in use")
)

// join takes over done unless it returns an error.
func (k *consumer) join(beat Beat, done func(BeatReply)) (refusal BeatReply) {
	c, who := k.group.coordinator, Identity{ID: strings.Clone(beat.Member.ID), Instance: strings.Clone(beat.Member.Instance)}
	if who.ID == "" {
		who.ID = c.newMemberID(beat.From.ClientID)
	}
	if err := c.checkWritable(); err != nil {
		return BeatReply{Err: err}
	}
	// A join says everything, so what it leaves out is not inherited.
	beat.Topics, beat.Pattern = append([]string{}, beat.Topics...), new(textOr(beat.Pattern, ""))
	beat.Rack, beat.Assignor = new(textOr(beat.Rack, "")), new(textOr(beat.Assignor, ""))

	m, static := k.byID[who.ID], k.byInstance[who.Instance]
	switch {
	case m != nil && m.Instance != who.Instance:
		return refusedBeat(kerr.FencedInstanceID, "the member joined with another instance id")
	case m != nil:
		markSubscriberRejoined.Hit()
		refusal = k.rejoin(m, who.ID, beat)
	case static != nil && !static.away:
		markInstanceInUse.Hit()
		return refusedBeat(kerr.UnreleasedInstanceID,
			"another member has instance id %q: stop it, or if it has crashed wait %s for its session to end", who.Instance, c.session)
	case static != nil:
		markSubscriberReturned.Hit()
		m, refusal = static, k.rejoin(static, who.ID, beat)
	default:
		m = &subscriber{Identity: who, terms: terms{}.with(beat)}
		refusal = k.admit(m)
	}
	if refusal.Err == nil {
		k.answerBeat(m, beat, done)
	}
	return refusal
}

func (k *consumer) admit(m *subscriber) (refusal BeatReply) {
	if refusal = k.checkTerms(m, nil); refusal.Err == nil {
		k.add(m)
		k.membersChanged()
		k.advance(m)
	}
	return refusal
}

// rejoin does not yet believe that the member reads nothing, since the join may be the copy of one
// that was answered long ago. Its next heartbeat shows that, by an epoch that only a join is told.
func (k *consumer) rejoin(m *subscriber, id string, beat Beat) (refusal BeatReply) {
	subscribed := m.subscribed
	if refusal = k.amend(m, id, beat); refusal.Err != nil {
		return refusal
	}
	if m.subscribed != subscribed {
		m.assigned, m.revoking = nil, union(m.revoking, m.assigned)
	}
	if k.renew(m); m.fenced {
		k.membersChanged()
	}
	if m.away {
		k.grant(m)
	}
	if m.fenced || m.away || len(m.revoking) > 0 {
		m.fenced, m.away, m.epoch, m.revokeBy = false, false, joinEpoch, 0
		k.advance(m)
	}
	return BeatReply{}
}

// leave takes over done unless it returns an error.
func (k *consumer) leave(m *subscriber, epoch Generation, done func(BeatReply)) (refusal BeatReply) {
	if err := k.group.coordinator.checkWritable(); err != nil {
		return BeatReply{Err: err}
	}
	if epoch == awayEpoch && m.Instance != "" {
		k.release(m.assigned, m.revoking)
		m.assigned, m.revoking, m.revokeBy, m.away = nil, nil, 0, true
		k.renew(m)
	} else {
		k.remove(m)
	}
	left := k.change()
	k.hold(heldBeat{done: done, reply: BeatReply{MemberID: m.ID, Epoch: epoch}, said: left, needs: left})
	return BeatReply{}
}
