package device

import "github.com/sluice/sluice/sim/world/internal/sched"

// protectedCache is a controller's battery-backed memory. It answers a write at once while
// it has room, and merges neighbouring writes while the members are busy.
type protectedCache struct {
	heldBytes int64
	dirty     []span
	waiting   []waitingWrite
	draining  bool
}

type waitingWrite struct {
	span
	done func()
}

func (a *Array) absorb(whole span, done func()) {
	a.cache.waiting = append(a.cache.waiting, waitingWrite{whole, done})
	a.admit()
}

func (a *Array) admit() {
	c := &a.cache
	for len(c.waiting) > 0 {
		next := c.waiting[0]
		if c.heldBytes > 0 && c.heldBytes+next.bytes > a.config.ProtectedBytes {
			break
		}
		c.waiting = c.waiting[1:]
		c.hold(next.span)
		copying := sched.Transfer(next.bytes, a.profile.CopyBytesPerSecond)
		a.sched.After(a.requests, a.Jitter(a.profile.Call)+copying, next.done)
	}
	if !c.draining && len(c.dirty) > 0 {
		a.drain()
	}
}

func (c *protectedCache) hold(added span) {
	c.heldBytes += added.bytes
	for i := range c.dirty {
		if c.dirty[i].end() == added.offset {
			c.dirty[i].bytes += added.bytes
			return
		}
	}
	c.dirty = append(c.dirty, added)
}

func (a *Array) drain() {
	c := &a.cache
	oldest := c.dirty[0]
	c.dirty, c.draining = c.dirty[1:], true
	a.writeThrough(oldest, func() {
		c.heldBytes -= oldest.bytes
		c.draining = false
		a.admit()
	})
}
