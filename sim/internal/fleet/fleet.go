// Package fleet does for a whole cluster what package run does for one node: a storm, a calm and a
// last reading, with the same clients and checks.
package fleet

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/client"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/internal/watch"
	"github.com/sluice/sluice/sim/world"
)

const (
	// patience is how long each step of the calm may take.
	patience = 5 * time.Minute
	// settling lets requests that were given up for lost arrive.
	settling = 15 * time.Second
	// eventsMax ends a run in which something spins without letting time pass.
	eventsMax = 10_000_000
)

// Fleet is one simulation of a cluster.
type Fleet struct {
	world *world.World
	mix   mix.Mix
	r     mix.Dice
	// History and Crashes are complete once Play has returned or panicked.
	History *check.History
	Crashes int

	tasks    *env.Tasks
	crowd    *client.Crowd
	bucket   *world.Bucket
	masters  cluster.Masters
	nodes    []*node
	operator operator
	// alone lasts until the first node is joined by the others.
	alone, calm bool
}

// New prepares a run in an empty world.
func New(w *world.World, m mix.Mix) *Fleet {
	f := &Fleet{world: w, mix: m, r: mix.Dice{Rand: w.Rand("fleet")}, tasks: new(env.Tasks), alone: m.Cluster.GrowsAt > 0,
		History: check.NewHistory(w.Now, len(m.Disks), m.Node.MaxExposed), bucket: w.AddBucket("bucket", m.Tier.Bucket)}
	f.operator = operator{Fleet: f}
	f.History.Clustered()
	w.Network().SetDefaultLink(m.Link)
	for i, roles := range m.Cluster.Roles {
		if n := f.addNode(roles); i < m.Cluster.Masters {
			f.masters = append(f.masters, cluster.Master{Node: n.id, Address: n.name + clusterPort})
		}
	}
	return f
}

// Play goes through the whole run. It panics if a node does.
func (f *Fleet) Play() {
	defer f.tasks.Stop()
	var brokers []string
	for _, n := range f.nodes {
		if n.roles.Has(cluster.BrokerRole) {
			brokers = append(brokers, n.name)
		}
	}
	f.crowd = client.Start(f.world, f.History, f.mix, f.tasks, brokers...)
	f.crowd.Nodes = f.running
	f.crowd.Port = f.port
	f.form()
	f.unleash()
	watch.Start(f.world, f.History, f.mix.Storm, f.running)
	f.pass(f.mix.Storm)

	if !f.becalm() || !f.finish("the clients to finish") {
		return
	}
	f.pass(settling)
	if !f.await(check.Progress, "every partition to be served where it belongs", f.settled) || !f.await(check.Agreed, "the nodes to agree", f.agreed) {
		return
	}
	f.operator.checkSettings(f.nodes[0].Overview())
	if f.crowd.Audit(f.ledger); !f.finish("the last reading") {
		return
	}
	f.History.JudgeAcknowledgements(f.ledger())
	f.History.Judge()
	f.readStranded()
}

func (f *Fleet) form() {
	f.nodes[0].enlist()
	others := func() {
		for _, n := range f.nodes[1:] {
			if !f.mix.Cluster.Spare || n != f.spare() {
				n.enlist()
			}
		}
	}
	if !f.alone {
		others()
		return
	}
	f.world.After(f.mix.Cluster.GrowsAt, func() {
		markGrown.Hit()
		f.alone = false
		others()
	})
}

func (f *Fleet) spare() *node { return f.nodes[len(f.nodes)-1] }

// members lists the nodes that are meant to run.
func (f *Fleet) members() []*node {
	return slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return !n.enlisted })
}

// idle lists the members that serve, whatever their roles and whether or not they are cut off.
func (f *Fleet) idle() []*node {
	return slices.DeleteFunc(f.members(), func(n *node) bool { return !n.idle() })
}

func (f *Fleet) running() (nodes []client.Node) {
	for _, n := range f.idle() {
		nodes = append(nodes, client.Node{Node: n.Node, Host: n.name})
	}
	return nodes
}

func (f *Fleet) port(r mix.Dice) *cluster.Node {
	if idle := f.idle(); len(idle) > 0 {
		return mix.OneOf(r, idle...).Node
	}
	return nil
}

func (f *Fleet) whole() bool {
	return !slices.ContainsFunc(f.nodes, func(n *node) bool { return n.enlisted && !n.idle() })
}

func (f *Fleet) ledger() []core.Loss { return f.nodes[0].Losses() }

func (f *Fleet) pass(d time.Duration) { f.world.RunUntil(f.spinning, d) }

func (f *Fleet) spinning() bool {
	if f.world.Events() > eventsMax {
		panic(fmt.Sprintf("the run has taken more than %d events", eventsMax))
	}
	return false
}

func (f *Fleet) await(promise check.Check, what string, holds func() bool) bool {
	const poll = 100 * time.Millisecond
	for deadline := f.world.Now() + patience; !holds(); f.pass(poll) {
		if f.world.Now() >= deadline {
			f.History.Violate(promise, "waited %s for %s; busy: %v; nodes: %v", patience, what, f.crowd.Busy(), f.members())
			return false
		}
	}
	return true
}

// finish keeps tidying, since a change of state that timed out may yet be made.
func (f *Fleet) finish(what string) bool {
	return f.await(check.Progress, what, func() bool { return f.operator.tidy() && len(f.crowd.Busy()) == 0 })
}

// becalm ends the faults, and has the operator undo whatever keeps clients from finishing.
func (f *Fleet) becalm() bool {
	f.world.Tracef("run", "the calm begins")
	f.calm = true
	f.world.Network().Calm()
	f.bucket.Calm()
	for _, n := range f.nodes {
		n.resume()
		for _, disk := range n.disks {
			disk.Calm()
		}
	}
	if !f.await(check.Progress, "the nodes to start", f.whole) {
		return false
	}
	for _, n := range f.members() {
		n.repair()
	}
	if !f.await(check.Progress, "the nodes to be repaired", f.whole) || !f.await(check.Progress, "the operator's calls", f.operator.tidy) {
		return false
	}
	f.crowd.Stop()
	return true
}

func (f *Fleet) settled() bool {
	if !f.whole() {
		return false
	}
	overview := f.nodes[0].Overview()
	return overview.ActiveMaster != 0 && overview.Unserved == 0 && overview.Moving == 0
}

func (f *Fleet) agreed() bool {
	first := f.nodes[0].Overview()
	return !slices.ContainsFunc(f.members(), func(n *node) bool {
		overview := n.Overview()
		overview.Node = first.Node
		return !reflect.DeepEqual(overview, first) || !slices.Equal(n.Losses(), f.ledger())
	})
}

func (f *Fleet) readStranded() {
	for _, n := range f.members() {
		for _, disk := range n.disks {
			for _, file := range disk.Files() {
				if !strings.HasSuffix(file.Name, core.StrandedSuffix) {
					continue
				}
				err := core.ReadStranded(bytes.NewReader(disk.ReadFile(file.Name)), func(topic string, record core.Record) error {
					if topic != client.ArchiveName {
						f.History.Stranded(topic, record)
					}
					return nil
				})
				if err != nil {
					f.History.Violate(check.Intact, "%s on %s cannot be read: %v", file.Name, n.name, err)
				}
			}
		}
	}
}
