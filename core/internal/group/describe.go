package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Kafka's names for the group protocols.
const (
	ClassicType  = "classic"
	ConsumerType = "consumer"
)

// Summary is a group as it is listed.
type Summary struct {
	ID string
	// Type is ClassicType or ConsumerType.
	Type  string
	State State
	// ProtocolType is empty for a group that only keeps offsets.
	ProtocolType string
}

// Description is a group with its members.
type Description struct {
	Summary
	// Protocol is the assignor. A classic group gives it, and its members' metadata and assignments,
	// only while it is stable.
	Protocol string
	// Generation is the epoch of a group of the consumer protocol.
	Generation Generation
	Members    []Member
	// Committers have lately committed without being members.
	Committers []Committer
}

func (g *group) summary() Summary {
	if g.consumer != nil {
		return Summary{ID: g.id, Type: ConsumerType, State: g.consumer.state(), ProtocolType: consumerProtocol}
	}
	return Summary{ID: g.id, Type: ClassicType, State: g.classic.state, ProtocolType: g.classic.protocolType}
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
	if g.consumer != nil {
		g.consumer.describe(&description)
	} else {
		g.classic.describe(&description)
	}
	return description, nil
}

func (k *classic) describe(description *Description) {
	stable := k.state == Stable
	if description.Generation = k.generation; stable {
		description.Protocol = k.protocol
	}
	for _, m := range k.members.list {
		shown := Member{Identity: m.Identity, Principal: m.Principal, ClientID: m.ClientID, ClientHost: m.ClientHost}
		shown.Topics, _ = m.topics(k.protocolType)
		if stable {
			shown.Metadata, shown.Assignment = m.metadata(k.protocol), m.assignment
		}
		if k.protocolType == consumerProtocol {
			shown.Partitions = assignedPartitions(k.group.coordinator.master.State(), shown.Assignment)
		}
		description.Members = append(description.Members, shown)
	}
}

func (k *consumer) describe(description *Description) {
	description.Protocol, description.Generation = k.assignor(), k.epoch
	for _, m := range k.list {
		shown := Member{Identity: m.Identity, Principal: m.Principal, ClientID: m.ClientID, ClientHost: "/" + m.Host,
			Topics: m.topics, Partitions: union(m.assigned, m.revoking), Epoch: m.epoch, Rack: m.rack, Pattern: m.pattern, Target: m.target}
		if m.away {
			shown.Epoch = awayEpoch
		}
		description.Members = append(description.Members, shown)
	}
}
