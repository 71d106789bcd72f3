package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

// Summary is a group as it is listed.
type Summary struct {
	ID string
	// Type names the group protocol, as Kafka does.
	Type  string
	State State
	// ProtocolType is empty for a group that only keeps offsets.
	ProtocolType string
}

// Description is a group with its members.
type Description struct {
	Summary
	// Protocol, and the members' metadata and assignments, are given only for a stable group.
	Protocol string
	Members  []Member
	// Committers have lately committed without being members.
	Committers []Committer
}

func (g *group) summary() Summary {
	return Summary{ID: g.id, Type: "classic", State: g.classic.state, ProtocolType: g.classic.protocolType}
}

// List gives the groups that this node coordinates.
func (c *Coordinator) List() (groups []Summary, err *kerr.Error) {
	if c.checkServing() != nil {
		return nil, kerr.CoordinatorNotAvailable
	}
	for _, g := range c.groups() {
		if c.isCurrent(g.partition.index) {
			groups = append(groups, g.summary())
		}
	}
	return groups, nil
}

// Describe gives a group that does not exist as Dead.
func (c *Coordinator) Describe(id string) (Description, *kerr.Error) {
	g, err := c.find(id)
	if g == nil {
		return Description{Summary: Summary{ID: id, State: Dead}}, err
	}
	description := Description{Summary: g.summary(), Committers: slices.Clone(g.committers.list)}
	stable := g.classic.state == Stable
	if stable {
		description.Protocol = g.classic.protocol
	}
	for _, m := range g.classic.members.list {
		shown := Member{Identity: m.Identity, Principal: m.Principal, ClientID: m.ClientID, ClientHost: m.ClientHost}
		shown.Topics, _ = m.topics(g.classic.protocolType)
		if stable {
			shown.Metadata, shown.Assignment = m.metadata(g.classic.protocol), m.assignment
		}
		if g.classic.protocolType == consumerProtocol {
			shown.Partitions = assignedPartitions(c.master.State(), shown.Assignment)
		}
		description.Members = append(description.Members, shown)
	}
	return description, nil
}

// Delete removes a group that has no members, with its offsets.
func (c *Coordinator) Delete(id string, done func(*kerr.Error)) {
	defer c.deliver()
	g, err := c.find(id)
	switch {
	case err != nil:
	case g == nil:
		err = kerr.GroupIDNotFound
	case g.classic.state != Empty:
		err = kerr.NonEmptyGroup
	default:
		err = c.checkWritable()
	}
	if err != nil {
		answer(c, done, err)
		return
	}
	g.classic.invitees = invitees{}
	g.write(record{kind: kindDelete})
	g.answerWhenSaved(true, done)
}

// Forgotten is the outcome of Forget.
type Forgotten struct {
	Err *kerr.Error
	// Subscribed holds the topics whose offsets were kept because a member reads them.
	Subscribed map[meta.TopicID]bool
}

// Forget removes offsets of a group, except those of topics that it is reading.
func (c *Coordinator) Forget(id string, keys []meta.Key, done func(Forgotten)) {
	defer c.deliver()
	g, err := c.findNamed(id)
	switch {
	case err != nil:
	case g == nil:
		err = kerr.GroupIDNotFound
	case g.classic.state != Empty && g.classic.protocolType != consumerProtocol:
		err = kerr.NonEmptyGroup
	default:
		err = c.checkWritable()
	}
	if err != nil {
		answer(c, done, Forgotten{Err: err})
		return
	}
	reading, subscribed := g.classic.subscription(), map[meta.TopicID]bool{}
	var unread []meta.Key
	for _, key := range keys {
		if reading.has(c.master.State().Topic(key.Topic)) {
			subscribed[key.Topic] = true
		} else if key.Index >= 0 {
			unread = append(unread, key)
		}
	}
	if len(unread) > 0 {
		slices.SortFunc(unread, meta.Key.Compare)
		g.write(record{kind: kindForget, keys: slices.Compact(unread)})
	}
	g.answerWhenSaved(len(unread) > 0, func(err *kerr.Error) { done(Forgotten{Err: err, Subscribed: subscribed}) })
}
