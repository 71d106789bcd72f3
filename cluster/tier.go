package cluster

import (
	"errors"

	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bucket"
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

func (n *Node) openTier(t *env.Task) (*core.Tier, error) {
	objects := n.tier.Remote
	switch catalog := n.master.State().Catalog; {
	case objects == nil && n.tier.Folder == nil && (catalog.Remote || len(catalog.Chains) > 0):
		return nil, errors.New("this cluster keeps records in a tier, and the node has been given none")
	case objects == nil && n.tier.Folder == nil:
		return nil, nil
	case objects == nil:
		objects = n.tier.Folder
	case n.tier.Folder != nil:
		n.former = vault.NewFormer(n.env, n.tier.Folder, objects)
		objects = n.former
	}
	b := bucket.New(n.env, objects)
	n.vault = vault.New(n.env, n.master, vault.Config{Bucket: b, Remote: n.tier.Remote != nil, Former: n.former,
		Interval: n.config.TierInterval, Fenced: n.broker.FenceTier})
	return &core.Tier{Bucket: b, Vault: n.vault, Cache: n.tier.Cache}, n.vault.Start(t)
}

// FlushTier calls done once the bucket alone has all that was acknowledged before the call. It
// waits out an outage.
func (n *Node) FlushTier(done func(error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.broker.FlushTier(t)) })
}

// TierStatus says where each topic's records are.
func (n *Node) TierStatus(done func(core.TierStatus, error)) {
	n.env.Tasks.Go(func(t *env.Task) {
		status, err := n.broker.TierStatus(t)
		status.MovingBytes = n.former.LeftBytes()
		done(status, err)
	})
}

// VerifyTier downloads and checks every block that is still kept.
func (n *Node) VerifyTier(done func(core.Verification, error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.broker.VerifyTier(t)) })
}
