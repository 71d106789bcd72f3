// Package web serves a node's admin port: the probes, and JSON under /v1/.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

// ErrNotReady is a Node's answer while it recovers or stops.
var ErrNotReady = errors.New("the node is not serving: it is starting or stopping")

// Node is what the routes ask of a node. It is called from many goroutines.
type Node interface {
	Cluster
	Ready() bool
	Losses(context.Context) ([]core.Loss, error)
	Status(context.Context) (core.Status, error)
	Release(ctx context.Context, directory string) error
	AddDirectory(ctx context.Context, directory string) error
	Drain(ctx context.Context, directory string, cancel bool) error
	TierStatus(context.Context) (core.TierStatus, error)
	FlushTier(context.Context) error
	VerifyTier(context.Context) (core.Verification, error)
}

// NewHandler returns the admin port's routes.
func NewHandler(node Node) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeText(w, http.StatusOK, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if node.Ready() {
			writeText(w, http.StatusOK, "ready")
		} else {
			writeText(w, http.StatusServiceUnavailable, ErrNotReady.Error())
		}
	})
	routes.HandleFunc("GET /v1/losses", answer(node.Losses))
	routes.HandleFunc("GET /v1/directories", directories{node}.list)
	routes.HandleFunc("POST /v1/directories/release", directories{node}.change(node.Release))
	routes.HandleFunc("POST /v1/directories", directories{node}.change(node.AddDirectory))
	routes.HandleFunc("POST /v1/directories/drain", directories{node}.drain(false))
	routes.HandleFunc("POST /v1/directories/undrain", directories{node}.drain(true))
	routes.HandleFunc("GET /v1/tier", answer(node.TierStatus))
	routes.HandleFunc("POST /v1/tier/flush", answer(func(ctx context.Context) (struct{}, error) { return struct{}{}, node.FlushTier(ctx) }))
	routes.HandleFunc("POST /v1/tier/verify", answer(node.VerifyTier))
	addClusterRoutes(routes, node)
	return http.NewCrossOriginProtection().Handler(routes)
}

// problem is the body of an error. Its code is stable, and its message is for people.
type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

var errBadRequest = errors.New("bad request")

// answer is the handler of a route that takes no input.
func answer[T any](ask func(context.Context) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := ask(r.Context())
		respond(w, body, err)
	}
}

// readBody takes an empty body for an empty object. A field that it does not know is refused,
// since a mistyped dry_run must not be carried out.
func readBody[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, bodyBytesMax))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	return nil
}

func respond[T any](w http.ResponseWriter, body T, err error) {
	switch {
	case err == nil:
		writeJSON(w, http.StatusOK, body)
	case errors.Is(err, cluster.ErrUnknownNode):
		writeJSON(w, http.StatusNotFound, problem{"unknown_node", err.Error()})
	case errors.Is(err, cluster.ErrLastCopy):
		writeJSON(w, http.StatusConflict, problem{"last_copy", err.Error()})
	case errors.Is(err, cluster.ErrNotNow) || errors.Is(err, cluster.ErrNotBroker):
		writeJSON(w, http.StatusConflict, problem{"not_possible", err.Error()})
	case errors.Is(err, cluster.ErrUnavailable):
		writeJSON(w, http.StatusServiceUnavailable, problem{"no_master", err.Error()})
	case errors.Is(err, errBadRequest) || errors.Is(err, cluster.ErrInvalid):
		writeJSON(w, http.StatusBadRequest, problem{"bad_request", err.Error()})
	case errors.Is(err, core.ErrUnknownDirectory):
		writeJSON(w, http.StatusNotFound, problem{"unknown_directory", err.Error()})
	case errors.Is(err, ErrNotReady):
		writeJSON(w, http.StatusServiceUnavailable, problem{"not_ready", err.Error()})
	default:
		writeJSON(w, http.StatusInternalServerError, problem{"failed", err.Error()})
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	writeHeader(w, status, "application/json")
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone can make it fail.
}

func writeText(w http.ResponseWriter, status int, text string) {
	writeHeader(w, status, "text/plain; charset=utf-8")
	_, _ = w.Write([]byte(text + "\n"))
}

func writeHeader(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}
