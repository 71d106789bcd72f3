// Package wait has the ways in which a task waits for other tasks, or for a condition.
package wait

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// Each runs body for each item side by side, and waits for them all.
func Each[T any](t *env.Task, tasks *env.Tasks, items []T, body func(t *env.Task, i int, item T)) {
	t.Wait(func(wake func()) {
		running := len(items) + 1
		end := func() {
			if running--; running == 0 {
				wake()
			}
		}
		for i, item := range items {
			tasks.Go(func(t *env.Task) {
				body(t, i, item)
				end()
			})
		}
		end()
	})
}

// Limited is Each for at most limit items at a time, which it begins in order.
func Limited[T any](t *env.Task, tasks *env.Tasks, limit int, items []T, body func(t *env.Task, i int, item T)) {
	next := 0
	Each(t, tasks, make([]struct{}, limit), func(t *env.Task, _ int, _ struct{}) {
		for next < len(items) {
			i := next
			next++
			body(t, i, items[i])
		}
	})
}

// Until looks at a condition once each poll, and reports whether it came to hold by the deadline.
// It is for what no one part of the loop could ring a bell for.
func Until(t *env.Task, clock env.Clock, deadline env.Instant, poll time.Duration, holds func() bool) bool {
	for !holds() {
		if clock.Now() >= deadline {
			return false
		}
		t.Sleep(clock, poll)
	}
	return true
}
