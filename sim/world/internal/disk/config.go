package disk

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world/internal/device"
)

// Config describes a disk. The zero value is a 1 TiB NVMe drive with a volatile cache, used
// with direct I/O.
type Config struct {
	// Profile is the speed of each drive.
	Profile device.Profile
	RAID    device.RAID
	// CapacityBytes is the size of the file system. A file uses its length, holes included.
	CapacityBytes int64
	Cache         Cache
	// CacheBytes is the size of a protected cache: 256 MiB by default.
	CacheBytes int64
	// Destage is how long after an ignored flush the data is safe anyway: 1 s by default.
	Destage time.Duration
	// Stall is the longest that the Stall fault delays an operation: 5 s by default.
	Stall time.Duration

	// Buffered sends reads and writes through a page cache.
	Buffered bool
	// DirtyAge is how long a page waits for background writeback: 30 s by default.
	DirtyAge time.Duration
	// DirtyBytes of unwritten pages start writeback early, and twice as many make writers
	// wait: 64 MiB by default.
	DirtyBytes int64
	// PageCacheBytes is how much may be cached before clean pages are dropped: 1 GiB by default.
	PageCacheBytes int64
}

func (c Config) withDefaults() Config {
	c.Profile = cmp.Or(c.Profile, device.NVMe())
	c.RAID.Resync = cmp.Or(c.RAID.Resync, 30*time.Second)
	c.CapacityBytes = cmp.Or(c.CapacityBytes, units.TiB)
	c.CacheBytes = cmp.Or(c.CacheBytes, 256*units.MiB)
	c.Destage = cmp.Or(c.Destage, time.Second)
	c.Stall = cmp.Or(c.Stall, 5*time.Second)
	c.DirtyAge = cmp.Or(c.DirtyAge, 30*time.Second)
	c.DirtyBytes = cmp.Or(c.DirtyBytes, 64*units.MiB)
	c.PageCacheBytes = cmp.Or(c.PageCacheBytes, units.GiB)
	return c
}

// Cache is the kind of write cache that a drive or an array has.
type Cache int

// The kinds of cache. Package world documents them.
const (
	VolatileCache Cache = iota
	ProtectedCache
	LyingCache
)

// Outcome is what becomes of changes that were not synced when the layer that holds them is lost.
type Outcome int

// The outcomes. Package world documents them.
const (
	LoseUnsynced Outcome = iota
	KeepUnsynced
	KeepSomeSectors
	TearWrites
	GarbleSectors
)

func (o Outcome) String() string {
	return [...]string{"lose unsynced", "keep unsynced", "keep some sectors", "tear writes", "garble sectors"}[o]
}

// Landing is how much of an operation takes effect if a crash finds it in flight.
type Landing int

// The landings. Package world documents them.
const (
	LandAtRandom Landing = iota
	LandWholly
	LandPartly
	LandNothing
)

// Stats counts the operations that processes submitted, and what they cost the drives.
type Stats struct {
	Reads        int64
	Writes       int64
	Syncs        int64
	NameSyncs    int64
	BytesRead    int64
	BytesWritten int64
	device.Stats
}
