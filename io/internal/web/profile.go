package web

import (
	"bytes"
	"context"
	"net/http"
	"reflect"
	"runtime"
	"runtime/pprof"
	"time"
)

const (
	profileType                       = "application/octet-stream"
	profileSeconds, profileSecondsMax = 10, 50
)

type profileRequest struct {
	// Kind is cpu, heap, allocs or goroutine.
	Kind string `path:"kind" json:"-"`
	// Seconds is how long a cpu profile lasts: 10 by default, and at most 50.
	Seconds int `query:"seconds" json:"-"`
}

func init() {
	r := rawRoute("GET /v1/profiles/{kind}", "A profile of this node, for go tool pprof", alterCluster, profileType, (*api).profile)
	r.request = reflect.TypeFor[profileRequest]()
	register(r)
}

func (*api) profile(w http.ResponseWriter, r *http.Request) {
	asked := profileRequest{Seconds: profileSeconds}
	var profile bytes.Buffer
	err := bind(w, r, &asked)
	if err == nil {
		err = asked.write(r.Context(), &profile)
	}
	if err != nil {
		writeProblem(w, err)
		return
	}
	writeHeader(w, http.StatusOK, profileType)
	_, _ = profile.WriteTo(w) // Only a client that has gone can make it fail.
}

func (p profileRequest) write(ctx context.Context, to *bytes.Buffer) error {
	switch {
	case p.Kind == "heap" || p.Kind == "allocs":
		runtime.GC() // These are as of the last collection, which may be minutes old.
		return pprof.Lookup(p.Kind).WriteTo(to, 0)
	case p.Kind == "goroutine":
		return pprof.Lookup(p.Kind).WriteTo(to, 0)
	case p.Kind != "cpu":
		return badRequest("%.80q is not a kind of profile: choose cpu, heap, allocs or goroutine", p.Kind)
	case p.Seconds < 1 || p.Seconds > profileSecondsMax:
		return badRequest("a profile lasts from 1 to %d seconds", profileSecondsMax)
	case pprof.StartCPUProfile(to) != nil:
		return refuse(http.StatusConflict, "not_possible", "another cpu profile is being taken: wait for it to end")
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(p.Seconds) * time.Second):
	case <-ctx.Done():
	}
	return nil
}
