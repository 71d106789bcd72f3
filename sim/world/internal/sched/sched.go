// Package sched is the simulator's one thread: a queue of events in simulated time, the
// random streams that feed them, and the trace that they leave.
package sched

import (
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/assert"
)

// eventsPerInstantMax turns a loop that never lets time pass into a failure instead of a hang.
const eventsPerInstantMax = 5_000_000

// Scheduler runs events in order of time, and those of one instant in order of submission.
type Scheduler struct {
	seed    uint64
	now     time.Duration
	queue   queue
	queued  uint64
	events  uint64
	running bool
	// eventsBeforeNow is what events was when time last moved.
	eventsBeforeNow uint64
	// watches is sorted by the event that each waits for.
	watches []watch
	streams map[string]*rand.Rand
	hash    uint64
	trace   io.Writer
}

type watch struct {
	event uint64
	act   func()
}

// New returns a scheduler at time zero.
func New(seed uint64) *Scheduler {
	return &Scheduler{seed: seed, streams: map[string]*rand.Rand{}}
}

// Now is the true time since the start.
func (s *Scheduler) Now() time.Duration { return s.now }

// Events is how many events have begun.
func (s *Scheduler) Events() uint64 { return s.events }

// After runs fire once d has passed, unless scope has stopped by then.
func (s *Scheduler) After(scope *Scope, d time.Duration, fire func()) {
	s.At(scope, Later(s.now, d), fire)
}

// At is After with a time in place of a delay. A time in the past means now.
func (s *Scheduler) At(scope *Scope, at time.Duration, fire func()) {
	if scope.Alive() {
		s.queued++
		s.queue.push(event{at: max(at, s.now), order: s.queued, scope: scope, fire: fire})
	}
}

// AfterEvents runs act between two events, once count more have ended. With a count of zero
// that is when the current event ends, or at once if none is running.
func (s *Scheduler) AfterEvents(count uint64, act func()) {
	if count == 0 && !s.running {
		act()
		return
	}
	due := s.events + count
	place := len(s.watches)
	for place > 0 && s.watches[place-1].event > due {
		place--
	}
	s.watches = slices.Insert(s.watches, place, watch{due, act})
}

// AfterAnEvent runs act when the current event ends, or the next if none is running: never at once.
func (s *Scheduler) AfterAnEvent(act func()) {
	if s.running {
		s.AfterEvents(0, act)
	} else {
		s.AfterEvents(1, act)
	}
}

// RunUntil runs events until holds is true, which it asks before the first and after each,
// or until limit has passed. It reports whether holds became true.
func (s *Scheduler) RunUntil(holds func() bool, limit time.Duration) bool {
	assert.That(!s.running, "the world is not run from inside one of its events")
	end := Later(s.now, limit)
	for !holds() {
		if !s.step(end) {
			s.advance(end)
			return holds()
		}
	}
	return true
}

func (s *Scheduler) step(end time.Duration) bool {
	for len(s.queue) > 0 && s.queue[0].at <= end {
		if next := s.queue.pop(); next.scope.Alive() && !next.scope.hold(next) {
			s.run(next)
			return true
		}
	}
	return false
}

func (s *Scheduler) run(next event) {
	s.advance(next.at)
	s.events++
	assert.That(s.events-s.eventsBeforeNow < eventsPerInstantMax, "events let time pass")
	s.Mix(uint64(next.at), next.order)

	s.running = true
	defer func() { s.running = false }()
	next.fire()
	for len(s.watches) > 0 && s.watches[0].event <= s.events {
		act := s.watches[0].act
		s.watches = slices.Delete(s.watches, 0, 1)
		act()
	}
}

func (s *Scheduler) advance(to time.Duration) {
	if to > s.now {
		s.now, s.eventsBeforeNow = to, s.events
	}
}

// Never is later than any time that a run reaches, yet safe to add to itself.
const Never = time.Duration(1<<62 - 1)

// Later adds a delay to a time. A negative delay counts as none, and a huge one as Never.
func Later(at, d time.Duration) time.Duration { return min(at+min(max(d, 0), Never), Never) }

// Scope is a lifetime, such as that of a process or a timer. Its events are dropped once it
// or its parent stops. The nil scope never stops.
type Scope struct {
	parent  *Scope
	stopped bool
	// pause is nil unless the scope is paused.
	pause *pause
}

// Child returns a scope that ends with s at the latest.
func (s *Scope) Child() *Scope { return &Scope{parent: s} }

// Stop ends the scope.
func (s *Scope) Stop() { s.stopped, s.pause = true, nil }

// Alive reports whether the scope's events still run.
func (s *Scope) Alive() bool {
	for ; s != nil; s = s.parent {
		if s.stopped {
			return false
		}
	}
	return true
}
