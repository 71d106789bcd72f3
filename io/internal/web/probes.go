package web

import (
	_ "embed" // For openapi.json.
	"net/http"
)

//go:embed openapi.json
var openAPI []byte

func init() {
	register(
		rawRoute("GET /healthz", "Answers while the process lives", public, textType, (*api).health),
		rawRoute("GET /readyz", "Answers 200 once the node serves clients, and else 503", public, textType, (*api).readiness),
		rawRoute("GET /v1/openapi.json", "This description", public, jsonType, (*api).description),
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
