package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/faults"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/internal/units"
)

const chunkBytes = 64 * units.KiB

func hardDisk(name string) raid.Device {
	return raid.Device{Name: name, Kind: raid.Disk, Bytes: 4 * units.TiB, Queue: raid.Queue{WriteCache: raid.WriteBack, Rotational: true}}
}

func md(level string, disks int) raid.Device {
	d := raid.Device{Name: "md0", Kind: raid.MDArray, MD: &raid.MD{Level: level, Disks: disks, ChunkBytes: chunkBytes, Layout: 258, ConsistencyPolicy: "bitmap"}}
	for i := range disks {
		d.Below = append(d.Below, hardDisk(fmt.Sprintf("sd%c", 'a'+i)))
	}
	return d
}

func on(device raid.Device, changes ...func(*examination)) examination {
	e := examination{directory: "/srv/a", examined: "/srv/a", storage: raid.Storage{FileSystem: "xfs", Device: &device},
		measured: &measurement{syncs: 100, write: 200 * time.Microsecond, sync: 8 * time.Millisecond, worstSync: 30 * time.Millisecond,
			bytesPerSecond: 600e6, alignment: raid.Alignment{Extents: 1, AlignedExtents: 1, Bytes: scratchBytes, AlignedBytes: scratchBytes}}}
	for _, change := range changes {
		change(&e)
	}
	return e
}

func journalled(e *examination) { e.storage.Device.MD.ConsistencyPolicy = "journal" }
func protected(e *examination)  { e.storage.Device.Queue.WriteCache = raid.WriteThrough }
func quick(e *examination)      { e.measured.sync = 100 * time.Microsecond }

func stated(e *examination) {
	e.storage.Stated = raid.Geometry{Level: env.RAID6, Disks: 6, ChunkBytes: chunkBytes}
}

func TestEachRiskGetsItsWarningAndEachArrayItsPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		examination
		warnings, policy string
	}{
		"a disk":            {on(hardDisk("sda")), "[]", "adaptive"},
		"mirrors":           {on(md("raid10", 4)), "[]", "adaptive"},
		"bare stripes":      {on(md("raid0", 4)), "[no_redundancy]", "adaptive"},
		"parity":            {on(md("raid6", 6)), "[write_hole]", "stripe"},
		"a journal":         {on(md("raid6", 6), journalled), "[]", "stripe"},
		"a controller":      {on(hardDisk("sda"), stated), "[write_hole]", "stripe"},
		"a battery":         {on(hardDisk("sda"), stated, protected, quick), "[]", "adaptive"},
		"a suspicious disk": {on(hardDisk("sda"), quick), "[fast_sync]", "adaptive"},
		"a write-back journal": {on(md("raid5", 4), journalled, func(e *examination) { e.storage.Device.MD.JournalMode = "write-back" }),
			"[write_back_journal]", "stripe"},
		"a failed member": {on(md("raid1", 2), func(e *examination) { e.storage.Device.MD.MissingDisks = 1 }), "[degraded]", "adaptive"},
		"extents astray":  {on(md("raid5", 4), journalled, func(e *examination) { e.measured.alignment.AlignedBytes = 0 }), "[misaligned]", "adaptive"},
		"huge chunks": {on(md("raid5", 6), journalled, func(e *examination) { e.storage.Device.MD.ChunkBytes = units.MiB }),
			"[stripe_too_wide]", "adaptive"},
		"a hidden array": {on(hardDisk("sda"), func(e *examination) {
			e.storage.Device.Queue.MinimumIOBytes, e.storage.Device.Queue.OptimalIOBytes = chunkBytes, 4*chunkBytes
		}), "[undeclared_array]", "adaptive"},
		"a stall":     {on(hardDisk("sda"), func(e *examination) { e.measured.worstSync = time.Second }), "[slow_sync]", "adaptive"},
		"a container": {examination{storage: raid.Storage{FileSystem: "overlay"}}, "[overlay_file_system]", "adaptive"},
		"memory": {examination{storage: raid.Storage{FileSystem: "tmpfs"}, measured: &measurement{noDirect: errors.New("refused")}},
			"[memory_file_system no_direct_io]", "adaptive"},
	} {
		r := c.report()
		var codes []string
		for _, w := range r.Warnings {
			codes = append(codes, w.Code)
		}
		require.Equal(t, c.warnings, fmt.Sprint(codes), name)
		require.Equal(t, c.policy, r.Recommendation.Policy, name)
	}
}

func TestTheReportShowsTheStackAndKeepsNamesAsText(t *testing.T) {
	array := md("raid5", 3)
	array.MD.MissingDisks, array.MD.Action, array.MD.Progress = 1, "recover", 0.25
	e := on(raid.Device{Name: "dm-0", Label: "vg\x1b[2J", Kind: raid.LVM, Below: []raid.Device{array}})
	var out bytes.Buffer
	require.NoError(t, printReports(&out, []report{e.report()}))
	require.Contains(t, out.String(), "raid5, stripes of 128 KiB in 2 chunks of 64 KiB, degraded, rebuilding")
	require.Regexp(t, `(?m)^dm-0 +lvm .*vg\\x1b\[2J\n  md0 .*raid5 of 3 disks, 1 missing, recover at 25%.*\n    sda +disk +4 TiB +write back`, out.String())
}

func TestTheProfileDescribesOneMemberOfTheArray(t *testing.T) {
	want := faults.Hardware{Drive: "hdd", Level: env.RAID6, Disks: 6, DiskBytes: 4 * units.TiB, ChunkBytes: chunkBytes, Journal: true,
		SyncLatency: 8 * time.Millisecond, WriteBytesPerSecond: 150e6}
	require.Equal(t, want, on(md("raid6", 6), journalled).hardware())

	want.DiskBytes, want.Journal, want.ProtectedCache, want.WriteLatency = units.TiB, false, true, 200*time.Microsecond
	require.Equal(t, want, on(hardDisk("sda"), stated, protected).hardware())

	for level, disks := range map[string]int{"raid0": 3, "raid1": 3, "raid5": 4, "raid10": 6} {
		require.Equal(t, disks, on(md(level, disks)).hardware().Disks, level)
	}
	require.Equal(t, 4, on(md("raid10", 5)).hardware().Disks)
}
