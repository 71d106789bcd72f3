package world_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/sim/world"
)

func TestAPausedProcessHearsNothingWhileItsClockRunsOn(t *testing.T) {
	s := newServer(t, 1)
	c, clock := s.join("node"), s.process.Env.Clock
	began := clock.Now()
	var heard []string
	clock.After(2*time.Second, func() { heard = append(heard, "second") })
	clock.After(time.Second, func() { heard = append(heard, "first") })
	stopped := clock.After(time.Second, func() { heard = append(heard, "stopped") })
	s.process.Env.Workers.Run(func() {}, func() { heard = append(heard, "work") })
	s.process.Pause()
	say(c.conn, "ping")
	late := s.join("late")
	s.RunFor(59 * time.Second)
	require.Empty(t, heard)
	require.Empty(t, s.frames)
	require.Len(t, s.conns, 1)
	require.Zero(t, s.Network().Stats().FrameBytes)

	stopped.Stop()
	s.process.Resume()
	require.Equal(t, time.Minute, clock.Now().Sub(began))
	s.RunFor(time.Millisecond)
	require.Equal(t, []string{"work", "first", "second"}, heard)
	require.Len(t, s.frames, 1)
	require.Len(t, s.conns, 2)
	require.Empty(t, late.causes)
}

func TestAPauseHoldsEveryCompletionOfADiskOrABucket(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file, objects := r.create("log", "ab"), r.process.Objects(r.AddBucket("tier", world.BucketConfig{}))
		for events := range uint64(6) {
			for i, start := range []func(func(error)){
				writing(file, 0, "cd"), file.Sync, allocating(file, 4), r.driver.SyncNames,
				func(done func(error)) { file.Read(expand("."), 0, done) },
				func(done func(error)) { objects.Put("key", nil, done) },
			} {
				p := submit(func(done func(error)) {
					start(func(err error) { require.False(t, r.process.Paused(), "operation %d", i); done(err) })
				})
				r.AfterEvents(events, func() {
					if !p.done {
						r.process.Pause()
					}
				})
				r.RunFor(time.Minute)
				r.process.Resume()
				require.NoError(t, r.wait(p))
			}
		}
	})
}

func TestACrashDropsWhatAPauseHeld(t *testing.T) {
	s := newServer(t, 1)
	c := s.join("node")
	s.process.Env.Clock.After(0, func() { t.Error("a dead process's timer fires") })
	s.process.Pause()
	s.RunFor(time.Second)
	s.machine.Crash(world.ProcessKill)
	require.False(t, s.process.Paused())
	s.process.Resume()
	s.RunFor(time.Second)
	require.Len(t, c.causes, 1)
}
