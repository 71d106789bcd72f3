package cluster

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/health"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

var conditionQuestion = newQuestion("condition", canvassPatience, func(n *Node, t *env.Task, _ struct{}) (measure.Condition, error) {
	return n.condition(t), nil
})

func (n *Node) condition(t *env.Task) (c measure.Condition) {
	if n.broker != nil {
		c = n.broker.Condition(t)
	}
	if fence := n.Status().JournalFence; fence != nil {
		c.JournalFence = fence.Error()
	}
	return c
}

// Health asks every running node how it is, and judges the whole cluster. It needs no master.
func (n *Node) Health(done func(health.Status, error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		state, reports := n.agent.State(), map[meta.NodeID]*measure.Condition{}
		var others []meta.NodeID
		for _, node := range state.Brokers {
			if node.Presence == meta.Up && node.ID != n.config.Node {
				others, reports[node.ID] = append(others, node.ID), nil
			}
		}
		canvass(t, n, conditionQuestion, others, struct{}{}, func(node meta.NodeID, c measure.Condition) { reports[node] = &c })
		reports[n.config.Node] = new(n.condition(t))
		done(health.Judge(health.Evidence{State: state, Node: n.config.Node, ActiveMaster: n.agent.Leader(), Reports: reports}), nil)
	})
}

// ErrUnknownLoss is the answer to an id that no entry of the ledger has.
var ErrUnknownLoss = meta.ErrUnknownLoss

// Acknowledgement is what acknowledging entries of the ledger has done.
type Acknowledgement struct {
	// Acknowledged counts the entries that had not been before.
	Acknowledged int `json:"acknowledged"`
	// Unacknowledged counts those that are left.
	Unacknowledged int `json:"unacknowledged"`
}

// Acknowledge marks entries of the ledger as dealt with: those with the given ids, and all up to
// through. They stay in the ledger, but Health no longer counts them.
func (n *Node) Acknowledge(ids []int64, through int64, done func(Acknowledgement, error)) {
	n.agent.Propose(meta.Command{Acknowledge: &meta.Acknowledge{IDs: ids, Through: through}}, func(result meta.Result, err error) {
		done(Acknowledgement{result.Acknowledged, n.agent.State().Unacknowledged()}, err)
	})
}
