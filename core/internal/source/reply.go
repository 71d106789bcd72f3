package source

import "github.com/sluice/sluice/core/internal/memory"

// Reply is the room in one answer to a fetch, which the reads of its partitions share, and the
// memory that those reads have lent to it.
type Reply struct {
	Reader Reader
	// Sparse means that the reader will skip what follows, so that nothing is to be read ahead.
	Sparse bool
	// outer is the reply for whose sake this one is read.
	outer *Reply
	// share and coldLag are set only in a part of a reply.
	share   *Share
	coldLag *int64
	*whole
}

// whole is what a reply has in common with its parts.
type whole struct {
	pool       *memory.Pool
	room, used int
	starved    bool
	held       []Lent
}

// Share is the room that a flow rule leaves to some of a reply's partitions.
type Share struct{ limit, used int }

// NewShare returns room for limit bytes, or one batch.
func NewShare(limit int) *Share { return &Share{limit: limit} }

// Used is how many bytes have been claimed.
func (s *Share) Used() int { return s.used }

// Reader tells one consumer's fetches from another's, so that each can be given a fair share.
type Reader uint64

// Lent is memory that must stay as it is until a reply has been sent.
type Lent interface{ Release() }

// NewReply returns a reply that may grow to limit bytes and draws its buffers from pool.
func NewReply(pool *memory.Pool, limit int) *Reply {
	return &Reply{whole: &whole{pool: pool, room: limit}}
}

// Within gives a part of the reply, whose reads must also fit in share.
func (r Reply) Within(share *Share) *Reply {
	r.share = share
	return &r
}

// ColdBeyond gives a part of the reply, whose reads are cold at a lag of their own.
func (r Reply) ColdBeyond(lagBytes int64) *Reply {
	r.coldLag = &lagBytes
	return &r
}

// Same reports whether other is the same part of the same reply.
func (r *Reply) Same(other *Reply) bool {
	return r.whole == other.whole && r.share == other.share && r.ColdLag(-1) == other.ColdLag(-1)
}

// ColdLag is how far behind a store's end a read is kept off that disk.
func (r *Reply) ColdLag(usual int64) int64 {
	if r.coldLag == nil {
		return usual
	}
	return *r.coldLag
}

// Allows reports whether a partition that has used bytes of its limit may add size more. The
// first batch of a reply is always allowed, or a large one could never be read. For the same
// reason the first of a share may exceed that.
func (r *Reply) Allows(used, size, limit int) bool {
	room, first := r.Room(limit)
	if used == 0 && r.share != nil && r.share.used == 0 {
		room = min(limit, r.room)
	}
	return used+size <= room || used == 0 && first
}

// Room is how much a partition with that limit may add, and whether its first batch may be larger.
func (r *Reply) Room(limit int) (bytes int, first bool) {
	if r.share != nil {
		limit = min(limit, r.share.limit-r.share.used)
	}
	return min(limit, r.room), r.used == 0
}

// ReadFor marks a reply that holds the input from which outer is made. That may be nil.
func (r *Reply) ReadFor(outer *Reply, sparse bool) {
	if r.outer, r.Sparse = outer, sparse; outer != nil {
		r.Reader, r.coldLag = outer.Reader, outer.coldLag
	}
}

// Claim uses up room.
func (r *Reply) Claim(size int) {
	r.room, r.used = r.room-size, r.used+size
	if r.share != nil {
		r.share.used += size
	}
}

// Unclaim gives back the room of batches that could not be read after all.
func (r *Reply) Unclaim(size int) { r.Claim(-size) }

// Buffer returns memory that lasts until Release, or nil if there is none to be had now.
func (r *Reply) Buffer(size int) []byte {
	if !r.pool.Fits(size) {
		if r.starved = true; r.outer != nil {
			r.outer.starved = true
		}
		return nil
	}
	buffer := r.pool.Take(size)
	r.Hold(buffer)
	return buffer.Bytes
}

// BufferBytesMax is the most that a read should ask of Buffer, unless one batch needs more.
func (r *Reply) BufferBytesMax() int { return int(r.pool.Limit() / 2) }

// Starved reports whether a read was refused memory.
func (r *Reply) Starved() bool { return r.starved }

// Hold has lent released with the reply.
func (r *Reply) Hold(lent Lent) { r.held = append(r.held, lent) }

// HoldsLast reports whether lent is what was last given to Hold.
func (r *Reply) HoldsLast(lent Lent) bool { return len(r.held) > 0 && r.held[len(r.held)-1] == lent }

// Release gives all the memory back.
func (r *Reply) Release() {
	for _, lent := range r.held {
		lent.Release()
	}
	r.held = nil
}
