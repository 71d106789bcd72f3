package web

import (
	"context"
	_ "embed" // For openapi.json.
	"math"
	"net/http"
	"slices"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

//go:embed openapi.json
var openAPI []byte

func init() {
	register(
		rawRoute("GET /healthz", "Answers while the process lives", public, textType, (*api).health),
		rawRoute("GET /readyz", "Answers 200 once the node serves clients, and else 503", public, textType, (*api).readiness),
		rawRoute("GET /v1/openapi.json", "This description", public, jsonType, (*api).description),
		jsonRoute("GET /v1/losses", "The loss ledger, oldest entry first", describeCluster, (*api).losses),
	)
}

func (*api) health(w http.ResponseWriter, _ *http.Request) { writeText(w, http.StatusOK, "ok") }

func (a *api) readiness(w http.ResponseWriter, _ *http.Request) {
	if a.node.Ready() {
		writeText(w, http.StatusOK, "ready")
	} else {
		writeText(w, http.StatusServiceUnavailable, ErrNotReady.Error())
	}
}

func (*api) description(w http.ResponseWriter, _ *http.Request) {
	writeHeader(w, http.StatusOK, jsonType)
	_, _ = w.Write(openAPI)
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
