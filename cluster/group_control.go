package cluster

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// The controls below are kept by the masters, so any node takes them, and the group need not exist
// yet. Its coordinator acts on one at the next heartbeat of a member.

// FreezeGroup stops partitions from being taken from a group's members, or with false lets them be
// again. Those that have no owner are still given out.
func (n *Node) FreezeGroup(group string, frozen bool, done func(error)) {
	action := meta.UnfreezeGroup
	if frozen {
		action = meta.FreezeGroup
	}
	n.controlGroup(meta.ControlGroup{Group: group, Action: action}, done)
}

// RebalanceGroup has a group rebalance once, even if it is frozen. It does not wait for that.
func (n *Node) RebalanceGroup(group string, done func(error)) {
	n.controlGroup(meta.ControlGroup{Group: group, Action: meta.RebalanceGroup}, done)
}

// FrozenGroups names those of the whole cluster, in order.
func (n *Node) FrozenGroups() (groups []string) {
	for _, control := range n.agent.State().GroupControls.List {
		if control.Frozen {
			groups = append(groups, control.Group)
		}
	}
	return groups
}

func (n *Node) controlGroup(change meta.ControlGroup, done func(error)) {
	n.change(done, func(t *env.Task) error {
		// A name that is refused anyway must not get into the log, however long it is.
		err := change.Check()
		if err == nil {
			err = n.propose(t, meta.Command{ControlGroup: &change})
		}
		if errors.Is(err, meta.ErrGroupControl) {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		return err
	})
}
