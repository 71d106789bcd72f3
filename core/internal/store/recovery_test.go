package store

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/sim/world"
)

const atPayload = frame.HeaderBytes + frame.EntryHeaderBytes

func TestTornTailIsCutEvenIfALaterFrameSurvives(t *testing.T) {
	r := started(t)
	r.sync("synced")
	torn := r.write("torn")
	r.write("later")
	r.spoil(torn.start.Add(atPayload))
	require.Equal(t, "checkpoint synced", r.restart())
}

func TestDamageBeforeASyncedFrameLeavesAHole(t *testing.T) {
	for _, at := range []int{0, frame.HeaderBytes, atPayload} {
		r := started(t)
		damaged := r.sync("before", "damaged")
		r.sync("after")
		r.spoil(damaged.Add(at))
		require.Equal(t, "checkpoint before hole after", r.restart())
	}
}

func TestBadSectorLeavesAHole(t *testing.T) {
	r := started(t)
	middle := r.sync("before", "middle")
	last := r.sync("after", "last")
	for _, at := range []frame.Position{middle, last} {
		r.disk.Inject(world.BadSector, world.Target{File: logName(1), Offset: at.Offset(), Bytes: block})
	}
	require.Equal(t, "checkpoint before hole after hole", r.restart())
}

func TestIdleOrStoppingStoreGivesItsLastDataAWitness(t *testing.T) {
	endings := map[string]func(*rig){"idle": func(r *rig) { r.world.RunFor(witnessDelay + moment) }, "stopping": (*rig).stop}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			r := started(t)
			last := r.sync("last")
			end(r)
			writes := r.disk.Stats().Writes
			r.world.RunFor(100 * witnessDelay)
			require.Equal(t, writes, r.disk.Stats().Writes, "a witness needs no witness")
			r.machine.CutPower(world.LoseUnsynced)
			r.spoil(last)
			require.Equal(t, "checkpoint hole", r.restart())
		})
	}
}

func TestEntryLargerThanASegmentGetsAWitness(t *testing.T) {
	r := started(t)
	large := r.sync(padded("large", 2*segmentBytes))
	r.stop()
	r.spoil(large.Add(atPayload))
	require.Equal(t, "checkpoint hole", r.restart())
}

func TestFrameThatWasCutOffNeverComesBack(t *testing.T) {
	r := started(t)
	torn := r.write("torn")
	r.write("overwritten")
	r.write("ghost")
	r.spoil(torn.start)
	require.Equal(t, "checkpoint", r.restart())
	r.sync("new") // It ends just where the ghost begins.
	require.Contains(t, r.image()[logName(1)], "ghost")
	r.machine.CutPower(world.LoseUnsynced)
	require.Equal(t, "checkpoint new", r.restart())
}

// Two checkpoints at one place are mostly the same bytes, so one can fill the gap in the other.
func TestTornCheckpointIsNotCompletedByTheNextAttempt(t *testing.T) {
	r := started(t)
	crashInRoll := func(state string) {
		r.checkpoint = func() string { return padded(state, 3*sector) }
		r.disk.HoldSyncs(logName(2))
		require.NoError(t, r.store.Roll())
		r.write("unsynced")
		r.machine.Crash(world.ProcessKill)
		r.disk.ReleaseSyncs()
	}
	crashInRoll("stale")
	r.disk.Overwrite(logName(2), sector, make([]byte, sector))
	require.Equal(t, "checkpoint", r.restart())
	r.sync("acknowledged")

	old := r.disk.ReadFile(logName(2))
	crashInRoll("fresh")
	r.disk.Overwrite(logName(2), 0, old[:sector])
	r.disk.Overwrite(logName(2), block, old[block:])
	require.Equal(t, "checkpoint acknowledged", r.restart())
}

func TestStaleFramesOfARecycledSegmentAreIgnored(t *testing.T) {
	r := started(t)
	r.sync("stale1", "stale2", "stale3")
	r.roll()
	r.free(1)
	r.roll()
	r.roll()
	r.sync("live")
	require.Contains(t, r.image()[logName(4)], "stale2")
	require.Equal(t, "checkpoint live", r.restart())
}

