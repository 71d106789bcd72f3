package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/health"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// A broker spends at most one part in historyShare of its memory on its recent past.
const historyShare = 256

// record samples the broker for as long as it serves. Steps end on the calendar's even seconds, so
// that those of different nodes cover the same time.
func (n *Node) record() {
	clock := n.env.Clock
	n.past = measure.NewHistory(n.config.MemoryBytes / historyShare)
	var await func()
	await = func() {
		began, wall := clock.Now(), clock.Wall()
		clock.After(wall.Add(measure.Step).Round(measure.Step).Sub(wall), func() {
			if n.ready {
				traffic, levels := n.broker.Sample()
				n.past.Record(clock.Now().Sub(began), traffic, levels)
				await()
			}
		})
	}
	await()
}

var samplesQuestion = newQuestion("samples", canvassPatience, func(n *Node, _ *env.Task, count int) ([]measure.Sample, error) {
	if n.past == nil {
		return nil, ErrNotBroker
	}
	return n.past.Latest(count), nil
})

// Activity gives the recent past of one broker, or with node zero of all together.
func (n *Node) Activity(node core.NodeID, span time.Duration, done func(measure.Activity, error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		var brokers []meta.NodeID
		for _, known := range n.agent.State().Brokers {
			if known.Roles.Has(BrokerRole) && known.Presence != meta.Removed && (node == 0 || node == known.ID) {
				brokers = append(brokers, known.ID)
			}
		}
		if node != 0 && len(brokers) == 0 {
			done(measure.Activity{}, fmt.Errorf("%w among the brokers: %d", ErrUnknownNode, node))
			return
		}
		var sums []measure.Sample
		ended, missing := n.env.Clock.Wall().UTC().Truncate(measure.Step), slices.Clone(brokers)
		canvass(t, n, samplesQuestion, brokers, int((span+measure.Step-1)/measure.Step), func(from meta.NodeID, samples []measure.Sample) {
			sums, missing = measure.Merge(sums, samples), slices.DeleteFunc(missing, func(id meta.NodeID) bool { return id == from })
		})
		done(measure.Activity{StepSeconds: measure.Step.Seconds(), SilentBrokers: append([]meta.NodeID{}, missing...), Points: measure.Points(sums, ended)}, nil)
	})
}

// Reading gives all that this node measures. It asks no other, and waits for no more than a moment.
func (n *Node) Reading(done func(measure.Reading, error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		reading := measure.Reading{Condition: n.condition(t)}
		if n.broker != nil {
			reading.Lags, reading.Requests = n.broker.GroupLags(t), new(n.broker.Requests())
		}
		state := n.agent.State()
		c := measure.Cluster{ID: state.Cluster.String(), Node: n.config.Node, ActiveMaster: n.agent.Leader(), Topics: len(state.Topics),
			RemoteTier: state.Catalog.Remote, Nodes: map[string]int{}, Losses: map[meta.Cause]int{}, Unacknowledged: map[meta.Cause]int{}}
		c.Partitions, c.Unserved = health.Partitions(state)
		for _, node := range state.Brokers {
			c.Nodes[node.State()]++
		}
		for _, loss := range state.Ledger {
			if c.Losses[loss.Cause]++; !loss.Acknowledged {
				c.Unacknowledged[loss.Cause]++
			}
		}
		reading.Cluster, reading.BudgetBytes = c, n.config.MemoryBytes
		done(reading, nil)
	})
}
