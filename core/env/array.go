package env

// RAIDLevel names the layout of an array, as Linux md does.
type RAIDLevel string

// The layouts that Sluice knows. NoRAID is a plain device, or one that could not be examined.
const (
	NoRAID RAIDLevel = ""
	RAID0  RAIDLevel = "raid0"
	RAID1  RAIDLevel = "raid1"
	RAID5  RAIDLevel = "raid5"
	RAID6  RAIDLevel = "raid6"
	RAID10 RAIDLevel = "raid10"
)

// Array is the geometry and health of the storage under a data directory.
type Array struct {
	Level RAIDLevel
	// ChunkBytes is how much goes to one member before the next. It is zero without striping.
	ChunkBytes int64
	// DataDisks is how many chunks of data, parity and mirrors aside, make one stripe.
	DataDisks int
	// Degraded means that a member is missing, or has not been rebuilt yet.
	Degraded   bool
	Rebuilding bool
}

// StripeBytes is the size of a write that covers every member, or zero without striping.
func (a Array) StripeBytes() int64 { return a.ChunkBytes * int64(a.DataDisks) }

// HasParity reports whether a write of part of a stripe must read before it writes.
func (a Array) HasParity() bool { return a.Level == RAID5 || a.Level == RAID6 }
