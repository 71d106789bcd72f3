package source

import "github.com/sluice/sluice/core/internal/memory"

// Reply is the room in one answer to a fetch, which the reads of its partitions share, and the
// memory that those reads have lent to it.
type Reply struct {
	Reader Reader
	// Sparse means that the reader will skip what follows, so that nothing is to be read ahead.
	Sparse bool
	// outer is the reply for whose sake this one is read.
	outer   *Reply
	pool    *memory.Pool
	room    int
	filled  bool
	starved bool
	held    []Lent
}

// Reader tells one consumer's fetches from another's, so that each can be given a fair share.
type Reader uint64

// Lent is memory that must stay as it is until a reply has been sent.
type Lent interface{ Release() }

// NewReply returns a reply that may grow to limit bytes and draws its buffers from pool.
func NewReply(pool *memory.Pool, limit int) *Reply { return &Reply{pool: pool, room: limit} }

// Allows reports whether a partition that has used bytes of its limit may add size more. The
// first batch of a reply is always allowed, or a large one could never be read.
func (r *Reply) Allows(used, size, limit int) bool {
	return used+size <= min(limit, r.room) || used == 0 && !r.filled
}

// Room is how much a partition with that limit may add, and whether its first batch may be larger.
func (r *Reply) Room(limit int) (bytes int, first bool) { return min(limit, r.room), !r.filled }

// ReadFor marks a reply that holds the input from which outer is made. That may be nil.
func (r *Reply) ReadFor(outer *Reply, sparse bool) {
	if r.outer, r.Sparse = outer, sparse; outer != nil {
		r.Reader = outer.Reader
	}
}

// Claim uses up room.
func (r *Reply) Claim(size int) {
	r.room -= size
	r.filled = r.filled || size > 0
}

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

// Release gives all the memory back.
func (r *Reply) Release() {
	for _, lent := range r.held {
		lent.Release()
	}
	r.held = nil
}
