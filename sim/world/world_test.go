package world_test

import (
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

func TestEventsRunByTimeAndThenInTheOrderOfTheCalls(t *testing.T) {
	w := world.New(1)
	var order []int
	for i := range 1000 {
		delay := w.Rand("delays").IntN(50)
		w.After(time.Duration(delay), func() {
			require.Equal(t, time.Duration(delay), w.Now())
			order = append(order, delay*1000+i)
		})
	}
	w.After(math.MaxInt64, func() { t.Error("a timer that overflows fires at once") })
	w.RunFor(time.Second)
	require.Len(t, order, 1000)
	require.IsIncreasing(t, order)
	require.Equal(t, time.Second, w.Now())
}

func TestRunUntilStopsAtTheEventOrAtTheLimit(t *testing.T) {
	w, fired := world.New(1), false
	w.After(time.Minute, func() { fired = true })
	require.False(t, w.RunUntil(func() bool { return fired }, time.Second))
	require.Equal(t, time.Second, w.Now())
	require.True(t, w.RunUntil(func() bool { return fired }, time.Hour))
	require.Equal(t, time.Minute, w.Now())
}

func TestAfterEventsActsBetweenTwoEvents(t *testing.T) {
	w, story := world.New(1), ""
	tell := func(word string) func() { return func() { story += word } }
	w.After(0, func() {
		w.AfterEvents(0, tell("!"))
		story += "a"
	})
	w.After(0, tell("stopped")).Stop()
	w.After(0, tell("b"))
	w.After(0, tell("c"))
	w.AfterEvents(3, tell("3"))
	w.AfterEvents(2, tell("2"))
	w.RunFor(0)
	require.Equal(t, "a!b2c3", story)
	require.EqualValues(t, 3, w.Events())
}

func TestALoopThatNeverLetsTimePassFails(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	var spin func()
	spin = func() { r.After(0, spin) }
	spin()
	require.PanicsWithValue(t, "assertion failed: events let time pass", func() { r.RunFor(time.Second) })
}

func TestAStreamDependsOnlyOnItsSeedAndPurpose(t *testing.T) {
	quiet, busy := world.New(1), newRig(t, 1, world.DiskConfig{})
	busy.create("log", "abc")
	crashes := busy.Rand("crashes").Uint64()
	first := quiet.Rand("arrivals").Uint64()
	require.Equal(t, first, busy.Rand("arrivals").Uint64())
	require.NotEqual(t, first, crashes)
	require.NotEqual(t, first, quiet.Rand("arrivals").Uint64())
	require.NotEqual(t, first, world.New(2).Rand("arrivals").Uint64())
}

func TestACrashedProcessDoesNothingMore(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	bucket, file, process := r.AddBucket("tier", world.BucketConfig{}), r.create("log", "a"), r.process
	never := func() { t.Error("a crashed process was called") }
	submitEverything := func() {
		process.Env.Clock.After(0, never)
		process.Env.Workers.Run(never, never)
		file.Sync(func(error) { never() })
		file.Read(env.NewBuffer(block), 0, func(error) { never() })
		r.driver.SyncNames(func(error) { never() })
		process.Objects(bucket).Get("key", env.Range{}, func([]byte, error) { never() })
	}
	unwound := false
	process.Env.Tasks.Go(func(task *env.Task) {
		defer func() { unwound = true }()
		task.Sleep(process.Env.Clock, time.Second)
		submitEverything()
		process.Crash(world.ProcessKill)
		submitEverything()
		r.driver.Remove("log", func(error) { never() })
		process.Objects(bucket).Put("key", nil, func(error) { never() })
		_ = task.Do(writing(file, 0, "b"))
		never()
	})
	r.RunFor(time.Second)
	require.True(t, unwound)
	require.False(t, process.Alive())

	next := r.machine.Start()
	process.Crash(world.PowerLoss)
	r.RunFor(time.Minute)
	require.True(t, next.Alive())
	require.Equal(t, "a", r.content("log"))
	require.Empty(t, bucket.Objects(""))
}

func TestCloseStopsTheCoroutines(t *testing.T) {
	r, unwound := newRig(t, 1, world.DiskConfig{}), false
	r.process.Env.Tasks.Go(func(task *env.Task) {
		defer func() { unwound = true }()
		task.Wait(func(func()) {})
	})
	r.Close()
	require.True(t, unwound)
}

func TestWorkRunsAfterTheWorkersDelay(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.machine.SetWorkerDelay(world.Delay{Least: time.Second})
	require.Equal(t, time.Second, r.timed(func(done func(error)) {
		r.process.Env.Workers.Run(func() { require.Equal(t, time.Second, r.Now()) }, func() { done(nil) })
	}))
}

func TestAClockDriftsAndItsTimersFollow(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	clock := r.process.Env.Clock
	began := clock.Now()
	r.machine.SetDrift(250_000)
	r.After(4*time.Second, func() { r.machine.SetDrift(-500_000) })
	took := r.timed(func(done func(error)) { clock.After(10*time.Second, func() { done(nil) }) })
	require.Equal(t, 14*time.Second, took)
	require.Equal(t, 10*time.Second, clock.Now().Sub(began))
}

func TestAStepMovesOnlyTheWallClockAndOutlastsACrash(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	began := r.process.Env.Clock.Now()
	r.machine.StepWall(-time.Hour)
	r.RunFor(time.Minute)
	require.Equal(t, time.Minute, r.process.Env.Clock.Now().Sub(began))
	r.restart(world.PowerLoss)
	require.Equal(t, world.Epoch().Add(-59*time.Minute), r.process.Env.Clock.Wall())
}

func TestTheTraceTellsTheStoryWithTheLog(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Profile: world.FixedLatency(time.Second, 0)})
	log := r.process.Env.Log.With("store", 7)
	require.False(t, log.Enabled(t.Context(), slog.LevelError))
	file := r.create("log", "")
	var trace strings.Builder
	r.SetTrace(&trace)
	r.disk.Inject(world.FailedWrite, world.Target{})
	require.Error(t, r.do(writing(file, 1, "a")))
	log.Debug("fenced\n")
	r.machine.Crash(world.PowerLoss)
	log.Error("from beyond")
	require.Equal(t, `   1.000000000 #3       broker disk data: FAULT failed write "log" 4096+4096
   1.000000000 #3       broker disk data: write "log" 4096+4096: input/output error
   1.000000000 #3       broker: level=DEBUG msg="fenced\n" store=7
   1.000000000 #3       broker: CRASH power loss
`, trace.String())
}

