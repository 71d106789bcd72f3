package kafka

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
)

// What may need a disk or the tier is looked up by surveyorsMax tasks for at most surveyMax, so
// that an inquiry is answered during an outage too. Each lets the loop turn after surveyStride.
const (
	surveyMax    = 2 * time.Second
	surveyorsMax = 8
	surveyStride = 64
)

// survey gives look's result for each of count things, or nil where that failed or came too late.
func survey[T any](t *env.Task, e env.Env, count int, look func(t *env.Task, i int) (T, error)) []*T {
	found, deadline := make([]*T, count), e.Clock.Now().Add(surveyMax)
	next, running := 0, min(count, surveyorsMax)
	var ended bell.Bell
	for range running {
		e.Tasks.Go(func(t *env.Task) {
			for next < count && e.Clock.Now() < deadline {
				i := next
				next++
				if value, err := look(t, i); err == nil {
					found[i] = &value
				}
				if next%surveyStride == 0 {
					t.Sleep(e.Clock, 0)
				}
			}
			running--
			ended.Ring(e.Clock)
		})
	}
	for running > 0 && e.Clock.Now() < deadline {
		ended.WaitUpTo(t, e.Clock, deadline.Sub(e.Clock.Now()))
	}
	return slices.Clone(found)
}
