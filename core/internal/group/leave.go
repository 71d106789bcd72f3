package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Leave removes members, and returns an outcome for each unless the whole request fails. An
// operator may name a static member by its instance alone.
func (c *Coordinator) Leave(id string, leavers []Identity) ([]*kerr.Error, *kerr.Error) {
	defer c.deliver()
	g, err := c.findNamed(id)
	if err != nil {
		return nil, err
	}
	if g == nil {
		return slices.Repeat([]*kerr.Error{kerr.UnknownMemberID}, len(leavers)), nil
	}
	if g.consumer != nil {
		return g.consumer.dismissAll(leavers), nil
	}
	return g.classic.leaveAll(leavers), nil
}

func (k *classic) leaveAll(leavers []Identity) (outcomes []*kerr.Error) {
	before := len(k.members.list)
	for _, who := range leavers {
		outcomes = append(outcomes, k.leave(who))
	}
	if len(k.members.list) < before {
		k.prepare()
	}
	k.completeIfJoined()
	k.group.account()
	return outcomes
}

func (k *classic) leave(who Identity) *kerr.Error {
	if k.invitees.remove(who.ID) {
		return nil
	}
	if static := k.members.byInstance[who.Instance]; static != nil && who.ID == "" {
		who.ID = static.ID
	}
	m, err := k.identify(who)
	if err == nil {
		k.remove(m)
	}
	return err
}

func (k *consumer) dismissAll(leavers []Identity) (outcomes []*kerr.Error) {
	for _, who := range leavers {
		outcomes = append(outcomes, k.dismiss(who))
	}
	k.finish()
	return outcomes
}

// dismiss is an operator's removal of a member, which may be named by its instance alone.
func (k *consumer) dismiss(who Identity) *kerr.Error {
	m := k.byID[who.ID]
	if who.Instance != "" {
		m = k.byInstance[who.Instance]
	}
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case who.ID != "" && who.ID != m.ID:
		return kerr.FencedInstanceID
	case m.away:
		k.remove(m)
	default:
		k.fence(m, "an operator has removed it")
	}
	return nil
}
