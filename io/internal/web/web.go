// Package web serves a node's admin port: the probes, and JSON under /v1/.
//
// Each file registers its own routes in one table, with the right that they need and the types that
// they take and give. The guard and openapi.json both follow from that table.
package web

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/sluice/sluice/cluster"
)

// ErrNotReady is a Node's answer while it recovers or stops.
var ErrNotReady = errors.New("the node is not serving: it is starting or stopping")

// Node is the way from the routes to a node. It is called from many goroutines.
type Node interface {
	Ready() bool
	// Run calls start on the loop, and waits until it is done or the context ends. While the node
	// does not serve, it gives ErrNotReady instead.
	Run(ctx context.Context, start func(node *cluster.Node, done func(error))) error
	AddDirectory(ctx context.Context, directory string) error
}

// api is what the routes share.
type api struct {
	node   Node
	mux    *http.ServeMux
	config Config
	logins logins
}

// newHandler returns the admin port's routes.
func newHandler(node Node, config Config) http.Handler {
	a, memory := &api{node: node, config: config, mux: http.NewServeMux()}, newMemory(config.MemoryBytes)
	for _, r := range table {
		serve := func(w http.ResponseWriter, request *http.Request) { r.serve(a, w, request) }
		a.mux.Handle(r.method+" "+r.path, a.guard(r, memory.lend(r, serve)))
	}
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, refuse(http.StatusForbidden, "cross_origin", "a page from another site may not change anything here"))
	}))
	return sameOrigin.Handler(a)
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, pattern := a.mux.Handler(r); pattern != "" {
		a.mux.ServeHTTP(w, r)
		return
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, refuse(http.StatusNotFound, "unknown_route", "there is no route %.200q: GET /v1/openapi.json lists them", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, refuse(http.StatusMethodNotAllowed, "wrong_method", "%.200q takes %s, not %.20s", r.URL.Path, strings.Join(allowed, " or "), r.Method))
}

// await has start begin an operation on the loop, and gives its value.
func await[T any](ctx context.Context, a *api, start func(n *cluster.Node, done func(T, error))) (none T, err error) {
	var answer T
	err = a.node.Run(ctx, func(n *cluster.Node, done func(error)) {
		start(n, func(value T, err error) { answer = value; done(err) })
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}

// ask gives what the loop knows at once. The answer must share no memory with the node.
func ask[T any](ctx context.Context, a *api, question func(*cluster.Node) T) (T, error) {
	return await(ctx, a, func(n *cluster.Node, done func(T, error)) { done(question(n), nil) })
}
