package world

import (
	"time"

	"github.com/sluice/sluice/sim/world/internal/device"
	"github.com/sluice/sluice/sim/world/internal/disk"
)

type (
	// Disk is a file system on a drive or an array, as a test or a scenario controls it. A
	// process reaches it through Process.Disk.
	Disk = disk.Disk
	// DiskConfig describes a disk. The zero value is a 1 TiB NVMe drive with direct I/O.
	DiskConfig = disk.Config
	// DiskStats counts a disk's operations and what they cost its drives.
	DiskStats = disk.Stats
	// RAID describes an array. The zero value is one plain drive.
	RAID = device.RAID
	// Profile is the speed of one drive.
	Profile = device.Profile
	// Target narrows a DiskFault to some files or a part of one. The zero value is anywhere.
	Target = disk.Target
	// Hit is one DiskFault that fired, and where.
	Hit = disk.Hit
)

// HDD is a round-figure model of a 7,200 rpm drive.
func HDD() Profile { return device.HDD() }

// SATASSD is a round-figure model of a SATA flash drive.
func SATASSD() Profile { return device.SATASSD() }

// NVMe is a round-figure model of an NVMe flash drive.
func NVMe() Profile { return device.NVMe() }

// FixedLatency takes exactly transfer for any direct read or write and exactly flush for any
// sync, with no queueing. All else takes no time. One of the two must be above zero, since
// the zero Profile stands for the default.
func FixedLatency(transfer, flush time.Duration) Profile { return device.Fixed(transfer, flush) }

// Cache is the kind of write cache that a drive or an array has.
type Cache = disk.Cache

const (
	// VolatileCache is emptied by a sync, and lost with the power.
	VolatileCache = disk.VolatileCache
	// ProtectedCache has a battery. It answers writes and syncs at once while it has room,
	// closes the write hole, and makes a power loss no worse than a kernel panic.
	ProtectedCache = disk.ProtectedCache
	// LyingCache is volatile, and ignores every sync: see IgnoredSync.
	LyingCache = disk.LyingCache
)

// Outcome is what a crash or a failed sync does to unsynced changes. Under the last three,
// each unsynced name and size survives or not at random. None touches a sector that had no
// unsynced write.
type Outcome = disk.Outcome

const (
	// LoseUnsynced loses them all. It is the default.
	LoseUnsynced = disk.LoseUnsynced
	// KeepUnsynced keeps all that had left the page cache.
	KeepUnsynced = disk.KeepUnsynced
	// KeepSomeSectors leaves each 512-byte sector with any version since its last sync.
	KeepSomeSectors = disk.KeepSomeSectors
	// TearWrites keeps each write whole, or only up to one of its sectors.
	TearWrites = disk.TearWrites
	// GarbleSectors is KeepSomeSectors, and fills some of the sectors with random bytes.
	GarbleSectors = disk.GarbleSectors
)

// Landing is how much of an operation takes effect if a crash finds it in flight. What lands
// is not synced, so it then meets the Outcome.
type Landing = disk.Landing

const (
	// LandAtRandom picks one of the others for each operation. It is the default.
	LandAtRandom = disk.LandAtRandom
	// LandWholly completes it.
	LandWholly = disk.LandWholly
	// LandPartly stores the first blocks of a write of several, and nothing of anything else.
	LandPartly = disk.LandPartly
	// LandNothing drops it.
	LandNothing = disk.LandNothing
)

// DiskFault is a way in which a disk misbehaves. Disk.SetRate and Disk.Inject cause one, and
// Disk.Fired and Disk.Hits tell which really struck.
type DiskFault = disk.Fault

const (
	// FailedRead fails one read.
	FailedRead = disk.FailedRead
	// FailedWrite fails a write after storing none, some or all of its blocks.
	FailedWrite = disk.FailedWrite
	// FailedSync fails a Sync or a SyncNames. The writes that a Sync covered meet the Outcome,
	// and a retry succeeds without them. A page cache shows them until the file is opened again.
	FailedSync = disk.FailedSync
	// FailedCall fails a List, Space, Create, Open, Rename, Remove or Allocate, with no effect.
	FailedCall = disk.FailedCall
	// NoSpace fails an operation that needs more space. It also fires when the disk is full.
	NoSpace = disk.NoSpace
	// Stall delays an operation by between half and all of DiskConfig.Stall.
	Stall = disk.Stall
	// LostWrite reports success for a write that the drive dropped.
	LostWrite = disk.LostWrite
	// MisdirectedWrite reports success for a write that went elsewhere: see Overwritten.
	MisdirectedWrite = disk.MisdirectedWrite
	// IgnoredSync reports success at once for a sync that happens DiskConfig.Destage later. It
	// counts as fired only if the power, or another sync of the file, fails in between.
	IgnoredSync = disk.IgnoredSync
	// MemberFailure breaks a random drive during a write. Disk.FailMember breaks a chosen one.
	MemberFailure = disk.MemberFailure
	// WriteHole is garbage in a block that was not being written. A power loss leaves the
	// parity of each write in flight stale with a chance of one half, or surely if this fault
	// is due. It counts as fired when a block is then computed from that parity, because its
	// member is missing or fails within RAID.Resync of the next boot.
	WriteHole = disk.WriteHole
	// Rot flips one stored bit. At a rate, this and the next two strike data as it is read.
	Rot = disk.Rot
	// BadSector makes reads of a block fail until it is written again, whatever the array.
	BadSector = disk.BadSector
	// LatentSector makes a block unreadable on one member. With redundancy a read or a rebuild
	// repairs it. Without, it is a BadSector, and so are the blocks computed from it.
	LatentSector = disk.LatentSector
	// Overwritten is the data that a MisdirectedWrite landed on. It cannot be caused directly.
	Overwritten = disk.Overwritten
	// ArrayLoss is the MemberFailure that was one too many. It cannot be caused directly.
	ArrayLoss = disk.ArrayLoss
)

// ErrIO is in the error of every operation that a drive failed.
var ErrIO = disk.ErrIO
