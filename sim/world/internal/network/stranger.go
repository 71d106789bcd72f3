package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

var (
	errCrowdedOut = fmt.Errorf("%w, and was the oldest of too many", env.ErrStranger)
	errLate       = fmt.Errorf("%w in time", env.ErrStranger)
	errFull       = errors.New("too many connections are open")
)

// stranger is a connection's state until it is trusted.
type stranger struct {
	security  env.Security
	untrusted bool
	arrived   time.Duration
	// greeting is set while the core holds a frame, or is in Opened.
	greeting bool
	// hello is nil until the length of the next frame has been read.
	hello      []byte
	helloBytes int
}

func (c *conn) Security() env.Security { return c.security }

func (c *conn) Trust() {
	l := c.listener
	if !c.untrusted || c.phase != serving || !l.process.Alive() {
		return
	}
	assert.That(c.greeting, "a stranger is trusted within Opened or before its frame is released")
	if l.open >= l.limits.Connections {
		c.drain(errFull)
		return
	}
	c.vacate()
	c.untrusted = false
	l.open++
}

func (l *listener) receive(c *conn) {
	c.untrusted, c.arrived = true, c.now()
	if l.strangers = append(l.strangers, c); len(l.strangers) > l.limits.Strangers.Count {
		l.strangers[0].expel(errCrowdedOut)
	}
}

// vacate gives up the connection's place.
func (c *conn) vacate() {
	if l := c.listener; c.untrusted {
		l.strangers = slices.DeleteFunc(l.strangers, func(other *conn) bool { return other == c })
	} else {
		l.open--
	}
}

// expel ends a stranger without waiting for its replies to leave.
func (c *conn) expel(cause error) {
	c.vacate()
	c.arrived = sched.Never
	if c.phase == unannounced {
		c.phase = ended
		c.discard()
		return
	}
	c.socket.end(wasReset)
	c.drain(cause)
	c.wake()
}

func (c *conn) lateAt() time.Duration {
	if patience := c.listener.limits.Strangers.Patience; c.untrusted && patience > 0 {
		return sched.Later(c.arrived, patience)
	}
	return sched.Never
}

func (c *conn) readGreeting() {
	if c.greeting || !c.fill(c.prefix[:lengthBytes], &c.prefixBytes) {
		return
	}
	if c.hello == nil {
		size, limit := int64(binary.BigEndian.Uint32(c.prefix[:])), c.listener.limits.Strangers.FrameBytes
		if size > int64(limit) {
			c.drain(fmt.Errorf("%w, and its frame of %d bytes is above the limit of %d", env.ErrStranger, size, limit))
			return
		}
		c.hello = make([]byte, size)
	}
	if !c.fill(c.hello, &c.helloBytes) {
		return
	}
	frame, released := c.hello, false
	c.greeting, c.hello, c.helloBytes, c.prefixBytes, c.readStride = true, nil, 0, 0, stride{}
	n := c.listener.network
	n.sched.After(c.listener.process, handOver.Draw(n.random), func() {
		if c.phase != serving {
			return
		}
		c.listener.service.(env.Greeter).Greet(c, frame, func() {
			assert.That(!released, "a frame is released once")
			released, c.greeting = true, false
			c.wake()
		})
	})
}
