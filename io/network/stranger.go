package network

import (
	"container/list"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

var (
	errCrowdedOut = fmt.Errorf("%w, and was the oldest of too many", env.ErrStranger)
	errLate       = fmt.Errorf("%w in time", env.ErrStranger)
	errFull       = errors.New("too many connections are open")
)

// lobby holds a listener's strangers.
type lobby struct {
	count    int
	patience time.Duration

	mu      sync.Mutex
	waiting list.List // of *conn, oldest first
	// alive also counts those that were expelled and have not ended yet. When it is full the
	// listener accepts no more, so a flood cannot outrun a busy loop.
	alive chan struct{}
}

// init also makes room for a listener that trusts everybody, whose peers are strangers during a
// TLS handshake.
func (l *lobby) init(limits env.Limits) {
	const handshakesMin, handshakesShare = 32, 8
	if l.count, l.patience = limits.Strangers.Count, limits.Strangers.Patience; l.count == 0 {
		l.count, l.patience = max(handshakesMin, limits.MemoryBytes/handshakesShare/env.StrangerBytes), forever // A handshake has its own deadline.
	}
	l.alive = make(chan struct{}, 2*l.count)
}

// stranger is a connection's state until it is trusted.
type stranger struct {
	untrusted atomic.Bool
	// greeting is set while the core holds a frame, or has not finished Opened.
	greeting atomic.Bool
	// The lobby's lock guards these. place is nil once the connection has left or been expelled.
	place *list.Element
	timer *time.Timer
}

// takePlace finds room for a connection that has just been accepted.
func (c *conn) takePlace() bool {
	e := c.endpoint
	lobby := &e.lobby
	if !e.greets() && e.network.profiles[c.security.Profile] == nil {
		return e.takeTrustedPlace()
	}
	select {
	case lobby.alive <- struct{}{}:
	case <-e.network.lifetime.Done():
		return false
	}
	c.stranger.untrusted.Store(true)
	lobby.mu.Lock()
	c.stranger.place = lobby.waiting.PushBack(c)
	c.stranger.timer = time.AfterFunc(lobby.patience, func() { c.expel(errLate) })
	oldest, crowded := lobby.waiting.Front().Value.(*conn), lobby.waiting.Len() > lobby.count
	lobby.mu.Unlock()
	if crowded {
		oldest.expel(errCrowdedOut)
	}
	return true
}

func (e *endpoint) greets() bool { return e.limits.Strangers.Count > 0 }

func (e *endpoint) takeTrustedPlace() bool {
	if e.open.Add(1) > int64(e.limits.Connections) {
		e.open.Add(-1)
		return false
	}
	return true
}

func (c *conn) Trust() {
	e := c.endpoint
	if !c.stranger.untrusted.Load() || c.haltCause() != nil {
		return
	}
	e.lobby.mu.Lock()
	defer e.lobby.mu.Unlock()
	if c.stranger.place == nil {
		return
	}
	assert.That(c.stranger.greeting.Load() || !e.greets(), "a stranger is trusted within Opened or before its frame is released")
	if !e.takeTrustedPlace() {
		c.writer.seal()
		c.halt(errFull)
		return
	}
	c.leaveLobby()
	c.stranger.untrusted.Store(false)
	<-e.lobby.alive
}

// vacate gives up the place of a connection that has ended.
func (c *conn) vacate() {
	e := c.endpoint
	e.lobby.mu.Lock()
	defer e.lobby.mu.Unlock()
	if c.stranger.untrusted.Load() {
		c.leaveLobby()
		<-e.lobby.alive
	} else {
		e.open.Add(-1)
	}
}

// expel ends a stranger without waiting for its replies to leave.
func (c *conn) expel(cause error) {
	lobby := &c.endpoint.lobby
	lobby.mu.Lock()
	waited := c.leaveLobby()
	lobby.mu.Unlock()
	if waited {
		c.halt(cause)
		_ = c.socket.Close()
	}
}

// leaveLobby needs the lobby's lock, and reports whether the connection was there.
func (c *conn) leaveLobby() bool {
	s := &c.stranger
	if s.place == nil {
		return false
	}
	c.endpoint.lobby.waiting.Remove(s.place)
	s.timer.Stop()
	s.place, s.timer = nil, nil
	return true
}

func (c *conn) endGreeting() {
	assert.That(c.stranger.greeting.Swap(false), "a frame is released once")
	c.account.wake.raise()
}

// readGreetings returns nil once the connection is trusted.
func (r *reader) readGreetings() error {
	for r.endpoint.greets() {
		for r.stranger.greeting.Load() {
			if err := r.haltCause(); err != nil {
				return err
			}
			<-r.account.wake
		}
		if err := r.haltCause(); err != nil || !r.stranger.untrusted.Load() {
			return err
		}
		frame, err := r.readGreeting()
		if err != nil {
			return err
		}
		c := r.conn
		c.stranger.greeting.Store(true)
		c.loop.Post(func() {
			if c.haltCause() == nil {
				c.endpoint.service.(env.Greeter).Greet(c, frame, c.endGreeting)
			}
		})
	}
	return nil
}

// readGreeting lets the frame grow as it arrives, so that a mere claim costs nothing.
func (r *reader) readGreeting() ([]byte, error) {
	r.within, r.stride = len(r.unread) > 0, stride{}
	if err := r.fill(lengthBytes); err != nil {
		return nil, err
	}
	size, limit := int64(binary.BigEndian.Uint32(r.unread)), r.endpoint.limits.Strangers.FrameBytes
	if size > int64(limit) {
		return nil, fmt.Errorf("%w, and its frame of %d bytes is above the limit of %d%s", env.ErrStranger, size, limit, r.hint())
	}
	r.unread = r.unread[lengthBytes:]
	frame := []byte{}
	for left := int(size); left > 0; {
		if err := r.fill(1); err != nil {
			return nil, err
		}
		n := min(left, len(r.unread))
		frame, r.unread, left = append(frame, r.unread[:n]...), r.unread[n:], left-n
	}
	return frame, nil
}

// hint explains an absurd length that is really the start of a TLS handshake.
func (r *reader) hint() string {
	if r.wire == nil && r.unread[0] == 0x16 && r.unread[1] == 3 {
		return "; it seems to speak TLS, which is off on this port"
	}
	return ""
}
