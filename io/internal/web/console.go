package web

import (
	"net/http"

	"github.com/sluice/sluice/io/internal/web/console"
)

func init() {
	// The files say nothing about the cluster, and the page that logs in is among them.
	register(
		rawRoute("GET /{$}", "The console", public, "text/html; charset=utf-8", (*api).consoleFile),
		rawRoute("GET /console/{file...}", "A script, style or image of the console", public, "*/*", (*api).consoleFile),
	)
}

func (*api) consoleFile(w http.ResponseWriter, r *http.Request) {
	if !console.Serve(w, r, r.PathValue("file")) {
		writeProblem(w, refuse(http.StatusNotFound, "unknown_route", "the console has no file %.200q: it begins at /", r.PathValue("file")))
	}
}
