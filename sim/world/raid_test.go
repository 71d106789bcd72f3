package world_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// array has chunks of two blocks. In a file's first stripe, member 0 holds the first chunk on
// every level but RAID 6, where member 1 does.
func array(level env.RAIDLevel, members int) world.DiskConfig {
	return world.DiskConfig{RAID: world.RAID{Level: level, Members: members, ChunkBytes: 2 * block, MemberBytes: 100e6}}
}

func TestAnImpossibleArrayIsRefused(t *testing.T) {
	for complaint, raid := range map[string]world.RAID{
		`"raid7" is not a RAID level`:    {Level: "raid7", Members: 4},
		"2 drives need a RAID level":     {Members: 2},
		"raid6 needs at least 4 drives":  {Level: env.RAID6, Members: 3},
		"an even number of drives":       {Level: env.RAID10, Members: 5},
		"a chunk of 1000 bytes is not":   {Level: env.RAID5, Members: 3, ChunkBytes: 1000},
		"an offset of 512 bytes is not":  {Level: env.RAID5, Members: 3, OffsetBytes: 512},
		"of an array cannot be negative": {Level: env.RAID1, Members: 2, MemberBytes: -1},
	} {
		require.ErrorContains(t, raid.Validate(), complaint)
	}
}

func TestAWriteCostsWhatItsLevelSays(t *testing.T) {
	for _, story := range []struct {
		level                     env.RAIDLevel
		members, first, blocks    int
		read, written, fullStripe int64
	}{
		{env.NoRAID, 1, 0, 3, 0, 3, 0},
		{env.RAID0, 3, 0, 7, 0, 7, 6},
		{env.RAID1, 3, 0, 1, 0, 3, 0},
		{env.RAID10, 4, 0, 5, 0, 10, 4},
		{env.RAID5, 6, 3, 1, 2, 2, 0},
		{env.RAID6, 8, 3, 1, 3, 3, 0},
		{env.RAID5, 6, 0, 8, 2, 10, 0},
		{env.RAID5, 4, 6, 12, 0, 16, 12},
		{env.RAID6, 6, 8, 8, 0, 12, 8},
		{env.RAID5, 4, 5, 8, 4, 12, 6},
	} {
		r := newRig(t, 1, array(story.level, story.members))
		r.create("earlier", "")
		r.must(writing(r.create("log", ""), story.first, strings.Repeat("a", story.blocks)))
		stats := r.disk.Stats()
		require.Equal(t, []int64{int64(story.blocks), story.read, story.written, story.fullStripe},
			[]int64{stats.BytesWritten / block, stats.MemberBytesRead / block, stats.MemberBytesWritten / block, stats.FullStripeBytes / block},
			"%+v", story)
	}
}

func TestAPartialStripeReadsBeforeItWrites(t *testing.T) {
	for offset, took := range map[int64]time.Duration{0: time.Second, block: 2 * time.Second} {
		config := array(env.RAID5, 4)
		config.Profile, config.RAID.OffsetBytes = world.FixedLatency(time.Second, 0), offset
		r := newRig(t, 1, config)
		file := r.create("log", "")
		require.Equal(t, took, r.timed(writing(file, 0, "aaaaaa")), "a file %d bytes off the boundary", offset)
		require.Equal(t, 2*time.Second, r.timed(writing(file, 6, "a")))
	}
}

func TestMembersWorkInParallel(t *testing.T) {
	for level, dataDisks := range map[env.RAIDLevel]int{env.RAID0: 6, env.RAID1: 1, env.RAID10: 3, env.RAID5: 5, env.RAID6: 4} {
		config := array(level, 6)
		config.Profile = world.Profile{WriteBytesPerSecond: 1e6}
		r := newRig(t, 1, config)
		require.InEpsilon(t, dataDisks*1e6, r.stream(r.create("log", ""), 120*block, 240*block), 0.001, level)
		require.Equal(t, dataDisks, r.driver.Array().DataDisks)
	}
}

func TestAProtectedCacheMergesSmallWritesIntoStripes(t *testing.T) {
	config := array(env.RAID5, 4)
	config.Profile, config.Cache = world.HDD(), world.ProtectedCache
	r := newRig(t, 1, config)
	file := r.create("log", "")
	r.stream(file, block, 600*block)
	r.must(file.Sync)
	require.Less(t, r.Now(), 10*time.Millisecond)
	r.RunFor(time.Second)
	require.Greater(t, r.disk.Stats().FullStripeBytes, int64(580*block))
}

func TestEachLevelBearsTheFailuresThatItShould(t *testing.T) {
	for _, story := range []struct {
		level    env.RAIDLevel
		members  int
		failures []int
	}{
		{env.NoRAID, 1, []int{0}},
		{env.RAID0, 4, []int{2}},
		{env.RAID1, 3, []int{0, 2, 1}},
		{env.RAID10, 4, []int{0, 3, 1}},
		{env.RAID5, 4, []int{1, 1, 3}},
		{env.RAID6, 6, []int{0, 5, 2}},
	} {
		r := newRig(t, 1, array(story.level, story.members))
		file := r.create("log", "abcdefgh")
		for i, member := range story.failures {
			require.Equal(t, i > 0, r.driver.Array().Degraded)
			r.must(writing(file, 8, "i"))
			require.Equal(t, "abcdefghi", r.read(file, 0, 9))
			r.disk.FailMember(member)
		}
		require.True(t, r.disk.Lost(), story.level)
		require.Equal(t, 1, r.disk.Fired(world.ArrayLoss))
	}
}

