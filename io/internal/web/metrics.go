package web

import (
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/io/internal/web/metrics"
)

func init() {
	register(rawRoute("GET /metrics", "This node's metrics, for Prometheus", describeCluster, "text/plain; version=0.0.4", (*api).metrics))
}

// A scrape takes one reading from the loop, and formats it away from there. A node that is
// recovering still answers, so that it is not taken for dead.
func (a *api) metrics(w http.ResponseWriter, r *http.Request) {
	reading, err := await(r.Context(), a, (*cluster.Node).Reading)
	if err != nil && !errors.Is(err, ErrNotReady) {
		writeProblem(w, err)
		return
	}
	node := metrics.Collector{}
	if err == nil {
		node.Reading = &reading
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(node, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	hurry(w)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}
