package network

import (
	"container/list"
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
		return c.takeTrustedPlace()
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

func (c *conn) takeTrustedPlace() bool {
	e := c.endpoint
	if e.open.Add(1) > int64(e.limits.Connections) {
		e.open.Add(-1)
		e.network.full(c.peer, e.limits.Connections)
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
	if !c.takeTrustedPlace() {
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
