// Package cluster joins a node's roles together. A single node is a cluster of one: its broker
// applies only what its master has committed to the raft log.
//
// Like the core it is deterministic, and all of it must be called on the loop.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/cluster/internal/agent"
	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// A stop hands work over for at most leaveMax, and then waits for the masters for at most stopMax.
const leaveMax, stopMax = 4 * time.Second, time.Second

// ErrNotBroker is the answer of a node without that role to what only a broker can do.
var ErrNotBroker = errors.New("this node is not a broker")

// Node is one process's part in a cluster.
type Node struct {
	env    env.Env
	config Config
	link   *link.Link
	// Every node has a master, which holds its identity, and an agent. The rest follow its roles.
	master   *master.Master
	agent    *agent.Agent
	guard    *core.Guard
	broker   *core.Broker
	history  *core.History
	archiver *core.Archiver

	// expected is the cluster whose bucket a node with no past has been given.
	expected  meta.ClusterID
	tier      Tier
	upstreams env.Upstreams
	former    *vault.Former
	ready     bool
	calls     calls
	meter     meter
	past      *measure.History
}

// NewNode checks the settings and binds the node's ports.
func NewNode(e env.Env, config Config) (n *Node, err error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	n = &Node{env: e, config: config, guard: core.NewGuard(e, config.Access), calls: calls{waiting: map[uint64]*call{}}}
	n.link, err = link.New(e, link.Config{Node: config.Node, Listen: config.listen(), Address: n.addressOf, Handle: n.handle,
		Cluster: n.cluster})
	if err != nil {
		return nil, err
	}
	if config.Roles.Has(BrokerRole) {
		if n.broker, err = core.NewBroker(e, config.Config, n.guard); err != nil {
			n.link.Close()
			return nil, err
		}
	}
	return n, nil
}

// Address is the host and port that Kafka clients connect to, or empty if the node is no broker.
func (n *Node) Address() string {
	if n.broker == nil {
		return ""
	}
	return n.broker.Address()
}

// ClusterAddress is the host and port that other nodes connect to, or empty if they do not.
func (n *Node) ClusterAddress() string { return n.link.Address() }

// UseUpstreams gives an archiver its driver. It comes before Start.
func (n *Node) UseUpstreams(upstreams env.Upstreams) { n.upstreams = upstreams }

// cluster is the one that the node's data belongs to, or else its bucket.
func (n *Node) cluster() meta.ClusterID { return cmp.Or(n.master.Cluster(), n.expected) }

// addressOf prefers the flags, which the operator can correct while no master answers.
func (n *Node) addressOf(node meta.NodeID) string {
	address := n.config.Masters.address(node)
	if n.agent != nil {
		address = cmp.Or(address, n.agent.AddressOf(node))
		if known := n.agent.State().Broker(node); known != nil {
			address = cmp.Or(address, known.Peer)
		}
	}
	if known := n.master.State().Broker(node); known != nil {
		address = cmp.Or(address, known.Peer)
	}
	return address
}

func (n *Node) handle(message *link.Message) {
	switch ours := n.cluster(); {
	case message.Raft || message.Beat != nil:
		n.master.Handle(message)
	case n.agent == nil:
	case message.Update != nil && message.Update.Refused != "":
		n.agent.Handle(message)
	case ours != (meta.ClusterID{}) && message.Cluster != ours:
	case message.Update != nil:
		n.agent.Handle(message)
	case message.Call != 0:
		n.answer(message)
	case message.Answer != 0:
		n.calls.end(message.Answer, message.Blobs, nil)
	}
}

// Start recovers the data directories and calls done once the node serves, which in a cluster
// waits for the masters. If it cannot, it has stopped by the time it calls done. The methods
// below are for a node that serves.
func (n *Node) Start(disks []env.Disk, done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		err := n.start(t, disks)
		if err != nil {
			n.stop(t)
		}
		done(err)
	})
}