func TestTheHashCoversEveryByteWrittenOrSent(t *testing.T) {
	hash := func(written, sent, put string) uint64 {
		s := newServer(t, 1)
		s.create("log", written)
		s.dial().Write(frame(sent))
		s.must(putting(s.process.Objects(s.AddBucket("tier", world.BucketConfig{})), "key", put))
		return s.Hash()
	}
	usual := hash("ab", "ping", "x")
	require.Equal(t, usual, hash("ab", "ping", "x"))
	require.NotEqual(t, usual, hash("ac", "ping", "x"))
	require.NotEqual(t, usual, hash("ab", "pong", "x"))
	require.NotEqual(t, usual, hash("ab", "ping", "y"))
}

func TestTheHashCoversTheOrderOfEvents(t *testing.T) {
	hash := func(first, second time.Duration) uint64 {
		w := world.New(1)
		w.After(first, func() {})
		w.After(second, func() {})
		w.RunFor(time.Second)
		return w.Hash()
	}
	require.NotEqual(t, hash(1, 2), hash(2, 1))
}

// A stop that has nothing to wait for ends within its first task, and so within no event.
func TestATaskMayCrashItsMachineBetweenEvents(t *testing.T) {
	w := world.New(1)
	defer w.Close()
	machine := w.AddMachine("node")
	process := machine.Start()
	var returned, abandoned bool
	process.Env.Tasks.Go(func(task *env.Task) {
		defer func() { abandoned = true }()
		task.Sleep(process.Env.Clock, time.Hour)
	})
	process.Env.Tasks.Go(func(*env.Task) {
		machine.Crash(world.ProcessKill)
		returned = true
	})
	require.True(t, returned)
	w.After(0, func() {})
	w.RunFor(time.Second)
	require.True(t, abandoned)
}
