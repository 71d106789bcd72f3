package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// Dial implements env.Network. An Idle or Stall of zero sets no limit.
func (n *Network) Dial(address string, service env.Service, limits env.Limits, done func(env.Conn, error)) {
	assert.That(limits.MemoryBytes > 0 && limits.Unreleased > 0, "limits leave room for a frame")
	limits.Connections, limits.Strangers = 1, env.Strangers{}
	e := n.newEndpoint(service, limits)
	fail := func(cause error) {
		n.loop.Post(func() { done(nil, fmt.Errorf("cannot connect to %s: %w", address, cause)) })
	}
	started := n.start(func() {
		socket, err := e.connect(address)
		if err != nil {
			fail(err)
			return
		}
		c := newConn(e, socket, limits.Profile)
		if err := c.shakeHands(tls.Client); err != nil {
			fail(err)
			return
		}
		e.open.Add(1)
		c.serve(func(c env.Conn) { done(c, nil) })
	})
	if !started {
		fail(errShutDown)
	}
}

// start runs work on a goroutine that Close waits for, unless Close has been called.
func (n *Network) start(work func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lifetime.Err() != nil {
		return false
	}
	n.goroutines.Go(work)
	return true
}

func (e *endpoint) connect(address string) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: e.limits.Stall}
	socket, err := dialer.DialContext(e.network.lifetime, "tcp", address)
	switch {
	case err == nil:
		return socket.(*net.TCPConn), nil
	case e.network.lifetime.Err() != nil:
		return nil, errShutDown
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("no answer within %v", e.limits.Stall)
	}
	return nil, bare(err)
}