func (n *Node) start(t *env.Task, disks []env.Disk) error {
	switch {
	case len(disks) == 0:
		return errors.New("a node needs a data directory")
	case !n.config.isAlone() && n.tier.Remote == nil:
		return errors.New("a cluster needs a tier that every node reaches: give each the same --tier")
	case n.config.Roles.Has(ArchiverRole) && n.upstreams == nil:
		return errors.New("an archiver needs a driver for its sources")
	}
	m := master.New(n.env, n.config.Node)
	journal, home, err := core.OpenMasterJournal(t, n.env, n.config.Config, disks, m)
	if err != nil {
		return err
	}
	m.Open(journal)
	n.master = m
	tier := n.openTier()
	err = n.join(t, tier)
	if err == nil && tier == nil && (n.agent.State().Catalog.Remote || len(n.agent.State().Catalog.Chains) > 0) {
		err = errNoTier
	}
	if err != nil {
		return err
	}
	if err := n.guard.Start(t, n.agent); err != nil {
		return err
	}
	if tier != nil {
		tier.Vault = n.agent
	}
	return n.startRoles(t, home, disks, tier)
}

func (n *Node) startRoles(t *env.Task, home env.Disk, disks []env.Disk, tier *core.Tier) error {
	roles := n.config.Roles
	if tier == nil && roles.Has(HistoryRole|ArchiverRole) {
		return fmt.Errorf("the roles %s need a tier", roles)
	}
	if roles.Has(HistoryRole) {
		config := n.config.Config
		if n.broker != nil {
			config.MemoryBytes /= 8
		}
		n.history = core.NewHistory(n.env, config, n.agent, tier)
	}
	if n.broker != nil {
		if err := n.broker.Start(t, n.agent, home, disks, tier); err != nil {
			return err
		}
	}
	if roles.Has(ArchiverRole) {
		n.archiver = core.StartArchiver(n.env, n.config.Config, n.agent, tier, n.upstreams)
	}
	n.agent.Ready()
	if n.ready = true; n.broker != nil {
		n.record()
	}
	return n.agent.Await(t, "a vote among the masters", func() bool {
		self := n.agent.State().Broker(n.config.Node)
		return self.Voter && n.master.IsInTouch() || !self.WantsVote() || n.master.IsAlone()
	})
}

// Stop calls done when all that was acknowledged is synced and the clients have been let go. In a
// cluster it first hands over whatever would otherwise fail over.
func (n *Node) Stop(done func()) {
	n.env.Tasks.Go(func(t *env.Task) {
		if n.broker != nil {
			n.broker.Leave(t, n.env.Clock.Now().Add(leaveMax))
		}
		n.master.Resign(t)
		n.stop(t)
		done()
	})
}

func (n *Node) stop(t *env.Task) {
	n.ready = false
	if n.archiver != nil {
		n.archiver.Stop()
	}
	if n.agent != nil && !n.config.isAlone() {
		n.env.Clock.After(stopMax, n.agent.Stop)
	}
	if n.broker != nil {
		n.broker.Stop(t)
	}
	if n.agent != nil {
		n.agent.Stop()
	}
	if n.master != nil {
		n.master.Stop(t)
	}
	n.link.Close()
}

// Losses returns the loss ledger, oldest entry first.
func (n *Node) Losses() []core.Loss { return core.Losses(n.agent.State()) }

// Status describes the node's broker as it is now.
func (n *Node) Status() (status core.Status) {
	if n.broker != nil {
		status = n.broker.Status()
	}
	status.JournalFence = cmp.Or(n.master.Err(), n.agent.Err(), status.JournalFence)
	return status
}

// asBroker runs work in a task, on a node that has that role.
func (n *Node) asBroker(work func(*env.Task) error, done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		if n.broker == nil {
			done(ErrNotBroker)
		} else {
			done(work(t))
		}
	})
}

// Release lifts the fences of a data directory, by recovering it as a restart would.
func (n *Node) Release(directory string, done func(error)) {
	n.asBroker(func(t *env.Task) error { return n.broker.Release(t, directory) }, done)
}

// AddDirectory recovers another data directory, and has new partitions placed there too.
func (n *Node) AddDirectory(disk env.Disk, done func(error)) {
	n.asBroker(func(t *env.Task) error { return n.broker.AddDirectory(t, disk) }, done)
}

// Drain begins to move the partitions of a data directory to the others, through the tier, or with
// cancel stops that. It goes on after a restart, and Status shows how far it has come.
func (n *Node) Drain(directory string, cancel bool, done func(error)) {
	n.asBroker(func(t *env.Task) error { return n.broker.Drain(t, directory, cancel) }, done)
}
