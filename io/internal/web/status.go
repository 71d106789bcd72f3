package web

import (
	"context"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/health"
	"github.com/sluice/sluice/internal/measure"
)

func init() {
	register(
		jsonRoute("GET /v1/status", "What is wrong in the cluster, what is at risk, and what to do next", describeCluster, (*api).status),
		jsonRoute("GET /v1/activity", "The last minutes of throughput, latency, exposure and upload lag", describeCluster, (*api).activity),
	)
}

func (a *api) status(ctx context.Context, _ nothing) (health.Status, error) {
	return await(ctx, a, (*cluster.Node).Health)
}

type activityRequest struct {
	// Seconds is how far back to go: 300 unless it is set, and at most 900.
	Seconds *int `query:"seconds" json:"-"`
	// Broker chooses one. Without it, all are added up.
	Broker nodeID `query:"broker" json:"-"`
}

func (a *api) activity(ctx context.Context, in activityRequest) (measure.Activity, error) {
	span, most := 5*time.Minute, int(measure.Span.Seconds())
	if in.Seconds != nil {
		if *in.Seconds < 1 || *in.Seconds > most {
			return measure.Activity{}, badRequest("seconds cannot be %d: choose from 1 to %d", *in.Seconds, most)
		}
		span = time.Duration(*in.Seconds) * time.Second
	}
	return await(ctx, a, func(n *cluster.Node, done func(measure.Activity, error)) {
		n.Activity(ofNode{in.Broker}.node(), span, done)
	})
}
