package device

import "time"

// Profile is the speed of one drive and of the kernel above it. A zero field costs nothing,
// or sets no limit.
type Profile struct {
	// Read, Write and Flush are the mean latencies of a request, apart from moving its bytes.
	Read  time.Duration
	Write time.Duration
	Flush time.Duration
	// Seek is added to a request that does not begin where the one before it ended.
	Seek time.Duration
	// Journal is added to a sync that must also commit a size, a new extent or a name.
	Journal time.Duration
	// Call is the latency of an operation that the kernel answers from memory.
	Call time.Duration

	ReadBytesPerSecond  int64
	WriteBytesPerSecond int64
	// CopyBytesPerSecond is the speed of the page cache.
	CopyBytesPerSecond int64

	// QueueDepth is how many requests the drive serves at once. The rest wait their turn.
	QueueDepth int
	// Jitter is the share of each latency, from 0 to 1, that is random. It keeps the mean.
	Jitter float64
}

// HDD is a round-figure model of a 7,200 rpm drive with its write cache on.
func HDD() Profile {
	return Profile{
		Read: 200 * time.Microsecond, Write: 200 * time.Microsecond, Flush: 8 * time.Millisecond,
		Seek: 8 * time.Millisecond, Journal: 12 * time.Millisecond, Call: 10 * time.Microsecond,
		ReadBytesPerSecond: 200e6, WriteBytesPerSecond: 190e6, CopyBytesPerSecond: 3e9,
		QueueDepth: 1, Jitter: 0.3,
	}
}

// SATASSD is a round-figure model of a SATA flash drive with a volatile cache.
func SATASSD() Profile {
	return Profile{
		Read: 120 * time.Microsecond, Write: 60 * time.Microsecond, Flush: time.Millisecond,
		Journal: time.Millisecond, Call: 10 * time.Microsecond,
		ReadBytesPerSecond: 540e6, WriteBytesPerSecond: 480e6, CopyBytesPerSecond: 3e9,
		QueueDepth: 8, Jitter: 0.3,
	}
}

// NVMe is a round-figure model of an NVMe flash drive with a volatile cache.
func NVMe() Profile {
	return Profile{
		Read: 80 * time.Microsecond, Write: 25 * time.Microsecond, Flush: 150 * time.Microsecond,
		Journal: 150 * time.Microsecond, Call: 10 * time.Microsecond,
		ReadBytesPerSecond: 3e9, WriteBytesPerSecond: 2e9, CopyBytesPerSecond: 3e9,
		QueueDepth: 32, Jitter: 0.3,
	}
}

// Fixed takes exactly transfer for any read or write and exactly flush for any sync, however
// many are in flight.
func Fixed(transfer, flush time.Duration) Profile {
	return Profile{Read: transfer, Write: transfer, Flush: flush}
}
