package world_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestABreachOfTheContractPanics(t *testing.T) {
	ignore := func(error) {}
	for claim, breach := range map[string]func(*rig, env.File){
		"disk I/O begins on a block boundary": func(_ *rig, file env.File) {
			file.Write([][]byte{expand("a")}, 512, ignore)
		},
		"a buffer for disk I/O is whole, aligned blocks": func(_ *rig, file env.File) {
			file.Read(expand("aa")[1:block+1], 0, ignore)
		},
		"two writes to one block are not in flight together": func(r *rig, file env.File) {
			other := r.open("log")
			submit(writing(file, 0, "aa"))
			submit(writing(other, 1, "b"))
		},
		"a buffer does not change while its write is in flight": func(r *rig, file env.File) {
			buffer := expand("aa")
			file.Write([][]byte{buffer}, 0, ignore)
			buffer[len(buffer)-1]++
			r.RunFor(time.Second)
		},
		"a closed file is not used": func(_ *rig, file env.File) {
			file.Close()
			file.Sync(ignore)
		},
		"a file's name is not a path": func(r *rig, _ env.File) { r.driver.Remove("../log", ignore) },
	} {
		directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
			r := newRig(t, 1, config)
			file := r.create("log", "")
			require.PanicsWithValue(t, "assertion failed: "+claim, func() { breach(r, file) })
		})
	}
}

func TestHeldWritesLeaveInTheOrderThatATestChooses(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	log, index := r.create("log", "..."), r.create("index", "")
	r.disk.HoldWrites("log")
	for i, letter := range []string{"a", "b", "c"} {
		submit(writing(log, i, letter))
	}
	r.must(writing(index, 0, "i"))
	require.Equal(t, 3, r.disk.HeldWrites())
	for _, step := range []struct {
		release func()
		content string
	}{{r.disk.ReleaseNewestWrite, "..c"}, {r.disk.ReleaseOneWrite, "a.c"}, {r.disk.ReleaseWrites, "abc"}} {
		step.release()
		r.RunFor(time.Second)
		require.Equal(t, step.content, r.content("log"))
	}
	r.must(writing(log, 0, "d"))
}

func TestEditsBetweenBootsAreDurable(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		r.must(writing(r.create("edited", "a"), 1, "b"))
		r.create("removed", "a")
		r.create("cut", "aa")
		r.machine.Crash(world.ProcessKill)
		r.disk.Overwrite("edited", block-1, []byte("xy"))
		r.disk.RemoveFile("removed")
		r.disk.Truncate("cut", 3)
		r.disk.WriteFile("added", []byte("hello"))
		r.cutPower(world.GarbleSectors)

		require.Equal(t, "axyb", string(r.disk.ReadFile("edited")[block-2:block+2]))
		require.Nil(t, r.disk.ReadFile("removed"))
		require.Equal(t, "hello", string(r.disk.ReadFile("added")))
		r.must(allocating(r.open("cut"), 2))
		require.Equal(t, "aaa", strings.TrimRight(string(r.disk.ReadFile("cut")), "\x00"))
		require.Empty(t, r.hits())
	})
}

func TestOldPagesAreWrittenBackButNotSynced(t *testing.T) {
	for crash, left := range map[world.CrashKind]string{world.KernelPanic: "b", world.PowerLoss: "a"} {
		r := newRig(t, 1, world.DiskConfig{Buffered: true})
		r.must(writing(r.create("log", "a"), 0, "b"))
		r.RunFor(31 * time.Second)
		r.restart(crash)
		require.Equal(t, left, r.content("log"))
	}
}

func TestAPageChangedDuringWritebackIsWrittenAgain(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Buffered: true, Profile: world.HDD()})
	file := r.create("log", "")
	r.must(writing(file, 0, "aa"))
	first := submit(file.Sync)
	r.must(writing(file, 1, "b"))
	require.False(t, first.done)
	r.must(file.Sync)
	r.cutPower(world.LoseUnsynced)
	require.Equal(t, "ab", r.content("log"))
}

func TestCachedPagesAreReadWithoutTheDrive(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Buffered: true, PageCacheBytes: 2 * block})
	file := r.create("log", "ab")
	r.read(file, 0, 2)
	require.Zero(t, r.disk.Stats().MemberReads)
	r.read(r.open("log"), 0, 2)
	r.read(file, 0, 2)
	require.EqualValues(t, 1, r.disk.Stats().MemberReads)
	r.create("newer", "c")
	r.read(file, 0, 2)
	require.EqualValues(t, 2, r.disk.Stats().MemberReads)
}

