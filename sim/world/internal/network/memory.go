package network

import (
	"math/bits"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/units"
)

// account is what one connection holds.
type account struct {
	frames         int
	allowanceBytes int
	sharedBytes    int
	queued         bool
}

// claim finds memory for the incoming frame, or joins the queue for it. A connection joins
// only when its own limits allow the frame, so it never holds up others on its own account.
func (c *conn) claim() bool {
	l, cost := c.listener, c.incoming.admission.CostBytes
	switch {
	case c.frames >= l.limits.Unreleased:
	case c.allowanceBytes+cost <= l.limits.AllowanceBytes:
		c.grant(false)
		l.serveQueue()
	case c.queued:
	case c.sharedBytes > 0 && c.sharedBytes+cost > l.limits.MemoryBytes/4:
	case len(l.queue) == 0 && l.hasRoom(c):
		c.grant(true)
	default:
		c.joinQueue()
	}
	return c.incoming.body != nil
}

func (l *listener) hasRoom(c *conn) bool {
	return l.sharedBytes+c.incoming.admission.CostBytes <= l.limits.MemoryBytes
}

func (c *conn) joinQueue() {
	l := c.listener
	c.queued = true
	if l.queue = append(l.queue, c); len(l.queue) > 1 {
		return
	}
	// Slow readers have less time from now on.
	for _, other := range l.network.conns {
		if other.listener == l && other.phase == serving {
			other.watch()
		}
	}
}

func (c *conn) leaveQueue() {
	if c.queued {
		c.queued = false
		c.listener.queue = slices.DeleteFunc(c.listener.queue, func(other *conn) bool { return other == c })
	}
}

func (l *listener) serveQueue() {
	for len(l.queue) > 0 && l.hasRoom(l.queue[0]) {
		first := l.queue[0]
		first.grant(true)
		first.wake()
	}
}

func (c *conn) grant(shared bool) {
	c.leaveQueue()
	f := c.incoming
	f.shared, f.body = shared, c.listener.network.frames.take(f.size)
	f.filled = copy(f.body, c.prefix[lengthBytes:lengthBytes+env.HeadBytes])
	c.charge(f, +1)
}

func (c *conn) release(f *frame) {
	if !c.listener.process.Alive() {
		return
	}
	assert.That(!f.released, "a frame is released once")
	f.released = true
	c.listener.network.frames.put(f.body)
	c.charge(f, -1)
	c.listener.serveQueue()
	if c.incoming != nil && c.incoming.body == nil {
		c.wake()
	}
}

func (c *conn) charge(f *frame, sign int) {
	l, n, cost := c.listener, c.listener.network, sign*f.admission.CostBytes
	c.frames += sign
	if f.shared {
		c.sharedBytes += cost
		l.sharedBytes += cost
	} else {
		c.allowanceBytes += cost
	}
	n.frameBytes[l.host] += int64(cost)
	n.stats.FrameBytes += int64(cost)
	n.stats.FrameBytesMax = max(n.stats.FrameBytesMax, n.stats.FrameBytes)
}

const (
	// scribble fills a frame when it is released.
	scribble = 0xdb
	// Smaller frames are left to the garbage collector, and so stay scribbled for good.
	pooledBytesMin = 4 * units.KiB
	poolBytesMax   = 64 * units.MiB
)

// framePool keeps released buffers by the power of two that their size rounds up to.
type framePool struct {
	free      [32][][]byte
	heldBytes int
}

func sizeClass(size int) int { return bits.Len(uint(size - 1)) }

func (p *framePool) take(size int) []byte {
	if size < pooledBytesMin {
		return make([]byte, size)
	}
	free := &p.free[sizeClass(size)]
	if len(*free) == 0 {
		return make([]byte, size, 1<<sizeClass(size))
	}
	buffer := (*free)[len(*free)-1]
	*free, p.heldBytes = (*free)[:len(*free)-1], p.heldBytes-cap(buffer)
	return buffer[:size]
}

func (p *framePool) put(buffer []byte) {
	buffer[0] = scribble
	for done := 1; done < len(buffer); done *= 2 {
		copy(buffer[done:], buffer[:done])
	}
	if len(buffer) >= pooledBytesMin && p.heldBytes+cap(buffer) <= poolBytesMax {
		free := &p.free[sizeClass(len(buffer))]
		*free, p.heldBytes = append(*free, buffer), p.heldBytes+cap(buffer)
	}
}
