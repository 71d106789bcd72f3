package network

import (
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// Dial shakes hands as a Peer does, and then takes over the peer's socket. The connection gets
// a listener that is never bound, to hold its service and its limits.
func (d driver) Dial(address string, service env.Service, limits env.Limits, done func(env.Conn, error)) {
	assert.That(limits.MemoryBytes > 0 && limits.Unreleased > 0, "limits leave room for a frame")
	if !d.process.Alive() {
		return
	}
	n := d.network
	c := &conn{listener: &listener{driver: d, service: service, limits: limits, open: 1}}
	c.security.Profile = limits.Profile
	// The first outcome stops the scope, which drops any other.
	dialling := d.process.Child()
	fail := func(cause error) {
		dialling.Stop()
		c.discard()
		done(nil, fmt.Errorf("cannot connect to %s: %w", address, cause))
	}
	succeed := func() {
		dialling.Stop()
		c.begin()
		done(c, nil)
	}
	c.socket = n.Dial(d.host, address, Handler{
		Connected: func() { n.sched.After(dialling, 0, succeed) },
		Closed:    func(cause error) { n.sched.After(dialling, 0, func() { fail(cause) }) },
	}).socket
	c.socket.notify = c.pump
	n.conns = append(n.conns, c)
	if limits.Stall > 0 {
		n.sched.After(dialling, limits.Stall, func() { fail(ErrTimedOut) })
	}
}
