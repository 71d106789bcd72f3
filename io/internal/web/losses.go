package web

import (
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	register(
		jsonRoute("GET /v1/losses", "The loss ledger, oldest entry first", describeCluster, (*api).losses),
		jsonRoute("POST /v1/losses/acknowledge", "Mark entries of the loss ledger as dealt with", alterCluster, (*api).acknowledge),
	)
	explain(cluster.ErrUnknownLoss, http.StatusNotFound, "unknown_loss")
}

type lossesRequest struct {
	// After leaves out the entries up to that id.
	After int64 `query:"after" json:"-"`
	// Limit is the most entries to give, at most 1000. Without it, all are given.
	Limit *int `query:"limit" json:"-"`
}

func (a *api) losses(ctx context.Context, in lossesRequest) ([]core.Loss, error) {
	limit, err := limitOf(in.Limit, math.MaxInt, pageItemsMax)
	if err != nil {
		return nil, err
	}
	losses, err := ask(ctx, a, (*cluster.Node).Losses)
	losses = slices.DeleteFunc(losses, func(loss core.Loss) bool { return loss.ID <= in.After })
	return losses[:min(limit, len(losses))], err
}

// acknowledgedIDsMax keeps the command small. More entries are named with through.
const acknowledgedIDsMax = 10_000

type acknowledgeRequest struct {
	IDs []int64 `json:"ids"`
	// Through names every entry up to that id.
	Through int64 `json:"through"`
}

func (a *api) acknowledge(ctx context.Context, in acknowledgeRequest) (none cluster.Acknowledgement, err error) {
	switch {
	case len(in.IDs) == 0 && in.Through == 0:
		return none, badRequest(`no entry is named: send {"ids": [1, 2]}, or {"through": 7} for all up to that one`)
	case len(in.IDs) > acknowledgedIDsMax:
		return none, badRequest("%d ids are too many: send at most %d at a time, or use through", len(in.IDs), acknowledgedIDsMax)
	}
	return await(ctx, a, func(n *cluster.Node, done func(cluster.Acknowledgement, error)) {
		n.Acknowledge(in.IDs, in.Through, done)
	})
}
