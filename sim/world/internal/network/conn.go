package network

import (
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

const (
	// strideBytes is how much of a frame must move within Limits.Stall.
	strideBytes = 64 * units.KiB
	// contendedShare divides Limits.Stall while frames wait for memory.
	contendedShare = 10
)

// handOver is the time that work takes to pass between the loop and a connection's threads.
var handOver = sched.Delay{Least: 5 * time.Microsecond, Tail: 10 * time.Microsecond}

var (
	errIdle         = errors.New("the connection was idle for too long")
	errReadStalled  = errors.New("the peer sent a frame too slowly")
	errWriteStalled = errors.New("the peer took a reply too slowly")
	errCutShort     = errors.New("the peer hung up within a frame")
)

type phase int

const (
	unannounced phase = iota
	serving
	// draining reads no more, and ends when the frames read and the replies queued have gone.
	draining
	ended
)

// conn is a process's end of a connection. What the core calls only takes note and wakes the
// pump, so the core is never called back from within its own call.
type conn struct {
	listener *listener
	socket   *socket
	phase    phase
	cause    error
	// closedByCore stops deliveries, even of frames that were already read.
	closedByCore bool
	waking       bool

	reader
	writer
	account
	stranger

	lastActive time.Duration
	// muting is nil, or fires when the connection may be read again.
	muting *sched.Scope
	// watchdog is nil, or fires at watchdogAt, no later than the first limit could pass.
	watchdog   *sched.Scope
	watchdogAt time.Duration
}

// stride measures progress against Limits.Stall. It runs while leftBytes is above zero.
type stride struct {
	began     time.Duration
	leftBytes int
}

func (s *stride) advance(bytes int, now time.Duration) {
	if s.leftBytes -= bytes; s.leftBytes <= 0 {
		*s = stride{now, strideBytes}
	}
}

func (s stride) deadline(limit time.Duration) time.Duration {
	if s.leftBytes == 0 || limit <= 0 {
		return sched.Never
	}
	return sched.Later(s.began, limit)
}

func (c *conn) Peer() string { return c.socket.other.address }

func (c *conn) Send(reply env.Reply, sent func()) {
	if c.phase != serving {
		c.refused = append(c.refused, sent)
	} else {
		c.replies = append(c.replies, outgoing{reply, sent})
	}
	c.wake()
}

func (c *conn) Mute(d time.Duration) {
	if c.muting != nil {
		c.unmute()
	}
	if d > 0 && c.listener.process.Alive() {
		c.muting = c.listener.process.Child()
		c.listener.network.sched.After(c.muting, d, c.unmute)
	}
}

func (c *conn) unmute() {
	c.muting.Stop()
	c.muting = nil
	c.wake()
}

func (c *conn) Close() {
	if c.listener.process.Alive() {
		c.closedByCore = true
		c.drain(nil)
	}
}

func (c *conn) now() time.Duration { return c.listener.network.sched.Now() }

func (c *conn) wake() {
	if n := c.listener.network; !c.waking && c.listener.process.Alive() {
		c.waking = true
		n.sched.After(c.listener.process, handOver.Draw(n.random), func() {
			c.waking = false
			c.pump()
		})
	}
}

// pump moves everything that can move.
func (c *conn) pump() {
	if c.phase == unannounced {
		return
	}
	if c.listener.process.Paused() {
		c.wake() // The kernel goes on taking bytes, which the process finds when it resumes.
		return
	}
	for more := true; more; {
		more = c.phase == serving && c.readFrame()
	}
	c.writeReplies()
	if !c.listener.process.Alive() || c.phase == ended {
		return
	}
	if c.phase == draining && len(c.replies) == 0 && len(c.refused) == 0 && len(c.undelivered) == 0 {
		c.finish()
	} else {
		c.watch()
	}
}

// drain stops reading. The first cause stands.
func (c *conn) drain(cause error) {
	if c.phase == serving {
		c.phase, c.cause = draining, cause
		c.abandonFrame()
		c.wake()
	}
}

func (c *conn) finish() {
	c.phase = ended
	c.vacate()
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
	c.discard()
	if c.closedByCore {
		c.cause = nil
	}
	c.listener.network.sched.Tracef("network", "%s closes %s, cause: %v", c.socket.address, c.Peer(), c.cause)
	c.listener.service.Closed(c, c.cause)
}

// nextLimit is the first limit that will pass if nothing moves, and when.
func (c *conn) nextLimit() (at time.Duration, cause error) {
	limits := &c.listener.limits
	at, cause = c.writeStride.deadline(limits.Stall), errWriteStalled
	if late := c.lateAt(); late < at {
		at, cause = late, errLate
	}
	if c.phase != serving {
		return at, cause
	}
	patience := limits.Stall
	if len(c.listener.queue) > 0 {
		patience /= contendedShare
	}
	if stalled := c.readStride.deadline(patience); stalled < at {
		at, cause = stalled, errReadStalled
	}
	if idle := sched.Later(c.lastActive, limits.Idle); limits.Idle > 0 && idle < at {
		at, cause = idle, errIdle
	}
	return at, cause
}

// watch only ever brings the watchdog forward, so a busy connection seldom sets a timer.
func (c *conn) watch() {
	at, _ := c.nextLimit()
	if at == sched.Never || c.watchdog != nil && c.watchdogAt <= at {
		return
	}
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
	c.watchdog, c.watchdogAt = c.listener.process.Child(), at
	c.listener.network.sched.At(c.watchdog, at, func() {
		c.watchdog = nil
		if at, cause := c.nextLimit(); at <= c.now() {
			if errors.Is(cause, errWriteStalled) {
				c.socket.end(wasReset)
			}
			if errors.Is(cause, errLate) {
				c.expel(cause)
			}
			c.drain(cause)
		}
		c.pump()
	})
}