func TestALostArrayFailsEverythingUntilItIsReformatted(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file := r.create("log", "a")
		r.must(writing(file, 1, "b"))
		inFlight := []*pending{submit(writing(file, 2, "c")), submit(file.Sync)}
		r.disk.FailMember(0)
		for _, operation := range inFlight {
			require.ErrorIs(t, r.wait(operation), world.ErrIO)
		}
		_, err := r.tryRead(file, 0, 1)
		require.ErrorIs(t, err, world.ErrIO)
		r.disk.ReplaceFailedMembers()
		r.restart(world.PowerLoss)
		_, err = await(r, r.driver.List)
		require.ErrorIs(t, err, world.ErrIO)

		r.disk.Reformat()
		require.Empty(t, r.names())
		require.Equal(t, "d", r.read(r.create("log", "d"), 0, 1))
	})
}

func TestAMemberCanFailDuringAWrite(t *testing.T) {
	r := newRig(t, 1, array(env.RAID1, 2))
	r.disk.Inject(world.MemberFailure, world.Target{File: "log"})
	r.create("log", "a")
	require.Equal(t, env.Array{Level: env.RAID1, DataDisks: 1, Degraded: true}, r.driver.Array())
}

func TestADegradedReadNeedsEverySurvivor(t *testing.T) {
	r := newRig(t, 1, array(env.RAID5, 4))
	file := r.create("log", "abcdef")
	r.disk.FailMember(0)
	r.read(file, 2, 1)
	require.EqualValues(t, 1, r.disk.Stats().MemberReads)
	r.read(file, 0, 1)
	require.EqualValues(t, 1+3, r.disk.Stats().MemberReads)
}

func (r *rig) rebuild() time.Duration {
	began := r.Now()
	r.disk.ReplaceFailedMembers()
	require.True(r.t, r.RunUntil(func() bool { return !r.disk.Array().Rebuilding }, time.Hour))
	return r.Now() - began
}

func TestARebuildRestoresRedundancyAndPausesWithTheMachine(t *testing.T) {
	r := newRig(t, 1, array(env.RAID5, 4))
	r.create("log", "abcdef")
	r.disk.FailMember(0)
	r.disk.ReplaceFailedMembers()
	r.RunFor(400 * time.Millisecond)
	r.machine.Crash(world.PowerLoss)
	r.RunFor(time.Hour)
	r.start()
	require.Equal(t, env.Array{Level: env.RAID5, ChunkBytes: 2 * block, DataDisks: 3, Degraded: true, Rebuilding: true}, r.driver.Array())
	require.InDelta(t, 0.6, r.rebuild().Seconds(), 0.02)
	require.False(t, r.driver.Array().Degraded)
	require.InEpsilon(t, 300e6, r.disk.Stats().MemberBytesRead, 0.02)

	r.disk.FailMember(1)
	require.Equal(t, "abcdef", r.content("log"))
}

func TestASecondFailureDuringARebuildLosesRAID5ButNotRAID6(t *testing.T) {
	for level, lost := range map[env.RAIDLevel]bool{env.RAID5: true, env.RAID6: false} {
		r := newRig(t, 1, array(level, 5))
		r.disk.FailMember(0)
		r.After(500*time.Millisecond, func() { r.disk.FailMember(1) })
		r.rebuild()
		require.Equal(t, lost, r.disk.Lost())
		r.rebuild()
		require.Equal(t, lost, r.driver.Array().Degraded)
	}
}

func TestARebuildSlowsOtherWork(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{Profile: world.HDD(), RAID: world.RAID{Level: env.RAID1, Members: 2}})
	file := r.create("log", "")
	usual := r.stream(file, units.MiB, 32*units.MiB)
	r.disk.FailMember(0)
	r.disk.ReplaceFailedMembers()
	require.Less(t, r.stream(file, units.MiB, 32*units.MiB), usual/2)
}

// readable gives a file's blocks, with an exclamation mark for each that cannot be read.
func (r *rig) readable(file env.File, blocks int) (letters string) {
	for i := range blocks {
		letter, err := r.tryRead(file, i, 1)
		if err != nil {
			letter = "!"
		}
		letters += letter
	}
	return letters
}

func TestALatentSectorLosesDataOnlyWithoutRedundancy(t *testing.T) {
	for level, left := range map[env.RAIDLevel]string{
		env.RAID5: "!b!d", env.RAID6: "abcd", env.RAID10: "abcd", env.RAID1: "abcd",
	} {
		r := newRig(t, 1, array(level, 4))
		file := r.create("log", "abcd")
		r.disk.Inject(world.LatentSector, world.Target{Offset: 2 * block, Bytes: 1})
		r.disk.FailMember(0)
		r.rebuild()
		r.disk.FailMember(2)
		require.Equal(t, left, r.readable(file, 4), level)
		require.Equal(t, strings.Count(left, "!"), r.disk.Fired(world.BadSector))
	}
}

