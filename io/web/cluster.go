package web

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

// Cluster is what the routes ask about the whole cluster. Any node answers for it.
type Cluster interface {
	Overview(context.Context) (cluster.Overview, error)
	SetState(ctx context.Context, node core.NodeID, state string) error
	Tune(ctx context.Context, node core.NodeID, settings map[string]string) error
	Fail(ctx context.Context, failure cluster.Failure, dryRun bool) ([]cluster.AtRisk, error)
	Remove(ctx context.Context, node core.NodeID, force bool) error
	Rebalance(ctx context.Context, dryRun bool) ([]cluster.Move, error)
	TransferMaster(ctx context.Context, to core.NodeID) error
	RemoveMaster(ctx context.Context, node core.NodeID) error
}

// order is the body of a change to the cluster. Each route reads the fields that it needs.
type order struct {
	node      core.NodeID
	State     string            `json:"state"`
	Settings  map[string]string `json:"settings"`
	Directory string            `json:"directory"`
	DryRun    bool              `json:"dry_run"`
	Force     bool              `json:"force"`
	To        core.NodeID       `json:"to"`
}

func addClusterRoutes(routes *http.ServeMux, c Cluster) {
	// A change that gives nothing of its own answers with the cluster as it then is.
	change := func(act func(context.Context, order) error) http.HandlerFunc {
		return carryOut(func(ctx context.Context, o order) (cluster.Overview, error) {
			if err := act(ctx, o); err != nil {
				return cluster.Overview{}, err
			}
			return c.Overview(ctx)
		})
	}
	tune := change(func(ctx context.Context, o order) error { return c.Tune(ctx, o.node, o.Settings) })
	routes.HandleFunc("GET /v1/cluster", answer(func(ctx context.Context) (cluster.Overview, error) { return c.Overview(ctx) }))
	routes.HandleFunc("POST /v1/cluster/settings", tune)
	routes.HandleFunc("POST /v1/cluster/rebalance", carryOut(func(ctx context.Context, o order) ([]cluster.Move, error) { return c.Rebalance(ctx, o.DryRun) }))
	routes.HandleFunc("POST /v1/brokers/{id}/settings", tune)
	routes.HandleFunc("POST /v1/brokers/{id}/state", change(func(ctx context.Context, o order) error { return c.SetState(ctx, o.node, o.State) }))
	routes.HandleFunc("POST /v1/brokers/{id}/remove", change(func(ctx context.Context, o order) error { return c.Remove(ctx, o.node, o.Force) }))
	routes.HandleFunc("POST /v1/brokers/{id}/fail", carryOut(func(ctx context.Context, o order) ([]cluster.AtRisk, error) {
		return c.Fail(ctx, cluster.Failure{Node: o.node, Directory: o.Directory}, o.DryRun)
	}))
	routes.HandleFunc("POST /v1/masters/transfer", change(func(ctx context.Context, o order) error { return c.TransferMaster(ctx, o.To) }))
	routes.HandleFunc("POST /v1/masters/{id}/remove", change(func(ctx context.Context, o order) error { return c.RemoveMaster(ctx, o.node) }))
}

func carryOut[T any](act func(context.Context, order) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var o order
		var result T
		err := readBody(w, r, &o)
		if text := r.PathValue("id"); err == nil && text != "" {
			id, malformed := strconv.ParseInt(text, 10, 32)
			if o.node = core.NodeID(id); malformed != nil || id < 1 {
				err = fmt.Errorf("%w: %q is not a node's id", errBadRequest, text)
			}
		}
		if err == nil {
			result, err = act(r.Context(), o)
		}
		respond(w, result, err)
	}
}
