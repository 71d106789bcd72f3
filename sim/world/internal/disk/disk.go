// Package disk is the simulated twin of env.Disk. Data passes through four layers:
//
//	process      a write in flight          lost with the process
//	page cache   inode.pages, if buffered   lost with the kernel
//	drive cache  inode.unflushed            lost with the power
//	media        the rest of inode.image
//
// Sizes, new extents and names are the kernel's until they are synced, each on its own.
//
// The methods of Disk are for tests and scenarios. What only a machine may do is a function.
package disk

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/device"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// Disk is one file system and the drives under it. It outlives the processes that use it.
type Disk struct {
	name   string
	label  string
	config Config
	sched  *sched.Scheduler
	array  *device.Array
	// fate decides what crashes and faults destroy. Latencies draw from the array's stream.
	fate *rand.Rand
	// kernel is the scope of background work. It ends when the machine goes down.
	kernel *sched.Scope

	directory
	faults
	outcome Outcome
	landing Landing
	stats   Stats

	// writes and calls are in flight, oldest first.
	writes []*write
	calls  []*call
	// writesLanded numbers the writes in the order in which they reached the drive.
	writesLanded uint64
	// ignored are the syncs that a drive acknowledged and has yet to carry out.
	ignored []*ignoredSync
	// staleRows are the rows whose parity a power loss left wrong.
	staleRows []staleRow

	// users is the sum of inode.users, also over files that were erased while open.
	users int

	heldSyncs, heldWrites gate
	frozenUntil           time.Duration
	// dirtyPages counts the pages that have yet to reach the drive, and cachedPages all.
	dirtyPages, cachedPages int64
	// lost means that the array has failed. Every operation fails until it is replaced.
	lost bool
}

// New returns an empty disk. The label names it in the trace and picks its random streams.
func New(s *sched.Scheduler, label, name string, config Config) *Disk {
	config = config.withDefaults()
	d := &Disk{
		name: name, label: label, config: config, sched: s,
		fate: s.Rand(label + " fate"), kernel: new(sched.Scope), directory: newDirectory(),
	}
	d.dice = s.Rand(label + " faults")
	drives := device.Config{
		Profile: config.Profile, RAID: config.RAID, CapacityBytes: config.CapacityBytes,
		Unreadable: d.rebuildMetBadSector, Rebuilt: d.rebuilt,
	}
	if config.Cache == ProtectedCache {
		drives.ProtectedBytes = config.CacheBytes
	}
	d.array = device.New(s, s.Rand(label+" latency"), drives)
	return d
}

// Release returns the disk's memory to the pool. The disk must not be used again.
func Release(d *Disk) { d.erase() }

// Name is how the operator knows the directory.
func (d *Disk) Name() string { return d.name }

// Array is the geometry and health of the drives.
func (d *Disk) Array() env.Array { return d.array.Describe() }

// Stats counts the work done since the disk was made.
func (d *Disk) Stats() Stats {
	stats := d.stats
	stats.Stats = d.array.Stats()
	return stats
}

// SetOutcome chooses what later crashes and failed syncs do to unsynced changes.
func (d *Disk) SetOutcome(outcome Outcome) { d.outcome = outcome }

// SetLanding chooses what later crashes do to operations in flight.
func (d *Disk) SetLanding(landing Landing) { d.landing = landing }

// SetCapacity resizes the file system, as if others used or freed space on it. Files keep
// the space that they have, so a capacity of zero is a full disk.
func (d *Disk) SetCapacity(bytes int64) { d.config.CapacityBytes = bytes }

// UsedBytes is the space taken by the files that have a name or are open.
func (d *Disk) UsedBytes() (used int64) {
	for _, n := range d.inodes {
		if n.linked || n.users > 0 {
			used += env.RoundUp(n.size)
		}
	}
	return used
}

func (d *Disk) freeBytes() int64 { return max(0, d.config.CapacityBytes-d.UsedBytes()) }

// Freeze keeps every operation that is submitted within the next period from starting before
// its end.
func (d *Disk) Freeze(period time.Duration) {
	d.frozenUntil = sched.Later(d.sched.Now(), period)
	d.record(Stall, nil, extent{})
}

// begin runs start now, or later if the disk or this one operation stalls.
func (d *Disk) begin(process *sched.Scope, n *inode, part extent, start func()) {
	at := d.frozenUntil
	if d.strikes(Stall, n, part) {
		at = max(at, d.sched.Now()+d.config.Stall-time.Duration(d.fate.Int64N(int64(d.config.Stall/2)+1)))
	}
	if at > d.sched.Now() {
		d.sched.At(process, at, start)
	} else {
		start()
	}
}

// fromMemory runs done after the time that the kernel needs to copy some bytes and answer.
func (d *Disk) fromMemory(process *sched.Scope, bytes int64, done func()) {
	copying := sched.Transfer(bytes, d.config.Profile.CopyBytesPerSecond)
	d.sched.After(process, d.array.Jitter(d.config.Profile.Call)+copying, done)
}
