package web

import (
	"context"
	"net/http"
	"time"
	_ "time/tzdata" // A machine or an image may have no zone files.

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
)

func init() {
	// As for Kafka's quotas and ACLs, the rights are on the cluster: nobody lifts a limit on their own topic.
	see, limit := onCluster(kmsg.ACLOperationDescribeConfigs), onCluster(kmsg.ACLOperationAlterConfigs)
	register(
		jsonRoute("GET /v1/rules", "The flow rules", see, (*api).rules),
		jsonRoute("PUT /v1/rules/{name}", "Add a flow rule, or replace it", limit, (*api).setRule),
		jsonRoute("DELETE /v1/rules/{name}", "Delete a flow rule", limit, (*api).deleteRule),
		jsonRoute("GET /v1/controls", "The topics that are closed or restricted, and the groups that are barred", describeCluster, (*api).controls),
		jsonRoute("POST /v1/topics/{topic}/gate", "Close or open a topic, or list the groups that may read it", alterCluster, (*api).changeGate),
		jsonRoute("POST /v1/groups/{group}/bar", "Keep a group from a topic, or from all", alterCluster, (*api).bar),
		jsonRoute("POST /v1/groups/{group}/unbar", "Lift a group's bar from a topic, or all its bars", alterCluster, (*api).unbar),
	)
	explain(cluster.ErrInvalidFlow, http.StatusBadRequest, "bad_request")
	explain(cluster.ErrUnknownRule, http.StatusNotFound, "unknown_rule")
	explain(cluster.ErrNothingToControl, http.StatusNotFound, "unknown_topic")
}

func (a *api) rules(ctx context.Context, _ nothing) ([]cluster.Rule, error) {
	return ask(ctx, a, (*cluster.Node).Rules)
}

type ofRule struct {
	RuleName string `path:"name" json:"-"`
}

type ruleRequest struct {
	ofRule
	cluster.Rule
}

func (a *api) setRule(ctx context.Context, in ruleRequest) (cluster.Rule, error) {
	if in.Name != "" && in.Name != in.RuleName {
		return cluster.Rule{}, badRequest("the rule is named %q in the path and %q in the body: leave the body's out", in.RuleName, in.Name)
	}
	in.Name = in.RuleName
	zone, err := time.LoadLocation(in.Zone)
	if err != nil || zone == time.Local {
		return cluster.Rule{}, badRequest("%.80q is not a time zone: give a name such as UTC, Europe/Berlin or Asia/Shanghai", in.Zone)
	}
	return in.Rule, a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.SetRule(in.Rule, zone, done) })
}

func (a *api) deleteRule(ctx context.Context, in ofRule) (nothing, error) {
	return nothing{}, a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.DeleteRule(in.RuleName, done) })
}

func (a *api) controls(ctx context.Context, _ nothing) (cluster.Controls, error) {
	return ask(ctx, a, (*cluster.Node).Controls)
}

// changeControls answers with the controls as they then are.
func (a *api) changeControls(ctx context.Context, change func(*cluster.Node, func(error))) (cluster.Controls, error) {
	if err := a.node.Run(ctx, change); err != nil {
		return cluster.Controls{}, err
	}
	return a.controls(ctx, nothing{})
}

type gateRequest struct {
	Topic string `path:"topic" json:"-"`
	cluster.GateChange
}

func (a *api) changeGate(ctx context.Context, in gateRequest) (cluster.Controls, error) {
	return a.changeControls(ctx, func(n *cluster.Node, done func(error)) { n.ChangeGate(in.Topic, in.GateChange, done) })
}

type barRequest struct {
	Group string `path:"group" json:"-"`
	// Topic is empty for all topics.
	Topic string `json:"topic"`
}

func (a *api) bar(ctx context.Context, in barRequest) (cluster.Controls, error) {
	return a.changeControls(ctx, func(n *cluster.Node, done func(error)) { n.Bar(cluster.Bar(in), done) })
}

func (a *api) unbar(ctx context.Context, in barRequest) (cluster.Controls, error) {
	return a.changeControls(ctx, func(n *cluster.Node, done func(error)) { n.Unbar(cluster.Bar(in), done) })
}
