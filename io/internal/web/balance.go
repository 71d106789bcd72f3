package web

import (
	"context"

	"github.com/sluice/sluice/cluster"
)

func init() {
	// Kafka has no right to alter a group, and the right to read one must not let a member lift its freeze.
	register(
		jsonRoute("GET /v1/frozen-groups", "The groups whose assignment is frozen", describeCluster, (*api).frozenGroups),
		jsonRoute("POST /v1/groups/{group}/freeze", "Take no partition from a member of the group", alterCluster, (*api).freezeGroup),
		jsonRoute("POST /v1/groups/{group}/unfreeze", "Let a frozen group rebalance again", alterCluster, (*api).unfreezeGroup),
		jsonRoute("POST /v1/groups/{group}/rebalance", "Have a group rebalance once, even if it is frozen", alterCluster, (*api).rebalanceGroup),
	)
}

type balancedGroup struct {
	// The group, which need not exist yet.
	Group string `path:"group" json:"-"`
}

type frozenGroups struct {
	// Every frozen group of the cluster, in order.
	Frozen []string `json:"frozen_groups"`
}

func (a *api) frozenGroups(ctx context.Context, _ nothing) (frozenGroups, error) {
	groups, err := ask(ctx, a, (*cluster.Node).FrozenGroups)
	return frozenGroups{append([]string{}, groups...)}, err
}

func (a *api) freezeGroup(ctx context.Context, in balancedGroup) (frozenGroups, error) {
	return a.steerGroup(ctx, func(n *cluster.Node, done func(error)) { n.FreezeGroup(in.Group, true, done) })
}

func (a *api) unfreezeGroup(ctx context.Context, in balancedGroup) (frozenGroups, error) {
	return a.steerGroup(ctx, func(n *cluster.Node, done func(error)) { n.FreezeGroup(in.Group, false, done) })
}

type rebalancing struct {
	// Group is the one that rebalances at the next heartbeat of a member.
	Group string `json:"group"`
}

func (a *api) rebalanceGroup(ctx context.Context, in balancedGroup) (rebalancing, error) {
	err := a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.RebalanceGroup(in.Group, done) })
	return rebalancing(in), err
}

func (a *api) steerGroup(ctx context.Context, change func(*cluster.Node, func(error))) (frozenGroups, error) {
	if err := a.node.Run(ctx, change); err != nil {
		return frozenGroups{}, err
	}
	return a.frozenGroups(ctx, nothing{})
}
