package world_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/sim/world"
)

const sector = 512

func TestEachCrashLosesItsOwnLayers(t *testing.T) {
	for _, story := range []struct {
		config world.DiskConfig
		crash  world.CrashKind
		left   string
	}{
		{world.DiskConfig{}, world.ProcessKill, "ab"},
		{world.DiskConfig{}, world.KernelPanic, "ab"},
		{world.DiskConfig{}, world.PowerLoss, "aa"},
		{world.DiskConfig{Cache: world.ProtectedCache}, world.PowerLoss, "ab"},
		{world.DiskConfig{Buffered: true}, world.ProcessKill, "ab"},
		{world.DiskConfig{Buffered: true}, world.KernelPanic, "aa"},
		{world.DiskConfig{Buffered: true}, world.PowerLoss, "aa"},
		{world.DiskConfig{Buffered: true, Cache: world.ProtectedCache}, world.PowerLoss, "aa"},
	} {
		r := newRig(t, 1, story.config)
		r.must(writing(r.create("log", "aa"), 1, "b"))
		r.restart(story.crash)
		require.Equal(t, story.left, r.read(r.open("log"), 0, 2), "%+v", story)
	}
}

func TestWhatSurvivesAKillIsStillNotDurable(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		r.must(writing(r.create("lost", "a"), 0, "b"))
		r.must(writing(r.create("kept", "a"), 0, "b"))
		r.restart(world.ProcessKill)
		r.must(r.open("kept").Sync)
		r.cutPower(world.LoseUnsynced)
		require.Equal(t, "a", r.content("lost"))
		require.Equal(t, "b", r.content("kept"))
	})
}

func TestAPanicLosesTheFirstWriteToAllocatedSpace(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	file := r.create("log", "a.")
	r.must(allocating(file, 3))
	r.must(file.Sync)
	r.must(writing(file, 0, "bbb"))
	r.must(writing(file, 2, "c"))
	r.restart(world.KernelPanic)
	require.Equal(t, "bb.", r.content("log"))
}

func TestASyncCoversOnlyWritesThatCompletedBeforeIt(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		r := newRig(t, 1, config)
		file := r.create("log", "aaa")
		r.must(writing(file, 0, "b"))
		r.disk.HoldSyncs()
		racing := submit(writing(file, 1, "c"))
		first := submit(file.Sync)
		require.NoError(t, r.wait(racing))
		r.must(writing(file, 2, "dd"))
		second := submit(file.Sync)
		r.RunFor(time.Second)
		require.Equal(t, 2, r.disk.HeldSyncs())

		r.disk.ReleaseOneSync()
		require.NoError(t, r.wait(first))
		r.RunFor(time.Second)
		require.False(t, second.done)
		r.cutPower(world.LoseUnsynced)
		require.Equal(t, "baa", r.content("log"))
		require.Zero(t, r.disk.HeldSyncs())
	})
}

func TestASyncOfOneFileDoesNothingForAnother(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	one, other := r.create("one", "a"), r.create("other", "a")
	r.must(writing(other, 0, "b"))
	r.must(one.Sync)
	r.cutPower(world.LoseUnsynced)
	require.Equal(t, "a", r.content("other"))
}

// sectorsAfter overwrites the middle of a synced file twice, and gives its sectors after a power loss.
func sectorsAfter(t *testing.T, outcome world.Outcome) map[string]int {
	return outcomes(t, 200, world.DiskConfig{}, func(r *rig) string {
		file := r.create("log", "aaaa")
		r.must(writing(file, 1, "bb"))
		r.must(writing(file, 1, "cc"))
		r.cutPower(outcome)
		sectors := abridge(r.disk.ReadFile("log"), sector)
		require.Equal(t, "aaaaaaaaaaaaaaaa", sectors[:8]+sectors[24:], "synced sectors are never touched")
		return sectors[8:24]
	})
}

func matching(counts map[string]int, holds func(string) bool) (total int) {
	for outcome, count := range counts {
		if holds(outcome) {
			total += count
		}
	}
	return total
}

func containing(counts map[string]int, part string) int {
	return matching(counts, func(outcome string) bool { return strings.Contains(outcome, part) })
}

func TestPowerLossCanLoseOrKeepEverything(t *testing.T) {
	requireOutcomes(t, sectorsAfter(t, world.LoseUnsynced), strings.Repeat("a", 16))
	requireOutcomes(t, sectorsAfter(t, world.KeepUnsynced), strings.Repeat("c", 16))
}

