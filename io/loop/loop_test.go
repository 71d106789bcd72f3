package loop_test

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/io/loop"
)

func newLoop(tb testing.TB) *loop.Loop {
	l := loop.New()
	tb.Cleanup(l.Close)
	return l
}

func TestClockContract(t *testing.T) {
	contract.Clock(t, func(t *testing.T) contract.Loop { return newLoop(t) })
}

func TestWorkersContract(t *testing.T) {
	contract.Workers(t, func(t *testing.T) (contract.Loop, env.Workers) {
		l := newLoop(t)
		return l, l
	})
}

func TestRandContract(t *testing.T) {
	contract.Rand(t, func(*testing.T) env.Rand { return loop.NewRand() })
}

func TestEachRandHasItsOwnSeed(t *testing.T) {
	require.NotEqual(t, loop.NewRand().Uint64(), loop.NewRand().Uint64())
}

func TestEventsRunOneAtATimeInEachPostersOrder(t *testing.T) {
	const posters, events = 8, 5000
	l := newLoop(t)
	var next [posters]int
	var inOrder int
	var group sync.WaitGroup
	for poster := range posters {
		group.Go(func() {
			for i := range events {
				l.Post(func() {
					if next[poster] == i {
						inOrder++
					}
					next[poster]++
				})
			}
		})
	}
	group.Wait()
	l.Close()
	require.Equal(t, posters*events, inOrder)
}

func TestAPosterRunsOneBatchAndNoMore(t *testing.T) {
	l := newLoop(t)
	ran, posterIsBack := false, make(chan struct{})
	l.Post(func() {
		ran = true
		l.Post(func() { <-posterIsBack }) // would never return on the poster's goroutine
	})
	close(posterIsBack)
	require.True(t, ran)
}

func TestImmediateCallsRunAtTheEndOfTheBatch(t *testing.T) {
	l := newLoop(t)
	var order []string
	l.Post(func() {
		l.Post(func() {
			order = append(order, "first")
			l.After(0, func() { order = append(order, "immediate") })
		})
		l.Post(func() { order = append(order, "second") })
	})
	l.Close()
	require.Equal(t, []string{"first", "second", "immediate"}, order)
}

func TestEndlessImmediateCallsStarveNeitherEventsNorClose(t *testing.T) {
	l := newLoop(t)
	calls := 0
	l.Drive(func(done func()) {
		var again func()
		again = func() {
			if calls++; calls == 100 {
				l.Post(done)
			}
			l.After(0, again)
		}
		again()
	})
	l.Close()
	require.Greater(t, calls, 100)
}

func TestTimersFireOnTimeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t)
		var names string
		var times []time.Duration
		set := func(name string, d time.Duration) env.Timer {
			return l.After(d, func() { names, times = names+name, append(times, time.Duration(l.Now())) })
		}
		l.Drive(func(done func()) {
			set("d", time.Hour)
			set("b", time.Minute)
			set("c", time.Minute)
			set("x", time.Millisecond).Stop()
			set("a", time.Second)
			l.After(time.Second, func() { set("y", math.MaxInt64) })
			l.After(2*time.Hour, done)
		})
		require.Equal(t, "abcd", names)
		require.Equal(t, []time.Duration{time.Second, time.Minute, time.Minute, time.Hour}, times)
	})
}

func TestWorkIsBoundedAndLeavesTheLoopFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, bound := newLoop(t), runtime.GOMAXPROCS(0)
		var begun, done atomic.Int64
		proceed := make(chan struct{})
		l.Post(func() {
			for range 3 * bound {
				l.Run(func() { begun.Add(1); <-proceed }, func() { done.Add(1) })
			}
		})
		synctest.Wait()
		l.Drive(func(done func()) { done() })
		begunAtOnce := begun.Load()
		close(proceed)
		synctest.Wait()
		require.EqualValues(t, bound, begunAtOnce)
		require.EqualValues(t, 3*bound, done.Load())
	})
}

func TestCloseWaitsForWhatHasBegunAndDropsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t)
		var eventEnded, workEnded, late atomic.Bool
		go l.Post(func() {
			l.Run(func() { time.Sleep(time.Minute); workEnded.Store(true) }, func() { late.Store(true) })
			l.After(time.Hour, func() { late.Store(true) })
			time.Sleep(time.Second)
			eventEnded.Store(true)
		})
		synctest.Wait()
		l.Close()
		require.True(t, eventEnded.Load())
		require.True(t, workEnded.Load())

		l.Drive(func(func()) { late.Store(true) })
		time.Sleep(2 * time.Hour)
		require.False(t, late.Load())
	})
}

func TestACoroutineResumesOnWhicheverGoroutineHasTheTurn(t *testing.T) {
	l, steps := newLoop(t), 0
	l.Drive(func(done func()) {
		new(env.Tasks).Go(func(task *env.Task) {
			for range 50 {
				task.Work(l, func() { steps++ })
				task.Sleep(l, time.Microsecond)
			}
			done()
		})
	})
	require.Equal(t, 50, steps)
}

func BenchmarkPostToAnIdleLoop(b *testing.B) {
	l := newLoop(b)
	for b.Loop() {
		l.Post(func() {})
	}
}

func BenchmarkPostFromEveryCore(b *testing.B) {
	l := newLoop(b)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			l.Post(func() {})
		}
	})
	l.Close()
}

func BenchmarkSetAndStopATimer(b *testing.B) {
	l := newLoop(b)
	l.Drive(func(done func()) {
		defer done()
		for range b.N {
			l.After(time.Minute, func() {}).Stop()
		}
	})
}

func BenchmarkWorkAndReturn(b *testing.B) {
	l := newLoop(b)
	for b.Loop() {
		l.Drive(func(done func()) { l.Run(func() {}, done) })
	}
}
