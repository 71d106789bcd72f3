package contract

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Clock tests the env.Clock that a loop is.
func Clock(t *testing.T, setup func(*testing.T) Loop) {
	keep(t, func(t *testing.T) (Loop, env.Clock) {
		loop := setup(t)
		return loop, loop
	}, []promise[env.Clock]{
		{"NowNeverGoesBack", nowNeverGoesBack},
		{"TimersFireOnceAndNeverEarly", timersFireOnceAndNeverEarly},
		{"AShortTimerDoesNotWaitForALongOne", aShortTimerDoesNotWaitForALongOne},
		{"ImmediateCallsRunLaterAndInOrder", immediateCallsRunLaterAndInOrder},
		{"AStoppedTimerNeverFires", aStoppedTimerNeverFires},
		{"StopHoldsWhenTheTimerIsAlreadyDue", stopHoldsWhenTheTimerIsAlreadyDue},
	})
}

func nowNeverGoesBack(s *story, clock env.Clock) {
	last := clock.Now()
	for i := range 20 {
		s.sleep(time.Duration(i%2) * time.Microsecond)
		now := clock.Now()
		require.GreaterOrEqual(s, now, last)
		last = now
	}
	require.False(s, clock.Wall().IsZero())
}

func timersFireOnceAndNeverEarly(s *story, clock env.Clock) {
	delays := []time.Duration{9 * time.Millisecond, time.Nanosecond, 20 * time.Millisecond, 3 * time.Millisecond}
	var fired []time.Duration
	for _, delay := range delays {
		set := clock.Now()
		clock.After(delay, func() {
			assert.GreaterOrEqual(s, clock.Now().Sub(set), delay)
			fired = append(fired, delay)
		})
	}
	require.Empty(s, fired)
	s.until("every timer", func() bool { return len(fired) >= len(delays) })
	s.sleep(pause)
	require.ElementsMatch(s, delays, fired)
}

func aShortTimerDoesNotWaitForALongOne(s *story, clock env.Clock) {
	long := clock.After(math.MaxInt64/2, func() { s.Errorf("a timer fired a century early") })
	defer long.Stop()
	began := clock.Now()
	s.sleep(time.Millisecond)
	require.Less(s, clock.Now().Sub(began), patience)
}

func immediateCallsRunLaterAndInOrder(s *story, clock env.Clock) {
	var order []string
	note := func(name string) func() { return func() { order = append(order, name) } }
	clock.After(0, func() {
		clock.After(0, note("nested"))
		order = append(order, "first")
	})
	clock.After(-time.Hour, note("second"))
	clock.After(0, note("third"))
	require.Empty(s, order)
	s.until("every call", func() bool { return len(order) == 4 })
	require.Equal(s, []string{"first", "second", "third", "nested"}, order)
}

func aStoppedTimerNeverFires(s *story, clock env.Clock) {
	for _, delay := range []time.Duration{0, time.Nanosecond, time.Millisecond} {
		stopped := clock.After(delay, func() { s.Errorf("a stopped timer of %v fired", delay) })
		fired := false
		kept := clock.After(delay, func() { fired = true })
		stopped.Stop()
		stopped.Stop()
		s.until("the timer that was not stopped", func() bool { return fired })
		kept.Stop()
	}
	s.sleep(pause)
}

func stopHoldsWhenTheTimerIsAlreadyDue(s *story, clock env.Clock) {
	for _, delay := range []time.Duration{0, time.Millisecond} {
		var rivals []env.Timer
		fired := 0
		for range 10 {
			rivals = append(rivals, clock.After(delay, func() {
				fired++
				for _, rival := range rivals {
					rival.Stop()
				}
			}))
		}
		s.until("the first timer", func() bool { return fired > 0 })
		s.sleep(pause)
		require.Equal(s, 1, fired)
	}
}