// stream writes so many bytes, one write at a time, and returns the bytes per second.
func (r *rig) stream(file env.File, writeBytes, totalBytes int64) float64 {
	buffers, began := [][]byte{env.NewBuffer(int(writeBytes))}, r.Now()
	for offset := int64(0); offset < totalBytes; offset += writeBytes {
		r.must(func(done func(error)) { file.Write(buffers, offset, done) })
	}
	return float64(totalBytes) / (r.Now() - began).Seconds()
}

func TestAWriterCannotOutrunItsDrive(t *testing.T) {
	for _, profile := range []world.Profile{world.HDD(), world.SATASSD(), world.NVMe()} {
		for _, config := range []world.DiskConfig{
			{Profile: profile},
			{Profile: profile, Buffered: true, DirtyBytes: 2 * units.MiB},
			{Profile: profile, Cache: world.ProtectedCache, CacheBytes: 4 * units.MiB},
		} {
			r := newRig(t, 1, config)
			speed := r.stream(r.create("log", ""), units.MiB, 64*units.MiB)
			require.InEpsilon(t, profile.WriteBytesPerSecond, speed, 0.25, "%+v", config)
		}
	}
}

func TestRequestsQueueBeyondTheDrivesDepth(t *testing.T) {
	for depth, took := range map[int]time.Duration{0: time.Second, 1: 6 * time.Second, 3: 2 * time.Second} {
		r := newRig(t, 1, world.DiskConfig{Profile: world.Profile{Write: time.Second, QueueDepth: depth}})
		file := r.create("log", "")
		for i := range 5 {
			submit(writing(file, i, "a"))
		}
		require.Equal(t, took, r.timed(writing(file, 5, "a")))
	}
}

func TestOnlyAJumpCostsASeekAndOnlyNewSpaceAJournal(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Profile: world.Profile{Write: 1, Seek: 10, Flush: 100, Journal: 1000}})
	file := r.create("log", "a")
	r.must(allocating(file, 2))
	require.EqualValues(t, 1100, r.timed(file.Sync))
	require.EqualValues(t, 1, r.timed(writing(file, 1, "b")))
	require.EqualValues(t, 1100, r.timed(file.Sync))
	require.EqualValues(t, 11, r.timed(writing(file, 0, "c")))
	require.EqualValues(t, 100, r.timed(file.Sync))
}

func TestJitterKeepsTheMeanAndReordersCompletions(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Profile: world.Profile{Write: time.Millisecond, Jitter: 0.5}})
	file := r.create("log", "")
	require.InEpsilon(t, 1000*block, r.stream(file, block, 2000*block), 0.03)
	var order []int
	for i := range 10 {
		writing(file, i, "a")(func(error) { order = append(order, i) })
	}
	r.RunFor(time.Second)
	require.False(t, slices.IsSorted(order))
}

// With a record every millisecond and a sync of f every T, a cut loses r(T/2+f) on average.
func TestTimedFlushingLosesWhatTheClosedFormSays(t *testing.T) {
	const cuts, period, flush = 400, 20 * time.Millisecond, 8 * time.Millisecond
	lost := 0
	for seed := range uint64(cuts) {
		r := newRig(t, seed, world.DiskConfig{Profile: world.FixedLatency(0, flush)})
		file, acknowledged := r.create("log", ""), 0
		r.every(time.Millisecond, func() { writing(file, acknowledged, ".")(func(error) { acknowledged++ }) })
		r.every(period, func() { submit(file.Sync) })
		r.RunFor(2*period + time.Duration(r.Rand("cut").Int64N(int64(period))))
		r.cutPower(world.LoseUnsynced)
		lost += acknowledged - int(r.disk.Files()[0].Bytes/block)
	}
	// The record that shares its instant with a sync misses it, which adds half a record.
	require.InEpsilon(t, 20/2+8+0.5, float64(lost)/cuts, 0.05)
}

func (r *rig) every(period time.Duration, act func()) {
	r.process.Env.Clock.After(period, func() {
		act()
		r.every(period, act)
	})
}
