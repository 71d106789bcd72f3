package doctor

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/faults"
	"github.com/sluice/sluice/internal/raid"
)

// spinningSyncFloor is under half a turn of the fastest platter.
const spinningSyncFloor = time.Millisecond

func (e examination) devices() iter.Seq[raid.Device] {
	if e.storage.Device == nil {
		return slices.Values([]raid.Device{})
	}
	return e.storage.Device.All()
}

// disks gives the devices at the bottom of the stack.
func (e examination) disks() iter.Seq[raid.Device] {
	return slices.Values(slices.DeleteFunc(slices.Collect(e.devices()), func(d raid.Device) bool { return d.Kind != raid.Disk }))
}

// cacheIsProtected takes the disks' word. Under md with parity it is false whatever they say:
// no cache of theirs covers a whole stripe.
func (e examination) cacheIsProtected() bool {
	protected := false
	for d := range e.devices() {
		if d.MD != nil && e.storage.Array().HasParity() || d.Kind == raid.Disk && d.Queue.WriteCache != raid.WriteThrough {
			return false
		}
		protected = protected || d.Kind == raid.Disk
	}
	return protected
}

func (e examination) tooFastToSpin() bool {
	disks := slices.Collect(e.disks())
	return e.measured != nil && e.measured.write+e.measured.sync < spinningSyncFloor && !e.cacheIsProtected() &&
		slices.ContainsFunc(disks, func(d raid.Device) bool { return d.Queue.Rotational })
}

// hardware is the storage in the simulator's terms. It needs a measurement.
func (e examination) hardware() faults.Hardware {
	array, m := e.storage.Array(), e.measured
	dataDisks := int64(max(array.DataDisks, 1))
	h := faults.Hardware{Level: array.Level, Disks: e.memberCount(), ChunkBytes: array.ChunkBytes, ProtectedCache: e.cacheIsProtected(),
		SyncLatency: rounded(m.sync), WriteBytesPerSecond: m.bytesPerSecond / dataDisks}
	// A small write to a parity array includes its reads, which the simulator would add again.
	if m.noDirect == nil && (!array.HasParity() || h.ProtectedCache) {
		h.WriteLatency = rounded(m.write)
	}
	arrays := e.arrays()
	h.Journal = array.HasParity() && len(arrays) > 0 && !slices.ContainsFunc(arrays, (*raid.MD).HasWriteHole)
	if disks := slices.Collect(e.disks()); len(disks) > 0 {
		h.Drive, h.DiskBytes = e.driveOf(disks[0]), disks[0].Bytes
		if len(arrays) == 0 {
			h.DiskBytes /= dataDisks // A controller shows its whole array as one disk.
		}
	}
	return h
}

func (e examination) arrays() (arrays []*raid.MD) {
	for d := range e.devices() {
		if d.MD != nil {
			arrays = append(arrays, d.MD)
		}
	}
	return arrays
}

func (e examination) driveOf(disk raid.Device) string {
	switch {
	case strings.HasPrefix(disk.Name, "nvme"):
		return "nvme"
	case disk.Queue.Rotational && !e.tooFastToSpin():
		return "hdd"
	default:
		return "sata-ssd"
	}
}

// memberCount is that of the nearest array that the simulator can build. Its raid10 is made of
// pairs, and of a RAID 50 or 60 it has one inner array.
func (e examination) memberCount() int {
	if e.storage.Stated.Level != env.NoRAID {
		return e.storage.Stated.Disks
	}
	array := e.storage.Array()
	arrays := e.arrays()
	own := slices.IndexFunc(arrays, func(md *raid.MD) bool { return md.Level == string(array.Level) })
	switch {
	case array.Level == env.RAID1 && own >= 0:
		return max(arrays[own].Disks, 2)
	case array.Level == env.RAID10 && own >= 0:
		return max(arrays[own].Disks/2*2, 4)
	case array.Level == env.RAID1, array.Level == env.RAID10:
		return 2 * array.DataDisks
	case array.Level == env.RAID5:
		return array.DataDisks + 1
	case array.Level == env.RAID6:
		return array.DataDisks + 2
	default:
		return array.DataDisks
	}
}
