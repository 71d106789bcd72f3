package web

import (
	"context"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	register(
		jsonRoute("GET /v1/tier", "Where each topic's records are", describeCluster, (*api).tierStatus),
		jsonRoute("POST /v1/tier/flush", "Wait until the tier has all that was acknowledged", alterCluster, (*api).flushTier),
		jsonRoute("POST /v1/tier/verify", "Download and check every block of one broker's partitions", alterCluster, (*api).verifyTier),
	)
}

type tierRequest struct {
	// Broker is left out for the sum of all.
	Broker nodeID `query:"broker" json:"-"`
}

func (a *api) tierStatus(ctx context.Context, in tierRequest) (core.TierStatus, error) {
	return await(ctx, a, func(n *cluster.Node, done func(core.TierStatus, error)) { n.TierStatusOf(core.NodeID(in.Broker), done) })
}

func (a *api) flushTier(ctx context.Context, _ nothing) (nothing, error) {
	return nothing{}, a.node.Run(ctx, (*cluster.Node).FlushTier)
}

func (a *api) verifyTier(ctx context.Context, in atBroker) (core.Verification, error) {
	return await(ctx, a, func(n *cluster.Node, done func(core.Verification, error)) {
		n.VerifyTierOf(core.NodeID(in.Broker), done)
	})
}
