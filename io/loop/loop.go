// Package loop is the one logical thread on which the core runs in production, with its
// clock, its workers and its source of randomness.
//
// The loop has no thread of its own while it keeps up. Whoever posts to an idle loop runs one
// batch of events itself, which saves a hand-off and finds the event's data still in the
// processor's cache. If more has arrived by then, a dedicated goroutine takes over, so that no
// poster is kept from its own work for longer than a batch.
package loop

import (
	"runtime"
	"sync"
	"time"

	"github.com/sluice/sluice/core/env"
)

// Loop runs events one at a time, in the order they were posted. It is an env.Clock and an
// env.Workers.
type Loop struct {
	mu      sync.Mutex
	queue   []func()
	running bool // some goroutine has the turn: it alone runs events
	closed  bool

	handOver chan struct{} // passes the turn to the dedicated goroutine
	closing  chan struct{}
	finished chan struct{} // closed when the last turn has ended

	workerSlots chan struct{}
	workers     sync.WaitGroup

	started time.Time

	// These belong to whoever has the turn.
	batch  []func()
	timers timers
}

var (
	_ env.Clock   = (*Loop)(nil)
	_ env.Workers = (*Loop)(nil)
)

// New returns an idle loop. Close it when it is no longer needed.
func New() *Loop {
	l := &Loop{
		handOver:    make(chan struct{}, 1),
		closing:     make(chan struct{}),
		finished:    make(chan struct{}),
		workerSlots: make(chan struct{}, runtime.GOMAXPROCS(0)),
		started:     time.Now(),
	}
	go l.takeOver()
	return l
}

// Post runs event on the loop. Any goroutine may call it, but never while it holds a lock or
// is locked to its thread: the event, and others, may run before Post returns. An event that
// is posted from the loop runs in a later batch.
func (l *Loop) Post(event func()) {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	l.queue = append(l.queue, event)
	if l.running {
		l.mu.Unlock()
		return
	}
	l.running = true
	if l.runBatchAndUnlock() {
		l.handOver <- struct{}{}
	}
}

// Drive runs start on the loop, and returns when done has been called or the loop has closed.
// It must not be called from the loop.
func (l *Loop) Drive(start func(done func())) {
	called := make(chan struct{})
	l.Post(func() { start(func() { close(called) }) })
	select {
	case <-called:
	case <-l.finished:
	}
}

// Close runs the events that were already posted and waits for work that has begun. Timers,
// work that has not begun and later posts are dropped. It must not be called from the loop.
func (l *Loop) Close() {
	l.mu.Lock()
	if !l.closed {
		l.closed = true
		close(l.closing)
		if !l.running {
			l.finish()
		}
	}
	l.mu.Unlock()
	<-l.finished
	l.workers.Wait()
}

func (l *Loop) takeOver() {
	for range l.handOver {
		for more := true; more; {
			l.mu.Lock()
			more = l.runBatchAndUnlock()
		}
	}
}

// runBatchAndUnlock reports whether there is more to run, in which case the caller still has
// the turn.
func (l *Loop) runBatchAndUnlock() (more bool) {
	l.batch, l.queue = l.queue, l.batch[:0]
	l.mu.Unlock()

	for _, event := range l.batch {
		event()
	}
	clear(l.batch)
	l.timers.endBatch()

	l.mu.Lock()
	more = len(l.queue) > 0 || (len(l.timers.immediate) > 0 && !l.closed)
	l.running = more
	if l.closed && !more {
		l.finish()
	}
	l.mu.Unlock()
	return more
}

func (l *Loop) finish() {
	if l.timers.alarm != nil {
		l.timers.alarm.Stop()
	}
	close(l.handOver)
	close(l.finished)
}

// Run calls work on another goroutine, at most GOMAXPROCS at once, and then done on the loop.
func (l *Loop) Run(work, done func()) {
	l.workers.Go(func() {
		select {
		case l.workerSlots <- struct{}{}:
		case <-l.closing:
			return
		}
		work()
		<-l.workerSlots
		l.Post(done)
	})
}
