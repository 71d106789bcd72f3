package raid

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

const (
	chunk      = "65536"
	chunkBytes = 64 << 10
)

func striped(level env.RAIDLevel, dataDisks int) env.Array {
	return env.Array{Level: level, ChunkBytes: chunkBytes, DataDisks: dataDisks}
}

func TestARecordedVirtualDiskIsNoArray(t *testing.T) {
	s := recorded(t, "virtio")
	require.Equal(t, "ext4", s.FileSystem)
	require.Equal(t, &Device{Name: "vda", Kind: Disk, Bytes: 256 << 30, Queue: Queue{
		WriteCache: WriteBack, Rotational: true, LogicalBlockBytes: 512, PhysicalBlockBytes: 4096, MinimumIOBytes: 4096,
	}}, s.Device)
	require.Zero(t, s.Array())
	require.Empty(t, s.Caveats)
}

func TestRecordedArraysAreReadAsTheyWereMade(t *testing.T) {
	for name, want := range map[string]env.Array{
		"raid1":            {Level: env.RAID1, DataDisks: 1},
		"raid10":           {Level: env.RAID10, ChunkBytes: 128 << 10, DataDisks: 2},
		"raid5-journal":    striped(env.RAID5, 2),
		"lvm-raid5-ppl":    striped(env.RAID5, 3),
		"raid6":            striped(env.RAID6, 3),
		"raid6-rebuilding": {Level: env.RAID6, ChunkBytes: chunkBytes, DataDisks: 3, Degraded: true, Rebuilding: true},
	} {
		s := recorded(t, name)
		require.Equal(t, want, s.Array(), name)
		require.Empty(t, s.Caveats, name)
		for d := range s.Device.All() {
			if d.MD != nil {
				require.Equal(t, want.Level == env.RAID6, d.MD.HasWriteHole(), name)
			}
		}
	}
	require.Equal(t, "write-through", recorded(t, "raid5-journal").Device.MD.JournalMode)
	require.InDelta(t, 0.0625, recorded(t, "raid6-rebuilding").Device.MD.Progress, 0.001)
}

