package web

import (
	"context"
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	tune := onCluster(kmsg.ACLOperationAlterConfigs)
	register(
		jsonRoute("GET /v1/cluster", "The nodes, their states and their directories", describeCluster, (*api).overview),
		jsonRoute("PATCH /v1/cluster/settings", "Override flags on every broker", tune, (*api).tune),
		jsonRoute("POST /v1/cluster/rebalance", "Begin the moves that even out the load", alterCluster, (*api).rebalance),
		jsonRoute("PATCH /v1/brokers/{id}/settings", "Override flags on one broker", tune, (*api).tune),
		jsonRoute("POST /v1/brokers/{id}/state", "Drain a broker, restrict it, or put it online", alterCluster, (*api).setState),
		jsonRoute("POST /v1/brokers/{id}/remove", "Take a node that has stopped out of the cluster", alterCluster, (*api).removeNode),
		jsonRoute("POST /v1/brokers/{id}/fail", "Declare a broker or one of its directories lost", alterCluster, (*api).fail),
		jsonRoute("POST /v1/masters/transfer", "Make another master the active one", alterCluster, (*api).transferMaster),
		jsonRoute("POST /v1/masters/{id}/remove", "Take a node's vote away", alterCluster, (*api).removeMaster),
	)
}

// nodeID is a node's id in a URL, where zero must not pass for "all of them".
type nodeID core.NodeID

func (id *nodeID) UnmarshalText(text []byte) error {
	number, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || number < 1 {
		return errors.New("that is not a node's id")
	}
	*id = nodeID(number)
	return nil
}

type ofNode struct {
	ID nodeID `path:"id" json:"-"`
}

func (o ofNode) node() core.NodeID { return core.NodeID(o.ID) }

func (a *api) overview(ctx context.Context, _ nothing) (cluster.Overview, error) {
	return ask(ctx, a, (*cluster.Node).Overview)
}

// changeCluster answers with the cluster as it then is.
func (a *api) changeCluster(ctx context.Context, change func(*cluster.Node, func(error))) (cluster.Overview, error) {
	if err := a.node.Run(ctx, change); err != nil {
		return cluster.Overview{}, err
	}
	return a.overview(ctx, nothing{})
}

type tuneRequest struct {
	ofNode
	// Settings may have flush, max-exposed and tier-interval, and for the cluster fence-share. An empty
	// value removes the override.
	Settings map[string]string `json:"settings"`
}

func (a *api) tune(ctx context.Context, in tuneRequest) (cluster.Overview, error) {
	return a.changeCluster(ctx, func(n *cluster.Node, done func(error)) { n.Tune(in.node(), in.Settings, done) })
}

type rebalanceRequest struct {
	DryRun bool `json:"dry_run"`
}

func (a *api) rebalance(ctx context.Context, in rebalanceRequest) ([]cluster.Move, error) {
	return await(ctx, a, func(n *cluster.Node, done func([]cluster.Move, error)) { n.Rebalance(in.DryRun, done) })
}

type stateRequest struct {
	ofNode
	// State is "online", "read-only", "write-only" or "draining".
	State string `json:"state"`
}

func (a *api) setState(ctx context.Context, in stateRequest) (cluster.Overview, error) {
	return a.changeCluster(ctx, func(n *cluster.Node, done func(error)) { n.SetState(in.node(), in.State, done) })
}

type removeRequest struct {
	ofNode
	// Force removes it even if it still holds something.
	Force bool `json:"force"`
}

func (a *api) removeNode(ctx context.Context, in removeRequest) (cluster.Overview, error) {
	return a.changeCluster(ctx, func(n *cluster.Node, done func(error)) { n.Remove(in.node(), in.Force, done) })
}

type failRequest struct {
	ofNode
	// Directory is its path or its id, or empty for the whole broker.
	Directory string `json:"directory"`
	DryRun    bool   `json:"dry_run"`
}

func (a *api) fail(ctx context.Context, in failRequest) ([]cluster.AtRisk, error) {
	return await(ctx, a, func(n *cluster.Node, done func([]cluster.AtRisk, error)) {
		n.Fail(cluster.Failure{Node: in.node(), Directory: in.Directory}, in.DryRun, done)
	})
}

type transferRequest struct {
	// To is a master's id, or zero for any other that is running.
	To core.NodeID `json:"to"`
}

func (a *api) transferMaster(ctx context.Context, in transferRequest) (cluster.Overview, error) {
	return a.changeCluster(ctx, func(n *cluster.Node, done func(error)) { n.TransferMaster(in.To, done) })
}

func (a *api) removeMaster(ctx context.Context, in ofNode) (cluster.Overview, error) {
	return a.changeCluster(ctx, func(n *cluster.Node, done func(error)) { n.RemoveMaster(in.node(), done) })
}
