package store

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

const identityName = "data.store"

// fill appends to a disk that has no space left until the store refuses.
func (r *rig) fill() {
	r.disk.SetCapacity(0)
	for r.store.Admit(block) == nil {
		r.sync("filler")
		r.settle()
	}
	require.ErrorIs(r.t, r.store.Admit(block), ErrFull)
}

func TestFullDiskRefusesEntriesUntilThereIsSpace(t *testing.T) {
	r := started(t)
	r.fill()
	require.True(t, r.store.Full())
	require.True(t, r.store.Fits(16), "a reservation can still be given back")
	require.NoError(t, r.store.Err())

	r.disk.SetCapacity(100 * segmentBytes)
	r.world.RunFor(spareRetryPause + moment)
	require.False(t, r.store.Full())
	require.NoError(t, r.store.Admit(block))
}

func TestFreeingASegmentMakesRoomOnAFullDisk(t *testing.T) {
	r := started(t)
	r.fill()
	r.free(1)
	r.settle()
	r.sync(padded("more", block))
	require.Equal(t, "checkpoint more", r.restart())
}

func TestDataStopsASegmentShortOfAFullDisk(t *testing.T) {
	r := started(t)
	r.disk.SetCapacity(r.disk.UsedBytes() + 2*segmentBytes - block)
	r.roll()
	require.True(t, r.store.Full())
}

func TestStoreBootsAgainAndAgainWithZeroFreeBytes(t *testing.T) {
	r := started(t)
	r.fill()
	want := r.restart()
	require.Contains(t, want, "filler")
	for range 10 {
		r.machine.CutPower(world.GarbleSectors)
		require.Equal(t, want, r.restart())
	}
	require.Contains(t, r.rescan(1), "filler")
}

func TestMissingOrTruncatedEndIsReported(t *testing.T) {
	for name, story := range map[string]struct {
		harm func(*world.Disk)
		want string
	}{
		"spare removed":      {func(d *world.Disk) { d.RemoveFile(logName(3)) }, "checkpoint new newer"},
		"segment removed":    {func(d *world.Disk) { d.RemoveFile(logName(2)) }, "checkpoint old hole"},
		"segment emptied":    {func(d *world.Disk) { d.Truncate(logName(2), 0) }, "checkpoint old hole"},
		"cut between frames": {func(d *world.Disk) { d.Truncate(logName(2), 2*block) }, "checkpoint new hole"},
		"cut inside a frame": {func(d *world.Disk) { d.Truncate(logName(2), 2*block+100) }, "checkpoint new hole"},
		"both removed":       {func(d *world.Disk) { d.RemoveFile(logName(1)); d.RemoveFile(logName(2)) }, "hole"},
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t)
			r.sync("old")
			r.roll()
			r.sync("new", "newer")
			r.stop()
			story.harm(r.disk)
			require.Equal(t, story.want, r.restart())
			r.roll()
			r.sync("later")
			require.Equal(t, "checkpoint later", r.restart())
		})
	}
}

func TestIndexShowsThatALaterSegmentIsMissing(t *testing.T) {
	r := started(t)
	r.roll()
	require.NoError(t, r.run(func(task *env.Task) error { return r.store.WriteIndex(task, 1, env.NewBuffer(block)) }))
	r.stop()
	r.disk.RemoveFile(logName(2))
	r.disk.RemoveFile(logName(3))
	require.Equal(t, "checkpoint hole", r.restart())
	require.Nil(t, r.disk.ReadFile(r.store.IndexName(1)), "the segment is growing again, so its index is wrong")
}

// The file beyond the lost end has a name that the log will reach again.
func TestSegmentInUseIsNeverRecycled(t *testing.T) {
	r := started(t)
	for range 3 {
		r.roll()
	}
	r.free(1)
	r.free(2)
	r.stop()
	r.disk.RemoveFile(logName(4))
	require.Equal(t, "checkpoint hole", r.restart())
	for range 4 {
		r.roll()
		r.sync(fmt.Sprint("entry", r.store.Active()))
	}
	for id := frame.Segment(4); id < r.store.Active(); id++ {
		require.Equal(t, fmt.Sprint("checkpoint entry", id), r.rescan(id))
	}
}

