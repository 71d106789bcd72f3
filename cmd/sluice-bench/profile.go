package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// profileSeconds is short enough to lie within a run of the fastest workload.
const profileSeconds = 5

// loopFunctions end the names of the functions under which all of the loop's work lies. A task
// is a coroutine of the loop's with a stack of its own.
var loopFunctions = []string{"/io/loop.(*Loop).runBatchAndUnlock", "/core/env.(*Tasks).Go.func1"}

// profileLoop gives the loop's part of a broker's CPU time, in percent. Timing the loop from
// within would also count the time for which a busy machine keeps its thread waiting.
func profileLoop(ctx context.Context, admin string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/v1/profiles/cpu?seconds=%d", admin, profileSeconds), nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, fmt.Errorf("profile the broker: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	samples, err := profile.Parse(response.Body)
	if err != nil {
		return 0, fmt.Errorf("profile the broker, which answered %s: %w", response.Status, err)
	}
	return loopShare(samples), nil
}

func loopShare(p *profile.Profile) float64 {
	var loop, all float64
	for _, sample := range p.Sample {
		if all += float64(sample.Value[0]); slices.ContainsFunc(sample.Location, isOfLoop) {
			loop += float64(sample.Value[0])
		}
	}
	return 100 * ratio(loop, all)
}

func isOfLoop(location *profile.Location) bool {
	return slices.ContainsFunc(location.Line, func(line profile.Line) bool {
		return slices.ContainsFunc(loopFunctions, func(name string) bool { return strings.HasSuffix(line.Function.Name, name) })
	})
}
