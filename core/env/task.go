package env

import (
	"iter"
	"time"

	"github.com/sluice/sluice/internal/assert"
)

// Tasks runs coroutines on the loop, so that work of many steps reads top to bottom.
// The zero value is ready to use.
type Tasks struct {
	live    []*Task
	stopped bool
}

// Task is one coroutine. Anything may change while it waits: recheck state after each wait.
type Task struct {
	tasks *Tasks
	slot  int
	yield func(struct{}) bool
	next  func() (struct{}, bool)
	stop  func()
}

// abandoned unwinds the stack of a task whose process has ended.
type abandoned struct{}

// Go runs body at once, until it first waits or returns.
func (ts *Tasks) Go(body func(*Task)) {
	if ts.stopped {
		return
	}
	t := &Task{tasks: ts, slot: len(ts.live)}
	ts.live = append(ts.live, t)
	t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer t.finish()
		t.yield = yield
		body(t)
	})
	t.next()
}

// Stop abandons every task where it waits. Drivers call it, from outside any task, when the
// node ends or crashes.
func (ts *Tasks) Stop() {
	ts.stopped = true
	for left := len(ts.live); left > 0; left = len(ts.live) {
		ts.live[left-1].stop()
		assert.That(len(ts.live) < left, "tasks are not stopped from inside one")
	}
}

func (t *Task) finish() {
	ts := t.tasks
	last := ts.live[len(ts.live)-1]
	ts.live[t.slot], last.slot = last, t.slot
	ts.live[len(ts.live)-1] = nil
	ts.live = ts.live[:len(ts.live)-1]

	if cause := recover(); cause != nil && cause != (abandoned{}) {
		panic(assert.WithStack(cause))
	}
}

// Wait calls start and suspends the task until wake is called, which start itself may do.
func (t *Task) Wait(start func(wake func())) {
	var woken, suspended bool
	start(func() {
		assert.That(!woken, "a wait ends once")
		woken = true
		if suspended {
			t.next()
		}
	})
	if woken {
		return
	}
	suspended = true
	if !t.yield(struct{}{}) {
		panic(abandoned{})
	}
}

// Do waits for an operation that can fail.
func (t *Task) Do(start func(done func(error))) (err error) {
	t.Wait(func(wake func()) {
		start(func(result error) { err = result; wake() })
	})
	return err
}

// Sleep waits for d to pass.
func (t *Task) Sleep(clock Clock, d time.Duration) {
	t.Wait(func(wake func()) { clock.After(d, wake) })
}

// Work waits while the workers run work.
func (t *Task) Work(workers Workers, work func()) {
	t.Wait(func(wake func()) { workers.Run(work, wake) })
}

// Await waits for an operation that gives a value.
func Await[T any](t *Task, start func(done func(T, error))) (value T, err error) {
	t.Wait(func(wake func()) {
		start(func(v T, result error) { value, err = v, result; wake() })
	})
	return value, err
}