func TestLostEndIsReportedOnlyOnce(t *testing.T) {
	r := started(t)
	r.roll()
	r.stop()
	r.disk.Truncate(logName(2), 0)
	require.Equal(t, "checkpoint hole", r.restart())
	require.Equal(t, "checkpoint", r.restart())
}

func TestIdentityIsTakenFromItsOtherCopyOrFromASegment(t *testing.T) {
	r := started(t)
	r.sync("entry")
	id, file := r.store.ID(), r.disk.ReadFile(identityName)
	r.disk.Overwrite(identityName, 20, []byte("damage"))
	require.Equal(t, "checkpoint entry", r.restart())
	r.disk.RemoveFile(identityName)
	require.Equal(t, "checkpoint entry", r.restart())
	require.Equal(t, id, r.store.ID())
	require.Equal(t, file, r.disk.ReadFile(identityName))
}

func TestStoreOfAnotherClusterOrIDIsRefusedUntouched(t *testing.T) {
	r := started(t)
	r.config.Cluster = meta.ClusterID{1}
	r.requireRefused(ErrForeign)
	r.config.Cluster, r.config.ID = meta.ClusterID{}, 7
	r.requireRefused(ErrForeign)
}

func TestFileOfAnotherStoreIsRefusedUntouched(t *testing.T) {
	other := started(t, func(c *Config) { c.ID = 7 })
	other.roll()
	other.sync("theirs")
	for _, name := range []string{identityName, logName(2)} {
		r := started(t)
		r.sync("ours")
		r.stop()
		r.disk.WriteFile(name, other.disk.ReadFile(name))
		r.requireRefused(ErrForeign)
	}
}

func TestOtherFilesInTheDirectoryAreLeftAlone(t *testing.T) {
	r := started(t)
	r.stop()
	others := []string{"data-1.log", "data-000000000x.log", "data2-0000000009.log", "notes.txt"}
	for _, name := range others {
		r.disk.WriteFile(name, []byte("kept"))
	}
	require.Equal(t, "checkpoint", r.restart())
	r.stop()
	require.NoError(t, r.run(func(task *env.Task) error { return Destroy(task, r.config.Disk, "data") }))
	require.Len(t, r.image(), len(others))
	for _, name := range others {
		require.Equal(t, "kept", r.image()[name])
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	for name, at := range map[string]struct{ version, end int }{identityName: {16, identityBytes}, logName(1): {4, frame.HeaderBytes}} {
		r := started(t)
		r.stop()
		head := r.disk.ReadFile(name)[:at.end]
		head[at.version]++
		binary.LittleEndian.PutUint32(head, frame.Checksum(0, head[4:]))
		r.disk.Overwrite(name, 0, head)
		r.requireRefused(frame.ErrNewer)
	}
}

func FuzzIdentity(f *testing.F) {
	f.Add(identity{7, meta.ClusterID{1}}.encode()[:identityBytes], true)
	f.Fuzz(func(t *testing.T, data []byte, mend bool) {
		stored := make([]byte, block)
		if copy(stored, data); mend {
			binary.LittleEndian.PutUint32(stored, frame.Checksum(0, stored[4:identityBytes]))
		}
		if found, err := decodeIdentity(stored); err == nil && found != (identity{}) {
			require.Equal(t, stored[20:identityBytes], found.encode()[block+20:block+identityBytes])
		}
	})
}

func FuzzFileName(f *testing.F) {
	f.Add(logName(7))
	f.Add("topic1.ab-4294967295.free")
	f.Fuzz(func(t *testing.T, file string) {
		if name, id, suffix, ok := parseName(file); ok && suffix != identitySuffix {
			require.Equal(t, file, (&Store{config: Config{Name: name}}).fileName(id, suffix))
		}
	})
}
