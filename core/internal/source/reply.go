package source

import "github.com/sluice/sluice/core/internal/memory"

// Reply is the room in one answer to a fetch, which the reads of its partitions share, and the
// memory that those reads have lent to it.
type Reply struct {
	Reader  Reader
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

// Claim uses up room.
func (r *Reply) Claim(size int) {
	r.room -= size
	r.filled = r.filled || size > 0
}

// Buffer returns memory that lasts until Release, or nil if there is none to be had now.
func (r *Reply) Buffer(size int) []byte {
	if !r.pool.Fits(size) {
		r.starved = true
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
