package memory

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// Pool lends buffers that are aligned for disk I/O. Idle buffers count against its limit too.
type Pool struct {
	limit, lent, idleBytes int64
	// idle has the most recently returned buffer last.
	idle []*Buffer
}

// idleBuffersMax keeps the search for a buffer of the right size short.
const idleBuffersMax = 256

// Buffer is memory with a count of its users. Its contents are arbitrary when it is taken.
type Buffer struct {
	Bytes []byte
	pool  *Pool
	users int
}

// NewPool returns a pool that lends up to limit bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit} }

// Limit is how much the pool may lend.
func (p *Pool) Limit() int64 { return p.limit }

// Held is the memory of all the pool's buffers, lent or idle.
func (p *Pool) Held() int64 { return p.lent + p.idleBytes }

// Fits reports whether a buffer of size is within the limit. Any size fits while nothing is
// lent, so that a batch larger than the whole pool can still pass through it.
func (p *Pool) Fits(size int) bool { return p.lent == 0 || p.lent+int64(classOf(size)) <= p.limit }

// Take lends a buffer of at least size bytes, whether or not it Fits.
func (p *Pool) Take(size int) *Buffer {
	size = classOf(size)
	p.lent += int64(size)
	for at, buffer := range slices.Backward(p.idle) {
		if len(buffer.Bytes) == size {
			p.idle = slices.Delete(p.idle, at, at+1)
			p.idleBytes -= int64(size)
			buffer.users = 1
			return buffer
		}
	}
	p.shed()
	return &Buffer{Bytes: env.NewBuffer(size), pool: p, users: 1}
}

// shed leaves the longest idle buffers to the garbage collector until the pool is in bounds.
func (p *Pool) shed() {
	count := 0
	for ; count < len(p.idle) && (p.Held() > p.limit || len(p.idle)-count > idleBuffersMax); count++ {
		p.idleBytes -= int64(len(p.idle[count].Bytes))
	}
	p.idle = slices.Delete(p.idle, 0, count)
}

// classOf rounds up to one of four sizes per power of two, so that buffers can be used again.
func classOf(size int) int {
	step := max(env.BlockBytes, 1<<bits.Len(uint(size))>>3)
	return max(step, (size+step-1)&^(step-1))
}

// Retain adds a user.
func (b *Buffer) Retain() {
	assert.That(b.users > 0, "only a lent buffer gains users")
	b.users++
}

// Release removes a user. The last one returns the buffer to its pool.
func (b *Buffer) Release() {
	assert.That(b.users > 0, "a buffer is released once for each user")
	if b.users--; b.users > 0 {
		return
	}
	p, size := b.pool, int64(len(b.Bytes))
	p.lent -= size
	p.idleBytes += size
	p.idle = append(p.idle, b)
	p.shed()
}
