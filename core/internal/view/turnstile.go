package view

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/core/env"
)

// turnstile lets a few tasks in at a time, and of those that wait the one that is due first.
// Nobody waits while there is a free place. Each waiter is one partition of a fetch, which bounds them.
type turnstile struct {
	clock env.Clock
	free  int
	// waiting has the next to enter last.
	waiting []waiter
}

type waiter struct {
	due  env.Instant
	wake func()
}

func (g *turnstile) enter(t *env.Task, due env.Instant) {
	if g.free > 0 {
		g.free--
		return
	}
	t.Wait(func(wake func()) {
		at := sort.Search(len(g.waiting), func(i int) bool { return g.waiting[i].due <= due })
		g.waiting = slices.Insert(g.waiting, at, waiter{due, wake})
	})
}

func (g *turnstile) leave() {
	last := len(g.waiting) - 1
	if last < 0 {
		g.free++
		return
	}
	g.clock.After(0, g.waiting[last].wake)
	g.waiting = slices.Delete(g.waiting, last, last+1)
}
