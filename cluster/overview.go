package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
)

// Overview is the cluster as one node knows it.
type Overview struct {
	Cluster string      `json:"cluster"`
	Node    core.NodeID `json:"node"`
	// ActiveMaster is zero while none answers. The rest may then be out of date.
	ActiveMaster core.NodeID       `json:"active_master"`
	Settings     map[string]string `json:"settings"`
	Nodes        []NodeStatus      `json:"nodes"`
	// Unserved counts the partitions whose broker or directory is gone, and Moving those that are to move.
	Unserved int `json:"unserved_partitions"`
	Moving   int `json:"moving_partitions"`
}

// NodeStatus is one node of a cluster.
type NodeStatus struct {
	ID    core.NodeID `json:"id"`
	Roles []string    `json:"roles"`
	// State is "joining", "online", "read-only", "write-only", "draining", "offline", "lost" or "removed".
	State string `json:"state"`
	// Voter means that it is one of the masters now.
	Voter          bool   `json:"voter"`
	Address        string `json:"address"`
	ClusterAddress string `json:"cluster_address"`
	Partitions     int    `json:"partitions"`
	// GroupPartitions counts its share of the internal partitions that groups are hashed to.
	GroupPartitions int               `json:"group_partitions"`
	Settings        map[string]string `json:"settings"`
	Directories     []DirectoryStatus `json:"directories"`
}

// DirectoryStatus is one data directory, as the master knows it.
type DirectoryStatus struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// State is "sound", "draining", "failing", "fenced" or "absent".
	State          string `json:"state"`
	Partitions     int    `json:"partitions"`
	BytesPerSecond int64  `json:"bytes_per_second"`
}

// Overview describes the cluster from the node's own copy of the metadata.
func (n *Node) Overview() Overview {
	state := n.agent.State()
	o := Overview{Cluster: state.Cluster.String(), Node: n.config.Node, ActiveMaster: n.agent.Leader(), Settings: copyOf(state.Settings)}
	for _, node := range state.Brokers {
		status := describeNode(state, node)
		// A master that is alone keeps no watch, so it never enters its own vote in the metadata.
		status.Voter = status.Voter || node.ID == o.ActiveMaster
		o.Nodes = append(o.Nodes, status)
	}
	for _, topic := range state.Topics {
		for _, p := range topic.Partitions {
			if store := state.Store(p.Store); store == nil || store.Absent || !state.Broker(p.Node).Serves(BrokerRole) {
				o.Unserved++
			}
			if state.Leaves(topic, p) {
				o.Moving++
			}
		}
	}
	return o
}

func copyOf(settings map[string]string) map[string]string {
	copied := map[string]string{}
	maps.Copy(copied, settings)
	return copied
}

func describeNode(state *meta.State, node *meta.Broker) NodeStatus {
	status := NodeStatus{ID: node.ID, Roles: strings.Split(node.Roles.String(), ","), State: node.State(), Voter: node.Voter,
		ClusterAddress: node.Peer, Partitions: state.PartitionsOn(node.ID), Settings: copyOf(node.Settings), Directories: []DirectoryStatus{}}
	if host := node.Host; strings.Contains(host, ":") {
		status.Address = fmt.Sprintf("[%s]:%d", host, node.Port)
	} else if host != "" {
		status.Address = fmt.Sprintf("%s:%d", host, node.Port)
	}
	status.GroupPartitions = len(slices.DeleteFunc(slices.Clone(state.GroupOwners), func(owner meta.NodeID) bool { return owner != node.ID }))
	for _, store := range state.Stores {
		if store.Node == node.ID && store.Shared() {
			status.Directories = append(status.Directories, DirectoryStatus{ID: directoryID(store), Name: store.Name, State: directoryState(store),
				Partitions: state.PartitionsIn(store.ID), BytesPerSecond: store.Load})
		}
	}
	return status
}

func directoryID(store *meta.Store) string { return strconv.FormatUint(uint64(store.ID), 16) }

func directoryState(store *meta.Store) string {
	switch {
	case store.Absent:
		return "absent"
	case store.Fenced:
		return "fenced"
	case store.Failing:
		return "failing"
	case store.Draining:
		return "draining"
	}
	return "sound"
}
