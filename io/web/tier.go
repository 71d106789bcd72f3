package web

import (
	"context"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	register(
		jsonRoute("GET /v1/tier", "Where each topic's records are, as this broker sees it", describeCluster, (*api).tierStatus),
		jsonRoute("POST /v1/tier/flush", "Wait until the tier has all that was acknowledged", alterCluster, (*api).flushTier),
		jsonRoute("POST /v1/tier/verify", "Download and check every block of this broker's partitions", alterCluster, (*api).verifyTier),
	)
}

func (a *api) tierStatus(ctx context.Context, _ nothing) (core.TierStatus, error) {
	return await(ctx, a, (*cluster.Node).TierStatus)
}

func (a *api) flushTier(ctx context.Context, _ nothing) (nothing, error) {
	return nothing{}, a.node.Run(ctx, (*cluster.Node).FlushTier)
}

func (a *api) verifyTier(ctx context.Context, _ nothing) (core.Verification, error) {
	return await(ctx, a, (*cluster.Node).VerifyTier)
}