func TestAnySectorCanKeepAnyOfItsVersions(t *testing.T) {
	counts := sectorsAfter(t, world.KeepSomeSectors)
	for _, pattern := range []string{"aaaaaaaacccccccc", "bbbbbbbbbbbbbbbb", "cccccccccccccccc", "cac", "abc"} {
		require.Positive(t, containing(counts, pattern), pattern)
	}
	require.Zero(t, containing(counts, "?"))
}

func TestATornWriteKeepsItsFirstSectors(t *testing.T) {
	counts := sectorsAfter(t, world.TearWrites)
	for sectors := range counts {
		require.Regexp(t, "^c*b*a*$", sectors)
	}
	require.Positive(t, matching(counts, func(sectors string) bool { return sectors[0] != sectors[7] }))
	require.Positive(t, counts[strings.Repeat("c", 16)])
}

func TestGarbageStaysInSectorsThatWereBeingWritten(t *testing.T) {
	require.Greater(t, containing(sectorsAfter(t, world.GarbleSectors), "?"), 50)
}

func TestSizeAndDataBecomeDurableApart(t *testing.T) {
	counts := outcomes(t, 300, world.DiskConfig{}, func(r *rig) string {
		r.must(writing(r.create("log", "a"), 1, "bb"))
		r.cutPower(world.KeepSomeSectors)
		content := r.content("log")
		require.Equal(t, (content + "..")[:3], r.read(r.open("log"), 0, 3), "nothing lingers past the end")
		return content
	})
	for _, content := range []string{"a", "ab", "a..", "a.b", "abb"} {
		require.Positive(t, counts[content], content)
	}
}

func TestNamesNeedTheirOwnSync(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("removed", "a").Close()
	r.create("renamed", "b").Close()
	created, err := r.tryCreate("created")
	require.NoError(t, err)
	r.must(writing(created, 0, "c"))
	r.must(created.Sync)
	r.must(r.removing("removed"))
	r.must(r.renaming("renamed", "new"))

	r.restart(world.ProcessKill)
	require.Equal(t, []string{"created", "new"}, r.names())
	r.restart(world.KernelPanic)
	require.Equal(t, []string{"removed", "renamed"}, r.names())
	require.Equal(t, "a", r.content("removed"))
}

func TestSyncNamesCoversOnlyEarlierChanges(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("early", "")
	r.create("late", "")
	r.must(r.removing("early"))
	sync := submit(r.driver.SyncNames)
	r.must(r.removing("late"))
	require.NoError(t, r.wait(sync))
	r.cutPower(world.LoseUnsynced)
	require.Equal(t, []string{"late"}, r.names())
}

func TestNamesSurviveInAnyOrderButARenameIsAtomic(t *testing.T) {
	counts := outcomes(t, 200, world.DiskConfig{}, func(r *rig) string {
		r.create("old", "a")
		r.create("other", "b")
		r.must(r.renaming("old", "new"))
		_, err := r.tryCreate("old")
		require.NoError(t, err)
		r.must(r.removing("other"))
		r.cutPower(world.KeepSomeSectors)
		require.Equal(t, "a", r.content("old")+r.content("new"))
		return fmt.Sprint(r.names())
	})
	requireOutcomes(t, counts, "[old other]", "[old]", "[new other]", "[new]", "[new old other]", "[new old]")
}

func TestARenameWithoutASyncCanLeaveAnEmptyFile(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.create("state", "a")
	r.must(writing(r.create("draft", ""), 0, "b"))
	r.must(r.renaming("draft", "state"))
	r.must(r.driver.SyncNames)
	r.cutPower(world.LoseUnsynced)
	require.Equal(t, []string{"state"}, r.names())
	require.Empty(t, r.content("state"))
}

func TestAWriteInFlightLandsWhollyPartlyOrNotAtAll(t *testing.T) {
	directAndBuffered(t, func(t *testing.T, config world.DiskConfig) {
		for landing, expected := range map[world.Landing][]string{
			world.LandWholly:   {"bbb"},
			world.LandPartly:   {"baa", "bba"},
			world.LandNothing:  {"aaa"},
			world.LandAtRandom: {"aaa", "baa", "bba", "bbb"},
		} {
			requireOutcomes(t, outcomes(t, 40, config, func(r *rig) string {
				r.disk.SetLanding(landing)
				write := submit(writing(r.create("log", "aaa"), 0, "bbb"))
				r.restart(world.ProcessKill)
				r.RunFor(time.Minute)
				require.False(t, write.done)
				return r.content("log")
			}), expected...)
		}
	})
}

func TestARenameInFlightMayLand(t *testing.T) {
	requireOutcomes(t, outcomes(t, 20, world.DiskConfig{}, func(r *rig) string {
		r.create("old", "")
		submit(r.renaming("old", "new"))
		r.restart(world.ProcessKill)
		return r.names()[0]
	}), "old", "new")
}
