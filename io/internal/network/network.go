// Package network is the production driver of env.Network, on TCP.
//
// Each connection has two goroutines. The reader cuts the stream into frames, reserves memory
// for each, decodes it and posts the messages to the loop. The writer encodes whatever replies
// have queued and sends them with one system call. Neither allocates for a frame once the pool
// of buffers is warm.
package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/io/loop"
)

// Accept fails while the process is out of descriptors or memory, and would fail again at once.
const (
	acceptPauseFirst = 5 * time.Millisecond
	acceptPauseMax   = time.Second
)

var errShutDown = errors.New("the network was shut down")

// Network is the listeners and connections of one loop.
type Network struct {
	loop     *loop.Loop
	lifetime context.Context
	shutDown context.CancelFunc
	profiles map[env.Profile]*tls.Config
	failed   func(HandshakeError)
	full     func(peer string, connectionsMax int)

	mu         sync.Mutex // orders the start of a goroutine against Close
	goroutines sync.WaitGroup
	listeners  map[*listener]struct{}
}

var _ env.Network = (*Network)(nil)

// New returns a network that reports to l.
func New(l *loop.Loop) *Network {
	n := &Network{loop: l, listeners: map[*listener]struct{}{}, profiles: map[env.Profile]*tls.Config{},
		failed: func(HandshakeError) {}, full: func(string, int) {}}
	n.lifetime, n.shutDown = context.WithCancel(context.Background())
	return n
}

// OnFull has report called, from any goroutine, for each peer that is turned away because its
// listener has all the connections that it may. Call it before the first listener.
func (n *Network) OnFull(report func(peer string, connectionsMax int)) { n.full = report }

// Close ends every listener and connection at once, without waiting for queued replies, and
// returns when their last events have been posted. It works whether or not the loop is still
// open, but must not be called from it.
func (n *Network) Close() {
	n.mu.Lock()
	n.shutDown()
	for l := range n.listeners {
		_ = l.socket.Close()
	}
	clear(n.listeners)
	n.mu.Unlock()
	n.goroutines.Wait()
}

// Listen implements env.Network. An Idle or Stall of zero sets no limit.
func (n *Network) Listen(address string, service env.Service, limits env.Limits) (env.Listener, error) {
	assert.That(limits.Connections > 0 && limits.MemoryBytes > 0 && limits.Unreleased > 0, "limits leave room for a frame")
	_, greets := service.(env.Greeter)
	assert.That(greets || limits.Strangers.Count == 0, "a service that takes strangers greets them")
	return n.newEndpoint(service, limits).listen(address, limits.Profile)
}

func (e *endpoint) listen(address string, profile env.Profile) (env.Listener, error) {
	n := e.network
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, explain(err))
	}
	l := &listener{endpoint: e, profile: profile, socket: socket.(*net.TCPListener)}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lifetime.Err() != nil {
		return nil, errors.Join(fmt.Errorf("cannot listen on %s: %w", address, errShutDown), socket.Close())
	}
	n.listeners[l] = struct{}{}
	return l, nil
}

// bare drops the layers that repeat the address.
func bare(err error) error {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return err
}

// explain says what to do about an address that cannot be bound.
func explain(err error) error {
	switch err = bare(err); {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; stop the program that has the port, or choose another", err)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w; choose an address of this machine", err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; choose a port above 1023", err)
	}
	return err
}

// endpoint is what the connections of a listener, and of its other addresses, share. A dialled connection has its own.
type endpoint struct {
	network *Network
	service env.Service
	limits  env.Limits
	budget  *budget
	heavy   heavyDecoders
	lobby   lobby

	open, lingering atomic.Int64
}

func (n *Network) newEndpoint(service env.Service, limits env.Limits) *endpoint {
	for _, limit := range []*time.Duration{&limits.Idle, &limits.Stall, &limits.Strangers.Patience} {
		if *limit <= 0 || *limit > forever {
			*limit = forever
		}
	}
	e := &endpoint{network: n, service: service, limits: limits, budget: &budget{limits: limits}, heavy: newHeavyDecoders()}
	e.lobby.init(limits)
	return e
}

type listener struct {
	*endpoint
	socket  *net.TCPListener
	profile env.Profile
	started bool
}

func (l *listener) Address() string { return l.socket.Addr().String() }

func (l *listener) Also(address string, profile env.Profile) (env.Listener, error) {
	return l.listen(address, profile)
}

func (l *listener) Start() {
	n := l.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, bound := n.listeners[l]; bound && !l.started {
		l.started = true
		n.goroutines.Go(l.accept)
	}
}

func (l *listener) Close() {
	n := l.network
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.listeners, l)
	_ = l.socket.Close() // it fails only when repeated
}

func (l *listener) accept() {
	pause := acceptPauseFirst
	for {
		socket, err := l.socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			select {
			case <-time.After(pause):
			case <-l.network.lifetime.Done():
			}
			pause = min(2*pause, acceptPauseMax)
			continue
		}
		pause = acceptPauseFirst
		if c := newConn(l.endpoint, socket, l.profile); c.takePlace() {
			l.network.goroutines.Go(c.welcome)
		} else {
			_ = socket.Close()
		}
	}
}

// welcome serves an accepted connection. The service hears nothing of one whose handshake fails.
func (c *conn) welcome() {
	err := c.shakeHands(tls.Server)
	if err == nil && !c.endpoint.greets() {
		if c.Trust(); c.stranger.untrusted.Load() {
			err = errFull
		}
	}
	if err != nil {
		_ = c.socket.Close()
		c.vacate()
		return
	}
	c.serve(c.endpoint.service.Opened)
}