func TestThisMachineGivesADeviceOrSaysWhyNot(t *testing.T) {
	s, err := Inspect(t.TempDir(), Geometry{})
	require.NoError(t, err)
	require.True(t, s.Device != nil || len(s.Caveats) > 0)

	_, err = Inspect(filepath.Join(t.TempDir(), "missing"), Geometry{})
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestEachLevelHasItsDataDisks(t *testing.T) {
	for _, c := range []struct {
		level, disks, layout string
		want                 env.Array
	}{
		{"raid0", "4", "0", striped(env.RAID0, 4)},
		{"raid1", "3", "0", env.Array{Level: env.RAID1, DataDisks: 1}},
		{"raid4", "4", "0", striped(env.RAID5, 3)},
		{"raid5", "4", "2", striped(env.RAID5, 3)},
		{"5", "5 (4)", "2", striped(env.RAID5, 4)},
		{"raid6", "8", "2", striped(env.RAID6, 6)},
		{"raid10", "6", "258", striped(env.RAID10, 3)}, // two near copies
		{"raid10", "6", "259", striped(env.RAID10, 2)}, // three near copies
		{"raid10", "5", "258", striped(env.RAID10, 5)},
		{"raid10", "4", "513", striped(env.RAID10, 4)}, // two far copies
		{"linear", "2", "0", env.Array{}},
	} {
		tr := newTree(t)
		tr.md("md0", "sda sdb", c.level, c.disks, chunk, "layout = "+c.layout)
		require.Equal(t, c.want, tr.mount("md0", Geometry{}).Array(), "%+v", c)
	}
}

func TestTheWayLeadsThroughEncryptionVolumesAndPartitions(t *testing.T) {
	tr := newTree(t)
	tr.device("sda", "", "queue/write_cache = write through", "queue/fua = 1")
	tr.partition("sda/sda1", "2048")
	tr.mapper("dm-2", "sdb", "mpatha", "mpath-3600")
	tr.md("md0", "sda/sda1 dm-2 sdc", "raid5", "3", chunk, "degraded = 1", "sync_action = recover",
		"sync_completed = 250 / 1000", "consistency_policy = bitmap", "layout = 2")
	tr.mapper("dm-0", "md0", "vg-data", "LVM-abc")
	tr.mapper("dm-1", "dm-0", "secret", "CRYPT-LUKS2-abc")
	s := tr.mount("dm-1", Geometry{})

	var way []string
	for d := range s.Device.All() {
		way = append(way, fmt.Sprint(d.Kind, " ", d.Name))
	}
	require.Equal(t, []string{
		"crypt dm-1", "lvm dm-0", "md md0", "multipath dm-2", "disk sdb", "partition sda1", "disk sda", "disk sdc",
	}, way)
	array := s.Device.Below[0].Below[0]
	require.Equal(t, &MD{
		Level: "raid5", Disks: 3, ChunkBytes: chunkBytes, Layout: 2,
		MissingDisks: 1, Action: "recover", Progress: 0.25, ConsistencyPolicy: "bitmap",
	}, array.MD)
	require.Equal(t, Queue{WriteCache: WriteThrough, ForceUnitAccess: true}, array.Below[1].Queue)
	require.Equal(t, env.Array{Level: env.RAID5, ChunkBytes: chunkBytes, DataDisks: 2, Degraded: true, Rebuilding: true}, s.Array())
	_, err := s.StartBytes()
	require.ErrorContains(t, err, "where secret lies")
}

func TestArraysOfArraysAreSummedUp(t *testing.T) {
	for _, c := range []struct {
		outer, left, right string
		want               env.Array
	}{
		{"raid0", "raid1", "raid1", striped(env.RAID10, 2)},
		{"raid0", "raid6", "raid6", striped(env.RAID6, 3)},
		{"linear", "raid5", "raid5", striped(env.RAID5, 4)},
		{"linear", "raid5", "raid6", env.Array{}},
	} {
		tr := newTree(t)
		tr.md("md1", "sda", c.left, "5", chunk, "degraded = 0")
		tr.md("md2", "sdb", c.right, "5", chunk, "degraded = 1")
		tr.md("md0", "md1 md2", c.outer, "2", chunk)
		c.want.Degraded = true
		require.Equal(t, c.want, tr.mount("md0", Geometry{}).Array(), "%+v", c)
	}
}

func TestOnlyParityWithoutALogHasAWriteHole(t *testing.T) {
	for policy, hole := range map[string]bool{"": true, "resync": true, "bitmap": true, "journal": false, "ppl": false} {
		require.Equal(t, hole, (&MD{Level: "raid5", Disks: 4, ConsistencyPolicy: policy}).HasWriteHole(), policy)
	}
	require.False(t, (&MD{Level: "raid10", Disks: 4, ConsistencyPolicy: "resync"}).HasWriteHole())
}

func TestAStatedGeometryOverridesTheShapeButNotTheHealth(t *testing.T) {
	tr, stated := newTree(t), Geometry{Level: env.RAID6, Disks: 8, ChunkBytes: chunkBytes}
	require.Equal(t, striped(env.RAID6, 6), inspect(tr.root, "/", "0:9", stated).Array())
	tr.md("md0", "sda sdb", "raid1", "2", "0", "degraded = 1")
	require.Equal(t, env.Array{Level: env.RAID6, ChunkBytes: chunkBytes, DataDisks: 6, Degraded: true}, tr.mount("md0", stated).Array())
}

func TestAFileSystemWithAMadeUpNumberIsFoundByItsMount(t *testing.T) {
	tr := newTree(t)
	tr.md("md0", "sda sdb", "raid0", "2", chunk)
	tr.add("dev/md0 = ", "dev/md/data -> ../md0", "sys/class/block/md0 -> ../../../"+blockFolder+"md0",
		"proc/self/mountinfo = "+strings.Join([]string{
			`20 1 0:20 / / rw - overlay overlay rw`,
			`21 20 0:21 / /my\040data rw shared:1 master:2 - btrfs /dev/md/data rw`,
			`22 21 0:22 / /my\040data/a rw - nfs4 filer:/a rw`,
			`23 20 0:23 / /run/hidden rw - ramfs none rw`,
			`24 20 0:24 / /run rw - tmpfs tmpfs rw`,
		}, "\n"))

	s := inspect(tr.root, "/my data/ab", "0:99", Geometry{})
	require.Equal(t, "btrfs", s.FileSystem)
	require.Equal(t, striped(env.RAID0, 2), s.Array())
	for _, c := range [][3]string{{"/srv", "0:20", "overlay"}, {"/my data/a", "0:22", "nfs4"}, {"/run/hidden", "0:24", "tmpfs"}} {
		s := inspect(tr.root, c[0], c[1], Geometry{})
		require.Equal(t, c[2], s.FileSystem)
		require.Nil(t, s.Device)
		require.Contains(t, s.Caveats[0], "names no block device")
	}
}

func TestWhatCannotBeSeenBecomesACaveat(t *testing.T) {
	for caveat, build := range map[string]func(tree){
		"cannot be examined": func(tree) {},
		"gives no level":     func(tr tree) { tr.md("top", "", "", "", "0") },
		"devices deep":       func(tr tree) { tr.device("top", "top") },
		"vg-data is a RAID volume": func(tr tree) {
			tr.mapper("dm-0", "sda", "vg-data_rimage_0", "LVM-a")
			tr.mapper("top", "dm-0", "vg-data", "LVM-b")
		},
	} {
		tr := newTree(t)
		build(tr)
		s := tr.mount("top", Geometry{})
		require.Zero(t, s.Array())
		require.Len(t, s.Caveats, 1)
		require.Contains(t, s.Caveats[0], caveat)
	}
}

func TestAWatcherFollowsAFailureAndItsRepair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, reports := newTree(t), make(chan env.Array, 10)
		tr.md("md0", "sda sdb sdc", "raid5", "3", chunk, "degraded = 0", "sync_action = idle")
		stop := tr.mount("md0", Geometry{}).Watch(func(array env.Array) { reports <- array })
		defer stop()
		expect := func(degraded, rebuilding bool) {
			want := striped(env.RAID5, 2)
			want.Degraded, want.Rebuilding = degraded, rebuilding
			require.Len(t, reports, 1)
			require.Equal(t, want, <-reports)
		}
		change := func(settings ...string) {
			tr.device("md0", "", settings...)
			time.Sleep(3 * watchInterval)
			synctest.Wait()
		}
		expect(false, false)
		change("md/sync_action = check")
		require.Empty(t, reports)

		require.NoError(t, os.RemoveAll(filepath.Join(tr.root, blockFolder, "sdb")))
		change("md/degraded = 1", "md/sync_action = idle")
		expect(true, false)
		change("md/level = ")
		require.Empty(t, reports, "an array that cannot be read is not thereby healthy")
		change("md/level = raid5", "md/sync_action = recover")
		expect(true, true)
		change("md/degraded = 0", "md/sync_action = idle")
		expect(false, false)

		stop()
		change("md/degraded = 1")
		require.Empty(t, reports)
	})
}

