package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// canvassPatience is short, since a status is wanted most when some nodes are silent.
const canvassPatience = 2 * time.Second

// canvass puts a question to some nodes side by side, and shows heard each answer as it comes.
func canvass[In, Out any](t *env.Task, n *Node, q question[In, Out], nodes []meta.NodeID, in In, heard func(meta.NodeID, Out)) {
	wait.Each(t, n.env.Tasks, nodes, func(t *env.Task, _ int, node meta.NodeID) {
		if out, err := q.ask(t, n, node, in); err == nil {
			heard(node, out)
		}
	})
}

// errandMax is how long a broker that shows signs of life may take to read a whole disk, or the tier.
const errandMax = 24 * time.Hour

// errand asks one node, or with zero this one.
func errand[In, Out any](n *Node, q question[In, Out], node core.NodeID, in In, done func(Out, error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		if node != 0 && n.agent.State().Broker(node) == nil {
			done(*new(Out), fmt.Errorf("%w: %d", ErrUnknownNode, node))
			return
		}
		done(q.ask(t, n, cmp.Or(node, n.config.Node), in))
	})
}

// answered is one node's answer, or why it gave none.
type answered[Out any] struct {
	node core.NodeID
	out  Out
	err  error
}

// askBrokers asks, side by side, each broker that is running or should be.
func (q question[In, Out]) askBrokers(t *env.Task, n *Node, in In) (answers []answered[Out]) {
	state := n.agent.State()
	for _, node := range state.Brokers {
		if node.Serves(BrokerRole) || state.PartitionsOn(node.ID) > 0 {
			answers = append(answers, answered[Out]{node: node.ID})
		}
	}
	wait.Each(t, n.env.Tasks, answers, func(t *env.Task, i int, a answered[Out]) { answers[i].out, answers[i].err = q.ask(t, n, a.node, in) })
	return answers
}
