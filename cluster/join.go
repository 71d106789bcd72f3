package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/cluster/internal/agent"
	"github.com/sluice/sluice/cluster/internal/master"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

const (
	bucketTries = 4
	// bucketPatience is how long a node that has been in the cluster before waits for its bucket.
	bucketPatience = 2 * time.Second
)

// join starts the master, if the node is one, and returns once the cluster has taken the node in.
func (n *Node) join(t *env.Task, tier *core.Tier) error {
	m, c := n.master, n.config
	if err := n.findCluster(t, tier); err != nil {
		return err
	}
	masters := c.Masters.nodes()
	if c.Roles.Has(MasterRole) && m.IsMember() || len(masters) == 0 {
		masters = append([]meta.NodeID{c.Node}, masters...)
	}
	n.agent = agent.New(n.env, agent.Config{Link: n.link, Masters: masters, Alone: c.isAlone(), Lease: master.Lease,
		Join:        meta.Join{Node: c.Node, Peer: c.peer(n.link.Address()), Roles: c.Roles, Home: m.Home(), Rejoin: c.Rejoin},
		Directories: n.directories, Fenced: n.fenced})
	n.link.Start()
	if c.Roles.Has(MasterRole) {
		var journal *vault.Config
		if tier != nil {
			journal = &vault.Config{Bucket: tier.Bucket, Remote: n.tier.Remote != nil, Former: n.former, Interval: c.TierInterval}
		}
		if err := m.Start(n.link, journal); err != nil {
			return err
		}
		if err := m.AwaitTier(t); err != nil {
			return err
		}
	}
	if c.isAlone() && !m.IsAlone() {
		return errAmongOthers
	}
	if err := n.agent.Join(t); err != nil {
		return err
	}
	return m.Remember(t, n.agent.State().Cluster)
}

var errAmongOthers = errors.New("this node's data is part of a cluster: give --masters and --cluster-listen as before")

// findCluster ties a node with no past to the cluster whose bucket it has been given, or founds
// that. So a master that comes back on a blank disk never begins a second one.
func (n *Node) findCluster(t *env.Task, tier *core.Tier) error {
	m, c := n.master, n.config
	known := m.Cluster() != meta.ClusterID{}
	switch {
	case len(c.Masters) == 0 && !known:
		return m.Found(t)
	case c.isAlone() && !m.IsAlone():
		return errAmongOthers
	case m.IsAlone() && (c.isAlone() || !m.MembersMayChange()):
		return nil // It is about to lead, and checks the bucket then.
	case known:
		return n.checkBucket(t, tier.Bucket)
	}
	b := tier.Bucket
	b.Hushed = true
	for waited := 0; ; waited++ {
		var owner meta.ClusterID
		err := b.Persist(t, bucketTries, func() (err error) { owner, err = b.Owner(t); return err })
		switch {
		case err == nil:
			b.Hushed = false
			n.expected = owner
			return nil
		case !errors.Is(err, env.ErrNotFound):
			return fmt.Errorf("cannot use the tier %s: %w", b.Name(), err)
		case c.Masters.nodes()[0] == c.Node:
			return m.Found(t)
		case waited%100 == 20:
			n.env.Log.Warn("waiting for the first master to found the cluster: it must be running, with the same --tier",
				"node", c.Masters.nodes()[0], "tier", b.Name())
		}
		t.Sleep(n.env.Clock, 200*time.Millisecond)
	}
}

// checkBucket refuses a bucket that is not the cluster's, but does not wait out an outage.
func (n *Node) checkBucket(t *env.Task, b *bucket.Bucket) error {
	var ended bell.Bell
	var err error
	n.env.Tasks.Go(func(t *env.Task) {
		err = b.Check(t, n.master.Cluster())
		ended.Ring(n.env.Clock)
	})
	ended.WaitUpTo(t, n.env.Clock, bucketPatience)
	switch {
	case errors.Is(err, env.ErrNotFound):
		return fmt.Errorf("%w: %s has no %s: give every node the same --tier, and mount it", bucket.ErrUnfit, b.Name(), bucket.IdentityKey)
	case errors.Is(err, bucket.ErrUnfit):
		return err
	case errors.Is(err, env.ErrRefused):
		return fmt.Errorf("cannot use the tier %s: %w", b.Name(), err)
	}
	return nil
}

func (n *Node) fenced(cause error) {
	if n.broker != nil {
		n.broker.FenceTier(cause)
	}
	if n.archiver != nil {
		n.archiver.Stop()
	}
}
