package network

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// heavyDecoders is the size of a listener's pool, which its connections use in turn.
const heavyDecoders = 2

type driver struct {
	network *Network
	host    string
	process *sched.Scope
}

// Attach returns the env.Network of a process on a host.
func Attach(n *Network, host string, process *sched.Scope) env.Network {
	return driver{n, host, process}
}

type listener struct {
	driver
	address string
	service env.Service
	limits  env.Limits
	started bool
	// first is the listener that this is another address of, or nil. It holds the connections of both.
	first *listener
	// backlog holds the connections that came before Start, and open counts the trusted ones.
	backlog []*conn
	open    int
	// strangers is oldest first.
	strangers []*conn

	heavy     [heavyDecoders]env.Decoder
	heavyTurn int
	// sharedBytes is the part of Limits.MemoryBytes in use, and queue the line for the rest.
	sharedBytes int
	queue       []*conn
}

// Listen takes a wildcard for the machine's name. Any other host becomes an alias of the
// machine, which every peer can dial.
func (d driver) Listen(address string, service env.Service, limits env.Limits) (env.Listener, error) {
	assert.That(limits.Connections > 0 && limits.MemoryBytes > 0 && limits.Unreleased > 0, "limits leave room for a frame")
	_, greets := service.(env.Greeter)
	assert.That(greets || limits.Strangers.Count == 0, "a service that takes strangers greets them")
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	if host == "" || host == "0.0.0.0" || host == "::" {
		host = d.host
	}
	n, l := d.network, &listener{driver: d, address: net.JoinHostPort(host, port), service: service, limits: limits}
	if !d.process.Alive() {
		return l, nil
	}
	for taken := port == "0"; taken; taken = n.listeners[l.address] != nil {
		l.address = net.JoinHostPort(host, n.freshPort())
	}
	if n.listeners[l.address] != nil {
		return nil, fmt.Errorf("cannot listen on %s: address already in use", address)
	}
	n.listeners[l.address] = l
	return l, nil
}

func (l *listener) Address() string { return l.address }

func (l *listener) Also(address string, profile env.Profile) (env.Listener, error) {
	limits := l.limits
	limits.Profile = profile
	other, err := l.Listen(address, l.service, limits)
	if err == nil {
		other.(*listener).first = cmp.Or(l.first, l)
	}
	return other, err
}

func (l *listener) bound() bool { return l.network.listeners[l.address] == l }

func (l *listener) Start() {
	if l.bound() {
		l.started = true
		l.drainBacklog(cmp.Or(l.first, l).accept)
	}
}

func (l *listener) Close() {
	if l.bound() {
		delete(l.network.listeners, l.address)
		l.drainBacklog(func(c *conn) {
			c.socket.end(wasReset)
			c.discard()
		})
	}
}

func (l *listener) drainBacklog(handle func(*conn)) {
	for _, c := range l.backlog {
		handle(c)
	}
	l.backlog = nil
}

func (l *listener) enqueue(s *socket) {
	c := &conn{listener: cmp.Or(l.first, l), socket: s}
	c.security = l.network.security[s.other.host]
	c.security.Profile = l.limits.Profile
	s.notify = c.pump
	l.network.conns = append(l.network.conns, c)
	if l.started {
		c.listener.accept(c)
	} else {
		l.backlog = append(l.backlog, c)
	}
}

func (l *listener) accept(c *conn) {
	switch {
	case l.limits.Strangers.Count > 0:
		l.receive(c)
	case l.open >= l.limits.Connections:
		c.discard()
		return
	default:
		l.open++
	}
	l.post(func() {
		if c.phase == ended {
			return
		}
		c.begin()
		c.greeting = true
		l.service.Opened(c)
		c.greeting = false
	})
}

func (c *conn) begin() {
	c.phase, c.lastActive = serving, c.now()
	c.wake()
}

// post runs a call on the process's loop, soon.
func (l *listener) post(call func()) { l.network.sched.After(l.process, 0, call) }

// discard lets go of the socket.
func (c *conn) discard() {
	n := c.listener.network
	n.conns = slices.DeleteFunc(n.conns, func(other *conn) bool { return other == c })
	c.socket.close()
}
