package view

import (
	"cmp"
	"container/heap"

	"github.com/sluice/sluice/core/env"
)

// turnstile lets a few in at a time, and of those that wait the one that is due first. Nobody
// waits while there is a free place. Each waiter is one partition of a request, which bounds them.
type turnstile struct {
	clock    env.Clock
	free     int
	waiting  waiters
	arrivals uint64
}

type waiter struct {
	due     env.Instant
	arrival uint64
	wake    func()
}

// admit calls entered, which must lead to a call of leave.
func (g *turnstile) admit(due env.Instant, entered func()) {
	if g.free > 0 {
		g.free--
		entered()
		return
	}
	g.arrivals++
	heap.Push(&g.waiting, &waiter{due, g.arrivals, entered})
}

func (g *turnstile) enter(t *env.Task, due env.Instant) {
	t.Wait(func(wake func()) { g.admit(due, wake) })
}

func (g *turnstile) leave() {
	if len(g.waiting) == 0 {
		g.free++
		return
	}
	g.clock.After(0, heap.Pop(&g.waiting).(*waiter).wake)
}

type waiters []*waiter

func (w waiters) Len() int      { return len(w) }
func (w waiters) Swap(i, j int) { w[i], w[j] = w[j], w[i] }
func (w *waiters) Push(x any)   { *w = append(*w, x.(*waiter)) }

func (w waiters) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(w[i].due, w[j].due), cmp.Compare(w[i].arrival, w[j].arrival)) < 0
}

func (w *waiters) Pop() any {
	all := *w
	last := all[len(all)-1]
	all[len(all)-1], *w = nil, all[:len(all)-1]
	return last
}
