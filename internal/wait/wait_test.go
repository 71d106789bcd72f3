package wait_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/wait"
)

// gates lets a test end the work on each item when it likes.
type gates map[string]func()

func (g gates) pass(t *env.Task, _ int, item string) {
	t.Wait(func(wake func()) { g[item] = wake })
}

func TestEachEndsWithItsLastItemOrAtOnceWithNone(t *testing.T) {
	tasks, open, ended := new(env.Tasks), gates{}, false
	tasks.Go(func(t *env.Task) {
		wait.Each(t, tasks, nil, open.pass)
		wait.Each(t, tasks, []string{"a", "b"}, open.pass)
		ended = true
	})
	require.Len(t, open, 2)
	open["b"]()
	require.False(t, ended)
	open["a"]()
	require.True(t, ended)
}

func TestLimitedBeginsAnItemOnlyWhenAnotherEnds(t *testing.T) {
	tasks, open, ended := new(env.Tasks), gates{}, false
	tasks.Go(func(t *env.Task) {
		wait.Limited(t, tasks, 2, []string{"a", "b", "c"}, open.pass)
		ended = true
	})
	require.NotContains(t, open, "c")
	open["b"]()
	open["c"]()
	require.False(t, ended)
	open["a"]()
	require.True(t, ended)
}

// hasty is a clock on which every timer is due at once.
type hasty struct {
	env.Clock
	now env.Instant
}

func (c *hasty) Now() env.Instant { return c.now }

func (c *hasty) After(d time.Duration, fire func()) env.Timer {
	c.now = c.now.Add(d)
	fire()
	return nil
}

func TestUntilTakesALastLookAtTheDeadline(t *testing.T) {
	for due, want := range map[env.Instant]bool{0: true, 10: true, 11: false} {
		clock, held := new(hasty), !want
		new(env.Tasks).Go(func(t *env.Task) { held = wait.Until(t, clock, 10, 2, func() bool { return clock.now >= due }) })
		require.Equal(t, want, held)
		require.Equal(t, min(due, 10), clock.now)
	}
}