// A client can work out everything about a frame but the store's id.
func TestFrameInsideAPayloadIsNotBelieved(t *testing.T) {
	r := started(t)
	r.sync("honest")
	place := r.store.next.Add(block)
	forged := make([]byte, block)
	frame.Header{Store: r.store.ID() + 1, Position: place, Size: frame.HeaderBytes, Writer: 9, Synced: place}.Put(forged)
	carrier := r.write(padded("", block-atPayload) + string(forged))
	r.spoil(carrier.start)
	require.Equal(t, forged, r.disk.ReadFile(logName(1))[place.Offset():][:block])
	require.Equal(t, "checkpoint honest", r.restart())
}

func TestEverySubsetOfUnsyncedSectorsRecoversToAPrefix(t *testing.T) {
	r := started(t)
	r.sync("synced")
	before := r.disk.ReadFile(logName(1))
	sectorsOf := []int{3, 1, 3}
	for i, sectors := range sectorsOf {
		r.write(padded(fmt.Sprint("frame", i), sectors*sector-atPayload))
	}
	after := r.disk.ReadFile(logName(1))
	var changed []int
	for at := 0; at < len(after); at += sector {
		if !bytes.Equal(before[at:at+sector], after[at:at+sector]) {
			changed = append(changed, at)
		}
	}
	require.Len(t, changed, 7)

	for kept := range 1 << len(changed) {
		r.machine.Crash(world.ProcessKill)
		image := bytes.Clone(before)
		for i, at := range changed {
			if kept>>i&1 == 1 {
				copy(image[at:], after[at:at+sector])
			}
		}
		r.disk.WriteFile(logName(1), image)
		want, needed := "checkpoint synced", 0
		for i, sectors := range sectorsOf {
			if needed = needed<<sectors | (1<<sectors - 1); kept&needed == needed {
				want += fmt.Sprint(" frame", i)
			}
		}
		require.Equal(t, want, r.restart(), "sectors %07b", kept)
		r.sync("next")
		require.Equal(t, want+" next", r.restart(), "sectors %07b", kept)
	}
}

func TestWhatRecoveryFindsSurvivesAPowerCut(t *testing.T) {
	r := started(t)
	require.False(t, r.write("unsynced").Reached(setting.Synced))
	found, err := r.open()
	require.NoError(t, err)
	require.Equal(t, "checkpoint unsynced", words(found.Items))
	r.machine.CutPower(world.LoseUnsynced)
	require.Equal(t, "checkpoint unsynced", r.restart())
}

func TestIdentityOfAKilledFirstStartIsSyncedByTheNext(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	crashInStart := func(held string, kind world.CrashKind) {
		_, err := r.open()
		require.NoError(t, err)
		r.disk.HoldSyncs(held)
		r.world.After(moment, func() { r.machine.Crash(kind) })
		require.NoError(t, r.start())
		r.disk.ReleaseSyncs()
	}
	crashInStart(identityName, world.ProcessKill)
	crashInStart(logName(1), world.ProcessKill)
	_, err := r.open()
	require.NoError(t, err)
	r.machine.CutPower(world.LoseUnsynced)
	require.Empty(t, r.restart())
}

func TestDamagedCheckpointIsMadeGoodFromTheSegmentBefore(t *testing.T) {
	r := started(t)
	r.sync("old")
	r.roll()
	r.sync("new")
	r.spoil(frame.At(2, atPayload))
	require.Equal(t, "checkpoint old hole new", r.restart())
}

func TestFailingDeviceIsNotTakenForAnEmptyOne(t *testing.T) {
	r := started(t)
	r.sync("entry")
	r.disk.SetRate(world.FailedRead, 1)
	_, err := r.open()
	require.Error(t, err)
	r.disk.Calm()
	require.Equal(t, "checkpoint entry", r.restart())
}

func TestEntriesLargerThanTheScanWindowAreRecovered(t *testing.T) {
	r := started(t)
	large := strings.Repeat("x", scanWindowBytes+block)
	r.sync(large)
	require.True(t, r.restart() == "checkpoint "+large)
}
