package cluster

import (
	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
)

// OwnerOf gives a partition's broker, or zero.
func (n *Node) OwnerOf(topic string, index int32) core.NodeID {
	if p := n.agent.State().TopicNamed(topic).Partition(meta.Index(index)); p != nil {
		return p.Node
	}
	return 0
}

// Metadata encodes the node's own copy of the state.
func (n *Node) Metadata() string { return string(n.agent.State().Encode()) }

// ForgetMaster lets go of all that the master of a dead node held, so that this can be weighed.
func (n *Node) ForgetMaster() { *n.master = master.Master{} }

// TierEndOf gives the first offset of a partition that the tier lacks.
func (n *Node) TierEndOf(topic string, index int32) int64 {
	return int64(n.agent.State().TopicNamed(topic).Partition(meta.Index(index)).Tier.End)
}

// CatalogEntries counts the shared objects and pages that the metadata itself lists.
func (n *Node) CatalogEntries() int { return len(n.agent.State().Catalog.Chain(meta.Shared).Entries) }
