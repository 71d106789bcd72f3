// Package bell lets tasks wait for a change that another part of the loop makes.
package bell

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// Bell wakes those who are waiting when it rings. It has no memory, so wait in a loop on the
// condition. The zero value is ready to use.
type Bell struct{ waiters []*waiter }

type waiter struct{ wake func() }

func (w *waiter) fire() {
	if wake := w.wake; wake != nil {
		w.wake = nil
		wake()
	}
}

// Wait waits for the next ring.
func (b *Bell) Wait(t *env.Task) {
	t.Wait(func(wake func()) { b.add(wake) })
}

// WaitUpTo waits for the next ring, or for limit to pass.
func (b *Bell) WaitUpTo(t *env.Task, clock env.Clock, limit time.Duration) {
	var timer env.Timer
	t.Wait(func(wake func()) { timer = clock.After(limit, b.add(wake).fire) })
	timer.Stop()
}

func (b *Bell) add(wake func()) *waiter {
	for len(b.waiters) > 0 && b.waiters[0].wake == nil {
		b.waiters = b.waiters[1:]
	}
	w := &waiter{wake}
	b.waiters = append(b.waiters, w)
	return w
}

// Ring wakes the waiters after the event in hand, so the caller's state may still be in flux.
func (b *Bell) Ring(clock env.Clock) {
	for _, w := range b.waiters {
		if w.wake != nil {
			clock.After(0, w.fire)
		}
	}
	b.waiters = nil
}

// RingOne is Ring for the one who has waited longest.
func (b *Bell) RingOne(clock env.Clock) {
	for len(b.waiters) > 0 {
		w := b.waiters[0]
		if b.waiters = b.waiters[1:]; w.wake != nil {
			clock.After(0, w.fire)
			return
		}
	}
}
