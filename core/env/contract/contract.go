// Package contract tests that a driver keeps the promises of package env. The production
// drivers and their simulated twins pass the same tests, and so should a driver of your own:
//
//	func TestContract(t *testing.T) {
//		contract.Objects(t, func(t *testing.T) (contract.Loop, env.Objects) {
//			l := loop.New()
//			t.Cleanup(l.Close)
//			return l, mystore.Open(l, t.TempDir())
//		})
//	}
//
// Each promise is a subtest with a new driver from the setup function, which must inject no
// faults. What survives a crash is beyond these tests.
package contract

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Loop is the loop that the driver under test reports to.
type Loop interface {
	env.Clock
	// Drive runs start on the loop, and keeps the loop going until done has been called.
	Drive(start func(done func()))
}

const (
	// patience ends a story that hangs. No passing story comes near it.
	patience = time.Minute
	// pause is how long a story watches for something that must not happen.
	pause = 40 * time.Millisecond
)

// promise is one story about a driver of type D.
type promise[D any] struct {
	name string
	tell func(*story, D)
}

func keep[D any](t *testing.T, setup func(*testing.T) (Loop, D), promises []promise[D]) {
	for _, p := range promises {
		t.Run(p.name, func(t *testing.T) {
			loop, driver := setup(t)
			s := &story{t: t, clock: loop}
			loop.Drive(func(done func()) { s.begin(func() { p.tell(s, driver) }, done) })
			require.True(t, s.ended, "Drive returned before done was called")
		})
	}
}

// story is a coroutine on the loop. It stands in for the testing.T, whose FailNow must not be
// called there. Callbacks of the driver run outside the coroutine: they use assert, not require.
type story struct {
	t       *testing.T
	clock   env.Clock
	task    *env.Task
	waiting string
	ended   bool
}

type failed struct{}

func (s *story) Errorf(format string, arguments ...any) { s.t.Errorf(format, arguments...) }

func (s *story) FailNow() { panic(failed{}) }

func (s *story) begin(body, done func()) {
	tasks := &env.Tasks{}
	watchdog := s.clock.After(patience, func() {
		s.Errorf("after %v, still waiting for %s", patience, s.waiting)
		tasks.Stop()
	})
	tasks.Go(func(task *env.Task) {
		defer func() {
			watchdog.Stop()
			s.ended = true
			done()
			if cause := recover(); cause != nil && cause != (failed{}) {
				panic(cause)
			}
		}()
		s.task = task
		body()
	})
}

func (s *story) sleep(d time.Duration) {
	s.waiting = "a timer"
	s.task.Sleep(s.clock, d)
}

func (s *story) until(what string, holds func() bool) {
	for !holds() {
		s.waiting = what
		s.task.Sleep(s.clock, time.Millisecond)
	}
}

// outcome is an operation in flight.
type outcome[T any] struct {
	value T
	err   error
	calls int
	wake  func()
}

// submit holds every operation to the rule that all drivers share.
func submit[T any](s *story, start func(done func(T, error))) *outcome[T] {
	o, returned := &outcome[T]{}, false
	start(func(value T, err error) {
		o.value, o.err = value, err
		o.calls++
		assert.True(s, returned, "an operation completes after the call that submitted it has returned")
		if assert.Equal(s, 1, o.calls, "an operation completes once") && o.wake != nil {
			o.wake()
		}
	})
	returned = true
	return o
}

func (o *outcome[T]) await(s *story) (T, error) {
	if o.calls == 0 {
		s.waiting = "an operation to complete"
		s.task.Wait(func(wake func()) { o.wake = wake })
	}
	return o.value, o.err
}

// must waits for an operation that has to succeed.
func (o *outcome[T]) must(s *story) T {
	value, err := o.await(s)
	require.NoError(s, err)
	return value
}

// launch is submit for an operation that gives no value.
func (s *story) launch(start func(done func(error))) *outcome[struct{}] {
	return submit(s, func(done func(struct{}, error)) {
		start(func(err error) { done(struct{}{}, err) })
	})
}

func (s *story) try(start func(done func(error))) error {
	_, err := s.launch(start).await(s)
	return err
}

func (s *story) do(start func(done func(error))) { s.launch(start).must(s) }

// scribble fills buffer with bytes that depend on the seed and do not repeat.
func scribble(buffer []byte, seed byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(buffer)
	return buffer
}

// requireSame names the first difference, where require.Equal would print megabytes.
func (s *story) requireSame(want, got []byte) {
	require.Equal(s, len(want), len(got), "the number of bytes")
	for i := range want {
		if want[i] != got[i] {
			require.Equal(s, want[i], got[i], "byte %d of %d", i, len(want))
		}
	}
}
