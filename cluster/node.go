// Package cluster joins a node's roles together. A single node is a cluster of one: its broker
// applies only what its master has committed to the raft log.
//
// Like the core it is deterministic, and all of it must be called on the loop.
package cluster

import (
	"cmp"
	"errors"

	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
)

// Config holds a node's settings.
type Config struct {
	core.Config
}

// DefaultConfig is the settings of a node that is given no flags.
func DefaultConfig() Config { return Config{Config: core.DefaultConfig()} }

// Node is one process's master and broker.
type Node struct {
	env    env.Env
	config Config
	broker *core.Broker
	master *master.Master
	tier   Tier
	former *vault.Former
	vault  *vault.Vault
}

// NewNode checks the settings and binds the node's port.
func NewNode(e env.Env, config Config) (*Node, error) {
	broker, err := core.NewBroker(e, config.Config)
	if err != nil {
		return nil, err
	}
	return &Node{env: e, config: config, broker: broker}, nil
}

// Address is the host and port that Kafka clients connect to.
func (n *Node) Address() string { return n.broker.Address() }

// Start recovers the data directories and calls done once the node serves clients. If it
// cannot, it has stopped by the time it calls done. The methods below are for a node that serves.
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
	if len(disks) == 0 {
		return errors.New("a node needs a data directory")
	}
	m := master.New(n.env, n.config.Node)
	journal, home, err := core.OpenMasterJournal(t, n.env, n.config.Config, disks, m)
	if err != nil {
		return err
	}
	n.master = m
	if err := m.Start(t, journal); err != nil {
		return err
	}
	tier, err := n.openTier(t)
	if err != nil {
		return err
	}
	return n.broker.Start(t, m, home, disks, tier)
}

// Stop calls done when all that was acknowledged is synced and the clients have been let go.
func (n *Node) Stop(done func()) {
	n.env.Tasks.Go(func(t *env.Task) {
		n.stop(t)
		done()
	})
}

func (n *Node) stop(t *env.Task) {
	if n.vault != nil {
		n.vault.Stop()
	}
	n.broker.Stop(t)
	if n.master != nil {
		n.master.Stop(t)
	}
}

// Losses returns the loss ledger, oldest entry first.
func (n *Node) Losses() []core.Loss { return n.broker.Losses() }

// Status describes the node's broker as it is now.
func (n *Node) Status() core.Status {
	status := n.broker.Status()
	status.JournalFence = cmp.Or(n.master.Err(), status.JournalFence)
	return status
}

// Release lifts the fences of a data directory, by recovering it as a restart would.
func (n *Node) Release(directory string, done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.broker.Release(t, directory)) })
}

// AddDirectory recovers another data directory, and has new partitions placed there too.
func (n *Node) AddDirectory(disk env.Disk, done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.broker.AddDirectory(t, disk)) })
}

// Drain begins to move the partitions of a data directory to the others, through the tier, or with
// cancel stops that. It goes on after a restart, and Status shows how far it has come.
func (n *Node) Drain(directory string, cancel bool, done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.broker.Drain(t, directory, cancel)) })
}