func TestAReadRepairsALatentSector(t *testing.T) {
	r := newRig(t, 1, array(env.RAID1, 2))
	file := r.create("log", "ab")
	r.disk.Inject(world.LatentSector, world.Target{Bytes: 1})
	r.disk.Inject(world.LatentSector, world.Target{Offset: block})
	r.read(file, 0, 1)
	r.disk.FailMember(0)
	require.Equal(t, "a!", r.readable(file, 2))
}

func TestRebuildsMeetUnreadableSectorsAsTheClosedFormSays(t *testing.T) {
	const seeds, memberBytes, perBit = 500, 8 * units.MiB, 4e-9
	for level, sources := range map[env.RAIDLevel]float64{env.RAID5: 3, env.RAID10: 1, env.RAID6: 0} {
		config := array(level, 4)
		config.CapacityBytes, config.RAID.MemberBytes, config.RAID.UnreadablePerBit = 12*block, memberBytes, perBit
		counts := outcomes(t, seeds, config, func(r *rig) string {
			r.create("log", "............")
			r.disk.FailMember(0)
			r.rebuild()
			return fmt.Sprint(r.disk.Fired(world.BadSector) > 0)
		})
		require.InDelta(t, 1-math.Exp(-perBit*8*memberBytes*sources), float64(counts["true"])/seeds, 0.05, level)
	}
}

// appendDuringPowerLoss cuts a write to the second chunk of a stripe whose first is synced.
func (r *rig) appendDuringPowerLoss() {
	submit(writing(r.open("log"), 2, "c"))
	r.disk.SetLanding(world.LandNothing)
	r.cutPower(world.LoseUnsynced)
}

func TestTheWriteHoleDestroysSyncedDataOnADegradedArray(t *testing.T) {
	for level, member := range map[env.RAIDLevel]int{env.RAID5: 0, env.RAID6: 1} {
		counts := outcomes(t, 100, array(level, 4), func(r *rig) string {
			r.create("log", "ab")
			r.disk.FailMember(member)
			r.appendDuringPowerLoss()
			return fmt.Sprint(r.content("log"), r.hits()[1:])
		})
		requireOutcomes(t, counts, "ab[]", fmt.Sprint("?b", []world.Hit{hit(world.WriteHole, "log", 0, 1)}))
		require.InDelta(t, 50, counts["ab[]"], 15)
	}
}

func TestTheWriteHoleStaysOpenUntilTheResync(t *testing.T) {
	for pause, left := range map[time.Duration]string{29 * time.Second: "?b", 31 * time.Second: "ab"} {
		r := newRig(t, 1, array(env.RAID5, 4))
		r.create("log", "ab")
		r.disk.Inject(world.WriteHole, world.Target{})
		r.appendDuringPowerLoss()
		require.Equal(t, "ab", r.content("log"))
		r.RunFor(pause)
		r.disk.FailMember(0)
		require.Equal(t, left, r.content("log"))
	}
}

func TestUnsyncedWritesInTheMembersCachesOpenTheWriteHoleToo(t *testing.T) {
	r := newRig(t, 1, array(env.RAID5, 4))
	r.must(writing(r.create("log", "ab"), 3, "d"))
	r.disk.FailMember(0)
	r.disk.SetRate(world.WriteHole, 1)
	r.cutPower(world.KeepSomeSectors)
	require.Equal(t, "a?", r.content("log")[:2])
}

func TestWhatClosesTheWriteHole(t *testing.T) {
	journal, battery := array(env.RAID5, 4), array(env.RAID5, 4)
	journal.RAID.Journal, battery.Cache = true, world.ProtectedCache
	for _, config := range []world.DiskConfig{journal, battery, array(env.RAID10, 4)} {
		r := newRig(t, 1, config)
		r.create("log", "ab")
		r.disk.FailMember(0)
		r.disk.SetRate(world.WriteHole, 1)
		r.appendDuringPowerLoss()
		require.Equal(t, "ab", r.content("log"))
	}
}

func TestFullStripesEscapeTheWriteHoleOnlyOnTheBoundary(t *testing.T) {
	for offset, holes := range map[int64]bool{0: false, 2 * block: true} {
		fired := 0
		for member := range 4 {
			config := array(env.RAID5, 4)
			config.RAID.OffsetBytes = offset
			r := newRig(t, 1, config)
			submit(writing(r.create("log", "aaaaaabbbbbb"), 6, "cccccc"))
			r.disk.FailMember(member)
			r.disk.SetRate(world.WriteHole, 1)
			r.cutPower(world.LoseUnsynced)
			fired += r.disk.Fired(world.WriteHole)
		}
		require.Equal(t, holes, fired > 0)
	}
}
