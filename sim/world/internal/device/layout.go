package device

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

// RAID describes an array of equal drives. The zero value is one plain drive.
type RAID struct {
	Level   env.RAIDLevel
	Members int
	// ChunkBytes is 512 KiB by default. Levels without striping ignore it.
	ChunkBytes int64
	// OffsetBytes is how far past a stripe boundary the file system begins, unknown to a process.
	OffsetBytes int64
	// Scattered has files begin anywhere within a stripe, as on ext4 and XFS, and say where.
	Scattered bool
	// Journal closes the write hole, as a protected cache also does. It costs no time here.
	Journal bool
	// Resync is how long after a boot parity that a power loss left stale is right again:
	// 30 s by default.
	Resync time.Duration
	// MemberBytes is how much a rebuild must copy: the disk's capacity over its data disks
	// by default.
	MemberBytes int64
	// RebuildBytesPerSecond limits a rebuild, which also queues with other requests: 100 MB/s
	// by default.
	RebuildBytesPerSecond int64
	// UnreadablePerBit is the chance that a bit read by a rebuild is in an unreadable sector.
	UnreadablePerBit float64
}

// Validate explains why no such array can be built, or returns nil.
func (r RAID) Validate() error {
	least, known := map[env.RAIDLevel]int{
		env.NoRAID: 0, env.RAID0: 2, env.RAID1: 2, env.RAID5: 3, env.RAID6: 4, env.RAID10: 4,
	}[r.Level]
	switch {
	case !known:
		return fmt.Errorf("%q is not a RAID level: use raid0, raid1, raid5, raid6 or raid10", r.Level)
	case r.Level == env.NoRAID && r.Members > 1:
		return fmt.Errorf("%d drives need a RAID level", r.Members)
	case r.Members < least:
		return fmt.Errorf("%s needs at least %d drives, not %d", cmp.Or(r.Level, "a disk"), least, r.Members)
	case r.Level == env.RAID10 && r.Members%2 != 0:
		return fmt.Errorf("raid10 needs an even number of drives, not %d", r.Members)
	case r.ChunkBytes < 0 || r.ChunkBytes%env.BlockBytes != 0:
		return fmt.Errorf("a chunk of %d bytes is not a whole number of 4 KiB blocks", r.ChunkBytes)
	case r.OffsetBytes < 0 || r.OffsetBytes%env.BlockBytes != 0:
		return fmt.Errorf("an offset of %d bytes is not a whole number of 4 KiB blocks", r.OffsetBytes)
	case r.MemberBytes < 0 || r.RebuildBytesPerSecond < 0 || r.Resync < 0 || r.UnreadablePerBit < 0:
		return errors.New("the sizes, rates and times of an array cannot be negative")
	}
	return nil
}

// layout places data on members. A stripe is one chunk from each member, and a row is one
// block from each, at the same place. Parity rotates left-symmetrically, as in Linux md.
type layout struct {
	members int
	// data and parity count the chunks of a stripe. Each data chunk is on copies members.
	data, parity, copies int
	// chunk is zero without striping.
	chunk int64
}

func newLayout(r RAID) layout {
	l := layout{members: max(r.Members, 1), copies: 1, chunk: cmp.Or(r.ChunkBytes, 512*units.KiB)}
	switch r.Level {
	case env.NoRAID, env.RAID1:
		l.copies, l.chunk = l.members, 0
	case env.RAID10:
		l.copies = 2
	case env.RAID5:
		l.parity = 1
	case env.RAID6:
		l.parity = 2
	}
	l.data = (l.members - l.parity) / l.copies
	return l
}

func (l layout) stripeBytes() int64 { return l.chunk * int64(l.data) }

// holder is the first member that holds a chunk of a stripe. Its mirrors follow it. The
// chunks from l.data on are parity.
func (l layout) holder(stripe int64, chunk int) int {
	if l.parity == 0 {
		return chunk * l.copies
	}
	firstParity := l.members - 1 - int(stripe%int64(l.members))
	return (firstParity + l.parity + chunk) % l.members
}

// locate finds the beginning of whole, as far as it lies in one chunk.
func (l layout) locate(whole span) (holder int, part span) {
	if l.chunk == 0 {
		return 0, whole
	}
	stripe, within := whole.offset/l.stripeBytes(), whole.offset%l.chunk
	holder = l.holder(stripe, int(whole.offset%l.stripeBytes()/l.chunk))
	return holder, span{stripe*l.chunk + within, min(whole.bytes, l.chunk-within)}
}

// row lists the addresses of the data blocks that share parity with the one at address.
func (l layout) row(address int64) []int64 {
	first := address - address%l.stripeBytes() + address%l.chunk
	addresses := make([]int64, l.data)
	for i := range addresses {
		addresses[i] = first + int64(i)*l.chunk
	}
	return addresses
}

// fullStripeBytes is how much of a write is in stripes that it covers from end to end.
func (l layout) fullStripeBytes(whole span) int64 {
	stripe := l.stripeBytes()
	if stripe == 0 {
		return 0
	}
	return max(0, whole.end()/stripe-(whole.offset+stripe-1)/stripe) * stripe
}
