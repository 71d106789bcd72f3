package network

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/io/loop"
)

const (
	// strideBytes is how much must move within Limits.Stall.
	strideBytes = 64 << 10
	// forever stands for no limit, and can still be added to a time.
	forever = 100 * 365 * 24 * time.Hour

	lingerMax      = time.Second
	lingerBytesMax = 16 << 20
)

var (
	errIdle         = errors.New("the connection was idle for too long")
	errReadStalled  = errors.New("the peer sent a frame too slowly")
	errWriteStalled = errors.New("the peer took a reply too slowly")
	errCutShort     = errors.New("the peer hung up within a frame")
	errClosedByCore = errors.New("closed by the core")
)

type conn struct {
	endpoint *endpoint
	loop     *loop.Loop
	socket   *net.TCPConn
	raw      syscall.RawConn
	peer     string
	account  account
	writer   writer
	stranger stranger
	// stream is the socket, or TLS on it. Then wire is what lies between the two.
	stream   io.Reader
	wire     *wire
	security env.Security

	halting    sync.Once
	halted     atomic.Pointer[error] // why the reader must stop
	lastActive atomic.Int64          // the env.Instant at which bytes last moved
	mutedUntil atomic.Int64          // an env.Instant, or zero

	closedByCore bool // belongs to the loop
}

func newConn(e *endpoint, socket *net.TCPConn, profile env.Profile) *conn {
	raw, err := socket.SyscallConn()
	assert.NoError(err, "a connected socket has a descriptor")
	c := &conn{endpoint: e, loop: e.network.loop, socket: socket, stream: socket, raw: raw, peer: socket.RemoteAddr().String()}
	c.security.Profile, c.account.wake = profile, make(signal, 1)
	c.writer.init(c)
	c.touch()
	return c
}

func (c *conn) Peer() string { return c.peer }

func (c *conn) Security() env.Security { return c.security }

func (c *conn) Mute(d time.Duration) {
	c.mutedUntil.Store(int64(c.loop.Now().Add(d)))
	c.account.wake.raise()
}

func (c *conn) Send(reply env.Reply, sent func()) { c.writer.enqueue(reply, sent) }

func (c *conn) Close() {
	if !c.closedByCore {
		c.closedByCore = true
		c.writer.seal()
		c.halt(errClosedByCore)
	}
}

// serve is the connection's life, on the reader's goroutine.
func (c *conn) serve(announce func(env.Conn)) {
	e := c.endpoint
	forget := context.AfterFunc(e.network.lifetime, func() {
		c.halt(errShutDown)
		_ = c.socket.Close()
		c.writer.seal()
	})
	defer forget()

	written := make(chan struct{})
	go func() {
		defer close(written)
		c.writer.run()
	}()
	c.stranger.greeting.Store(true)
	c.loop.Post(func() {
		announce(c)
		c.endGreeting()
	})
	cause := newReader(c).run()
	c.loop.Post(c.writer.seal) // behind the last messages, so that an immediate reply still leaves
	<-written

	c.vacate()
	c.loop.Post(func() {
		if c.closedByCore {
			e.service.Closed(c, nil)
		} else {
			e.service.Closed(c, cause)
		}
	})
	if cause != nil && c.writer.wrote && c.writer.failure == nil {
		c.linger()
	}
	_ = c.socket.Close()
}

// linger lets the last replies arrive. Closing a socket that has unread input resets the
// connection, which discards what the kernel has not sent yet.
func (c *conn) linger() {
	e := c.endpoint
	defer e.lingering.Add(-1)
	if e.lingering.Add(1) > int64(e.limits.Connections) {
		return
	}
	c.halt(errClosedByCore) // so that no later halt moves the deadline
	if c.socket.CloseWrite() == nil && c.socket.SetReadDeadline(time.Now().Add(lingerMax)) == nil {
		_, _ = io.CopyN(io.Discard, c.socket, lingerBytesMax)
	}
}

// halt stops the reader wherever it waits. The first cause stands.
func (c *conn) halt(cause error) {
	c.halting.Do(func() {
		c.halted.Store(&cause)
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
		c.account.wake.raise()
	})
}

func (c *conn) haltCause() error {
	if cause := c.halted.Load(); cause != nil {
		return *cause
	}
	return nil
}

// touch notes that bytes have moved, and returns the time.
func (c *conn) touch() env.Instant {
	now := c.loop.Now()
	c.lastActive.Store(int64(now))
	return now
}

func (c *conn) idleAt() env.Instant {
	return env.Instant(c.lastActive.Load()).Add(c.endpoint.limits.Idle)
}

// backlog asks the kernel what the reader has yet to see.
func (c *conn) backlog() (unreadBytes int, hungUp bool) {
	// A socket that is closed has no backlog, and the reader learns of that through halt.
	_ = c.raw.Control(func(descriptor uintptr) {
		// In this order, no byte can arrive after the count if the peer has hung up.
		poll := []unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN | hangUpEvents}}
		_, err := unix.Poll(poll, 0)
		hungUp = err == nil && poll[0].Revents&hangUpEvents != 0
		unreadBytes = countUnread(int(descriptor))
	})
	return unreadBytes, hungUp
}

// stride measures progress against Limits.Stall.
type stride struct {
	began     env.Instant
	leftBytes int
}

func newStride(now env.Instant) stride { return stride{began: now, leftBytes: strideBytes} }

func (s *stride) advance(bytes int, now env.Instant) {
	if s.leftBytes -= bytes; s.leftBytes <= 0 {
		*s = newStride(now)
	}
}

// checkInterval is how often a waiting connection looks whether limit has passed.
func checkInterval(limit time.Duration) time.Duration {
	return min(max(limit/4, time.Millisecond), time.Second)
}

// signal wakes one goroutine, and remembers one call that came early.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
