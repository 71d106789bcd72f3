package world_test

import (
	"bytes"
	"math/bits"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

func (r *rig) hits() []world.Hit {
	hits := r.disk.Hits()
	for i := range hits {
		hits[i].At = 0
	}
	return hits
}

func hit(fault world.DiskFault, file string, firstBlock, blocks int64) world.Hit {
	return world.Hit{Fault: fault, File: file, FileNow: file, Offset: firstBlock * block, Bytes: blocks * block}
}

func TestAnInjectedFaultWaitsForItsTargetAndStrikesOnce(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("index", "aaa")
	r.create("1.log", "aaa")
	r.disk.Inject(world.FailedRead, world.Target{File: "*.log", Offset: 2 * block})
	r.restart(world.PowerLoss)
	log := r.open("1.log")
	r.read(r.open("index"), 0, 3)
	r.read(log, 0, 2)
	require.Empty(t, r.hits())

	_, err := r.tryRead(log, 1, 2)
	require.ErrorIs(t, err, world.ErrIO)
	require.EqualError(t, err, "read data/1.log: input/output error")
	require.Equal(t, "aaa", r.read(log, 0, 3))
	require.Equal(t, []world.Hit{hit(world.FailedRead, "1.log", 1, 2)}, r.hits())
}

func TestAFailedWriteLeavesOldAndNewBlocks(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		requireOutcomes(t, outcomes(t, 20, config, func(r *rig) string {
			file := r.create("log", "aa")
			r.disk.Inject(world.FailedWrite, world.Target{})
			require.ErrorIs(t, r.do(writing(file, 0, "bb")), world.ErrIO)
			return r.read(file, 0, 2)
		}), "aa", "ba", "bb")
	})
}

func TestARetriedSyncSucceedsWithoutTheData(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file := r.create("log", "aaa")
		r.must(writing(file, 0, "b"))
		r.disk.HoldSyncs()
		failing := submit(file.Sync)
		r.must(writing(file, 2, "c"))
		r.RunFor(time.Second)
		r.disk.Inject(world.FailedSync, world.Target{})
		r.disk.ReleaseSyncs()
		require.ErrorIs(t, r.wait(failing), world.ErrIO)
		r.must(file.Sync)
		r.cutPower(world.KeepUnsynced)
		require.Equal(t, "aac", r.content("log"))
	})
}

func TestThePageCacheMasksAFailedSyncUntilTheFileIsOpened(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Buffered: true})
	file := r.create("log", "aa")
	r.must(writing(file, 0, "b"))
	r.disk.Inject(world.FailedSync, world.Target{})
	require.Error(t, r.do(file.Sync))
	r.must(file.Sync)
	r.must(writing(file, 1, "c"))
	require.Equal(t, "bc", r.read(file, 0, 2))
	r.restart(world.ProcessKill)
	require.Equal(t, "ac", r.read(r.open("log"), 0, 2))
}

func TestAFailedSyncOfNamesMakesNothingDurable(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("old", "")
	r.must(r.renaming("old", "new"))
	r.disk.Inject(world.FailedSync, world.Target{File: "."})
	require.ErrorIs(t, r.do(r.driver.SyncNames), world.ErrIO)
	r.cutPower(world.LoseUnsynced)
	require.Equal(t, []string{"old"}, r.names())
}

func TestAFailedCallHasNoEffect(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	file := r.create("log", "a")
	r.disk.SetRate(world.FailedCall, 1)
	_, err := r.tryCreate("log")
	require.ErrorIs(t, err, world.ErrIO)
	require.ErrorIs(t, r.do(r.renaming("log", "new")), world.ErrIO)
	require.ErrorIs(t, r.do(r.removing("log")), world.ErrIO)
	require.ErrorIs(t, r.do(allocating(file, 9)), world.ErrIO)
	require.Equal(t, "a", r.content("log"))
	r.disk.Calm()
	r.must(r.removing("log"))
}

func TestOnAFullDiskOnlyReservedSpaceCanBeWritten(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file := r.create("log", "")
		r.must(allocating(file, 2))
		r.disk.SetCapacity(0)
		r.must(writing(file, 0, "aa"))
		require.ErrorIs(t, r.do(writing(file, 1, "bb")), env.ErrNoSpace)
		require.ErrorIs(t, r.do(allocating(file, 3)), env.ErrNoSpace)
		_, err := r.tryCreate("other")
		require.ErrorIs(t, err, env.ErrNoSpace)
		r.must(file.Sync)
		r.must(r.renaming("log", "renamed"))
		require.Equal(t, "ab", r.content("renamed"))
		require.Equal(t, 3, r.disk.Fired(world.NoSpace))

		r.disk.SetCapacity(3 * block)
		r.must(writing(file, 2, "c"))
	})
}

func TestSpaceComesBackWhenARemovedFileIsClosed(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{CapacityBytes: 10 * block})
	file := r.create("log", "aaaa")
	r.must(r.removing("log"))
	space, err := await(r, r.driver.Space)
	require.NoError(t, err)
	require.Equal(t, env.Space{TotalBytes: 10 * block, FreeBytes: 6 * block}, space)
	file.Close()
	require.Zero(t, r.disk.UsedBytes())
}

