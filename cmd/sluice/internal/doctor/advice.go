package doctor

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/internal/units"
)

// warning has a code that is stable, and a message for people.
type warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type warnings []warning

func (w *warnings) add(code, format string, arguments ...any) {
	*w = append(*w, warning{code, fmt.Sprintf(format, arguments...)})
}

func (e examination) warnings() warnings {
	w := warnings{}
	switch e.storage.FileSystem {
	case "tmpfs", "ramfs":
		w.add("memory_file_system", "This is %s, which is memory: a restart of the machine loses every record, synced or not. Use a directory on a disk.", e.storage.FileSystem)
	case "overlay":
		w.add("overlay_file_system", "This is overlayfs, a container's own layer, which is deleted with the container. Mount a volume here.")
	}
	for device := range e.devices() {
		if device.MD != nil {
			w.ofArray(device.Name, device.MD)
		}
	}
	e.warnOfGeometry(&w)
	if e.measured != nil {
		e.warnOfMeasurement(&w)
	}
	return w
}

func (w *warnings) ofArray(name string, md *raid.MD) {
	if md.MissingDisks > 0 {
		w.add("degraded", "%s lacks %d of its %d disks. Until it is whole, a broker cuts its cap to a quarter. Replace the disk, or let the rebuild finish.",
			name, md.MissingDisks, md.Disks)
	}
	if md.HasWriteHole() {
		w.add("write_hole", "%s has a write hole: a power cut together with a failed disk can destroy synced records. "+
			"Give it a journal (mdadm --write-journal) or, on raid5, --consistency-policy=ppl, or use raid10.", name)
	}
	if md.JournalMode == "write-back" {
		w.add("write_back_journal", "The journal of %s is in write-back mode, so losing the journal's disk loses synced records. Mirror it, or use write-through.", name)
	}
}

func (e examination) warnOfGeometry(w *warnings) {
	array := e.storage.Array()
	if array.Level == env.RAID0 {
		w.add("no_redundancy", "raid0 has no redundancy: any one failed disk loses every record on it.")
	}
	if e.storage.Stated.Array().HasParity() && !e.cacheIsProtected() {
		w.add("write_hole", "The controller does not claim a protected cache. Without one a parity array has a write hole: "+
			"a power cut together with a failed disk can destroy synced records. Check its battery.")
	}
	if !stripeFits(array) {
		w.add("stripe_too_wide", "A stripe of %s does not fit in a store's buffer, so no policy waits for whole stripes. "+
			"Use a smaller chunk, or give busy topics stores of their own with a larger buffer.bytes.", units.Bytes(array.StripeBytes()).Rounded())
	}
	for disk := range e.disks() {
		if q := disk.Queue; array.Level == env.NoRAID && q.MinimumIOBytes > env.BlockBytes && q.OptimalIOBytes > q.MinimumIOBytes {
			w.add("undeclared_array", "%s prefers writes of %s in pieces of %s, as a hardware array does. If it is one, state it with --raid, here and to serve.",
				disk.Name, units.Bytes(q.OptimalIOBytes).Rounded(), units.Bytes(q.MinimumIOBytes).Rounded())
		}
	}
}

func (e examination) warnOfMeasurement(w *warnings) {
	m := e.measured
	if m.noDirect != nil {
		w.add("no_direct_io", "There is no direct I/O: %v. A broker goes through the page cache, which costs CPU but keeps every promise.", m.noDirect)
	}
	if e.misaligned() {
		w.add("misaligned", "%d%% of a new file lies off the stripe boundary, so writes of whole stripes still read first. "+
			"It helps to start the partition on a stripe, to tell the file system the geometry (xfs: su and sw; ext4: stride and stripe_width), "+
			"and to leave it enough free space to make a file in one piece.",
			100-100*m.alignment.AlignedBytes/m.alignment.Bytes)
	}
	if age := flush.DefaultCap().Age; m.worstSync > age/2 {
		w.add("slow_sync", "A sync took %s. One that takes over half of the cap's age of %s holds up acks: raise age in --max-exposed, or use a faster disk.",
			rounded(m.worstSync), age)
	}
	if e.tooFastToSpin() {
		w.add("fast_sync", "The disk claims to rotate, yet syncs faster than a platter turns. It is virtual, has a protected cache, or ignores flushes. "+
			"If it ignores them, a power cut can lose synced records.")
	}
}

// misaligned matters only with parity. It allows for a file's odd last extent.
func (e examination) misaligned() bool {
	return e.measured != nil && e.storage.Array().HasParity() && e.measured.alignment.AlignedBytes < e.measured.alignment.Bytes*9/10
}

func stripeFits(array env.Array) bool {
	return !array.HasParity() || array.StripeBytes() <= core.DefaultConfig().BufferBytes
}

type recommendation struct {
	Policy string `json:"policy"`
	Reason string `json:"reason"`
}

func (e examination) recommendation() recommendation {
	array := e.storage.Array()
	var reason string
	switch {
	case !array.HasParity():
		reason = "Without parity, a small write needs no read first."
	case e.cacheIsProtected():
		reason = "The controller's protected cache gathers stripes itself."
	case !stripeFits(array) || e.misaligned():
		reason = "Waiting for whole stripes gains nothing until the warning about them is dealt with."
	default:
		return recommendation{"stripe", fmt.Sprintf("Whole stripes of %s spare this array a read before each write. "+
			"Under a light load acks wait for the stripe to fill: if their latency matters more, use adaptive.", units.Bytes(array.StripeBytes()).Rounded())}
	}
	if e.measured != nil {
		reason += fmt.Sprintf(" Under a light load this policy syncs a record about %s after it arrives.", rounded(adaptivePause(e.measured.sync)))
	}
	return recommendation{flush.Default, reason}
}

// adaptivePause asks the default policy how long it would leave a lone record unsynced.
func adaptivePause(syncLatency time.Duration) time.Duration {
	policy, err := flush.Builtin().Parse(flush.Default)
	assert.NoError(err, "the default policy needs no parameters")
	return policy.Decide(flush.Status{Unsynced: flush.Load{Records: 1, Bytes: 1}, Cap: flush.DefaultCap(), SyncLatency: syncLatency}).Wake
}

func rounded(d time.Duration) time.Duration {
	if d >= 10*time.Millisecond {
		return d.Round(time.Millisecond)
	}
	return max(d.Round(time.Microsecond), time.Microsecond)
}
