package cluster

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// Tier is the drivers of a node's tier. Any may be nil.
type Tier struct {
	// Folder is the default tier, which lies in a data directory and so is no second copy.
	Folder env.Objects
	// Remote takes its place, and whatever it holds.
	Remote env.Objects
	// Cache keeps what readers that are far behind have read. Losing it loses nothing.
	Cache env.Disk
}

// UseTier comes before Start. A node without a tier keeps everything in its logs.
func (n *Node) UseTier(tier Tier) { n.tier = tier }

var errNoTier = errors.New("this cluster keeps records in a tier, and the node has been given none")

// openTier gives nil for a node that has none.
func (n *Node) openTier() *core.Tier {
	objects := n.tier.Remote
	switch {
	case objects == nil && n.tier.Folder == nil:
		return nil
	case objects == nil:
		objects = n.tier.Folder
	case n.tier.Folder != nil:
		n.former = vault.NewFormer(n.env, n.tier.Folder, objects)
		objects = n.former
	}
	return &core.Tier{Bucket: bucket.New(n.env, objects), Cache: n.tier.Cache, Peers: peers{n}}
}

// FlushTier calls done once the bucket alone has all that any broker acknowledged before the call.
// It waits out an outage.
func (n *Node) FlushTier(done func(error)) {
	n.change(done, func(t *env.Task) (err error) {
		if n.broker != nil {
			err = n.broker.FlushTier(t)
		}
		return errors.Join(err, n.flushOthers(t))
	})
}

func (n *Node) flushOthers(t *env.Task) (err error) {
	state := n.agent.State()
	wait.Each(t, n.env.Tasks, state.Brokers, func(t *env.Task, _ int, node *meta.Broker) {
		switch id := node.ID; {
		case id == n.config.Node:
		case node.Serves(BrokerRole):
			refusal, failure := env.Await(t, func(done func([][]byte, error)) { n.call(id, &link.Message{Flush: true}, done) })
			if len(refusal) > 0 {
				failure = errors.New(string(refusal[0]))
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("broker %d: %w", id, failure))
			}
		case state.PartitionsOn(id) > 0:
			err = errors.Join(err, fmt.Errorf("broker %d is %s, so the tier may lack its latest records", id, node.State()))
		}
	})
	return err
}

// TierStatus says where each topic's records are. What is local is that of this broker.
func (n *Node) TierStatus(done func(core.TierStatus, error)) {
	var status core.TierStatus
	n.asBroker(func(t *env.Task) (err error) {
		status, err = n.broker.TierStatus(t)
		status.MovingBytes = n.former.LeftBytes()
		return err
	}, func(err error) { done(status, err) })
}

// VerifyTier downloads and checks every block of this broker's partitions that is still kept.
func (n *Node) VerifyTier(done func(core.Verification, error)) {
	var found core.Verification
	n.asBroker(func(t *env.Task) (err error) {
		found, err = n.broker.VerifyTier(t)
		return err
	}, func(err error) { done(found, err) })
}