func TestAlignmentCountsThePartitionAndTheOffsetInTheFile(t *testing.T) {
	const stripe = 3 * chunkBytes
	tr := newTree(t)
	tr.md("md0", "sda", "raid5", "4", chunk)
	tr.partition("md0/md0p1", "128") // one chunk
	s := tr.mount("md0/md0p1", Geometry{})
	alignment, err := s.alignment(func() ([]extent, error) {
		return []extent{
			{fileOffset: 0, deviceOffset: stripe - chunkBytes, bytes: 4096},
			{fileOffset: 4096, deviceOffset: 5*stripe - chunkBytes + 4096, bytes: stripe - 4096},
			{fileOffset: stripe, deviceOffset: 9 * stripe, bytes: 2 * stripe},
		}, nil
	})
	require.NoError(t, err)
	require.Equal(t, Alignment{Offset: chunkBytes, Extents: 3, AlignedExtents: 1, Bytes: 3 * stripe, AlignedBytes: 2 * stripe}, alignment)

	s.FileSystem = "btrfs"
	_, err = s.Alignment("a.log")
	require.ErrorContains(t, err, "addresses of its own")
	_, err = Storage{}.Alignment("a.log")
	require.EqualError(t, err, "cannot tell how a.log lies on the stripes: the storage is not known to be striped")
}