func TestRotFlipsOneBitAndSaysWhere(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		r.create("log", "aaa")
		r.create("twin", "aaa")
		r.disk.Inject(world.Rot, world.Target{File: "log", Offset: 5000, Bytes: 1})
		r.must(r.renaming("log", "spare"))
		require.Equal(t, []world.Hit{{Fault: world.Rot, File: "log", FileNow: "spare", Offset: 5000, Bytes: 1}}, r.hits())

		rotten := r.disk.ReadFile("spare")
		require.Equal(t, 1, bits.OnesCount8(rotten[5000]^'a'))
		require.Equal(t, 3*block-1, bytes.Count(rotten, []byte("a")))
		require.Equal(t, "aaa", r.content("twin"))
	})
}

func TestRotInOneBlockOfZerosLeavesTheOthers(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("log", "...")
	r.disk.Inject(world.Rot, world.Target{Offset: block, Bytes: block})
	r.disk.Inject(world.Rot, world.Target{File: "missing"})
	require.Equal(t, ".?.", r.content("log"))
	require.Equal(t, 1, r.disk.Fired(world.Rot))
}

func TestABadSectorFailsReadsUntilItIsWritten(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		r.create("log", "abc")
		r.disk.Inject(world.BadSector, world.Target{Offset: block, Bytes: 1})
		r.restart(world.PowerLoss)
		file := r.open("log")
		for range 2 {
			_, err := r.tryRead(file, 0, 3)
			require.ErrorIs(t, err, world.ErrIO)
		}
		require.Equal(t, "ac", r.read(file, 0, 1)+r.read(file, 2, 1))
		r.must(writing(file, 1, "d"))
		r.must(file.Sync)
		require.Equal(t, "adc", r.read(r.open("log"), 0, 3))
		require.Equal(t, []world.Hit{hit(world.BadSector, "log", 1, 1)}, r.hits())
	})
}

func TestALostWriteReportsSuccess(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file := r.create("log", "aa")
		r.disk.Inject(world.LostWrite, world.Target{})
		r.must(writing(file, 1, "bb"))
		r.must(file.Sync)
		require.Equal(t, "aa.", r.read(file, 0, 3))
		require.Equal(t, []world.Hit{hit(world.LostWrite, "log", 1, 2)}, r.hits())
	})
}

func TestAMisdirectedWriteNamesBothFiles(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		r.create("victim", "v")
		file := r.create("log", "a")
		r.disk.Inject(world.MisdirectedWrite, world.Target{})
		r.must(writing(file, 0, "bb"))
		r.must(file.Sync)
		require.Equal(t, "a.", r.content("log"))
		require.Equal(t, "b", r.content("victim"))
		require.Equal(t, []world.Hit{hit(world.MisdirectedWrite, "log", 0, 2), hit(world.Overwritten, "victim", 0, 1)}, r.hits())
	})
}

func TestALieAboutASyncMattersOnlyIfThePowerFailsSoon(t *testing.T) {
	for _, story := range []struct {
		pause time.Duration
		crash world.CrashKind
		left  string
		fired int
	}{
		{0, world.PowerLoss, "a", 1},
		{0, world.KernelPanic, "bb", 0},
		{2 * time.Second, world.PowerLoss, "bb", 0},
	} {
		for _, cache := range []world.Cache{world.LyingCache, world.VolatileCache} {
			r := newRig(t, 1, world.DiskConfig{Cache: cache})
			r.disk.WriteFile("log", expand("a"))
			file := r.open("log")
			if cache == world.VolatileCache {
				r.disk.Inject(world.IgnoredSync, world.Target{})
			}
			r.must(writing(file, 0, "bb"))
			r.must(file.Sync)
			r.RunFor(story.pause)
			r.restart(story.crash)
			require.Equal(t, story.left, r.content("log"))
			require.Equal(t, story.fired, r.disk.Fired(world.IgnoredSync))
		}
	}
}

func TestAStallDelaysOneOperationAndAFreezeAll(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Stall: 10 * time.Second})
	file := r.create("log", "a")
	r.disk.Inject(world.Stall, world.Target{})
	stalled := submit(writing(file, 0, "b"))
	require.Less(t, r.timed(writing(file, 1, "c")), time.Millisecond)
	require.NoError(t, r.wait(stalled))
	require.InDelta(t, 7.5, r.Now().Seconds(), 2.51)

	r.disk.Freeze(time.Minute)
	write := submit(writing(file, 0, "d"))
	r.RunFor(59 * time.Second)
	require.False(t, write.done)
	require.InDelta(t, 1, r.timed(file.Sync).Seconds(), 0.01)
}

func TestFaultsStrikeAtTheirRates(t *testing.T) {
	const rounds, rate = 1000, 0.1
	for fault, chances := range map[world.DiskFault]float64{
		world.FailedRead: 1, world.FailedWrite: 1, world.FailedSync: 1, world.FailedCall: 1, world.NoSpace: 1,
		world.LostWrite: 1, world.MisdirectedWrite: 1, world.Rot: 1, world.BadSector: 1, world.LatentSector: 1,
		world.Stall: 4,
	} {
		r := newRig(t, 1, world.DiskConfig{})
		file := r.create("log", "a")
		r.disk.SetRate(fault, rate)
		for round := range rounds {
			_ = r.do(allocating(file, round+2))
			_ = r.do(writing(file, 0, "b"))
			_ = r.do(file.Sync)
			_, _ = r.tryRead(file, 0, 1)
		}
		require.InEpsilon(t, rounds*rate*chances, r.disk.Fired(fault), 0.3, "%v", fault)
	}
}
