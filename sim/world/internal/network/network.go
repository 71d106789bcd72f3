// Package network is the simulated twin of env.Network: byte streams that fail as TCP does,
// the framing driver on top of them, and the peers at their other ends.
//
// The methods of Network and Peer are for tests and scenarios. What only a machine may do is
// a function.
package network

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world/internal/sched"
	"github.com/sluice/sluice/sim/world/internal/upstream"
)

// Errors with which a peer's connection ends.
var (
	ErrRefused  = errors.New("connection refused")
	ErrReset    = errors.New("connection reset")
	ErrTimedOut = errors.New("connection timed out")
)

// Link is the quality of the way from one host to another. The zero value is perfect.
type Link struct {
	// Delay is the time in flight of each segment. Segments never overtake each other.
	Delay sched.Delay
	// BytesPerSecond is shared by all connections that go this way. Zero sets no limit.
	BytesPerSecond int64
	// WindowBytes is how much of a stream may be sent and not yet read: 256 KiB by default.
	WindowBytes int
	// ShortReads is the chance that a segment ends early, at a random byte.
	ShortReads float64
	// Resets is the chance that a segment is lost and both ends are told of a reset.
	Resets float64
}

// Stats counts traffic, the faults that really fired, and memory.
type Stats struct {
	Connections int64
	BytesSent   int64
	ShortReads  int64
	Resets      int64
	// HalfOpen counts the connections of which one end vanished without a word.
	HalfOpen int64
	// Blocked counts the segments that met a partition.
	Blocked int64
	// FrameBytes is the admitted cost of the frames that live processes are reading or have
	// not released, and FrameBytesMax the most that it has been.
	FrameBytes, FrameBytesMax int64
}

// Network joins hosts, which are just names. That of a machine is a host.
type Network struct {
	sched  *sched.Scheduler
	random *rand.Rand
	stats  Stats
	link   Link
	paths  map[[2]string]*path
	down   map[string]bool
	// security is that of the connections that each host dials.
	security map[string]env.Security

	listeners map[string]*listener
	// conns holds the processes' ends that have not ended, oldest first.
	conns []*conn
	// stuck holds the sockets that have something to send again once the way is clear.
	stuck  []*socket
	ports  int
	frames framePool
	// frameBytes is each host's part of Stats.FrameBytes.
	frameBytes map[string]int64
	upstreams  upstream.Clusters
}

// path is one direction between two hosts.
type path struct {
	// link is nil for the network's default.
	link      *Link
	cut       bool
	busyUntil time.Duration
}

// New returns a network like that of one data centre: 10 Gbit/s and about 100 µs each way.
func New(s *sched.Scheduler) *Network {
	return &Network{
		sched: s, random: s.Rand("network"),
		link: Link{
			Delay:          sched.Delay{Least: 70 * time.Microsecond, Tail: 30 * time.Microsecond},
			BytesPerSecond: 1250e6,
		},
		paths: map[[2]string]*path{}, down: map[string]bool{}, listeners: map[string]*listener{},
		frameBytes: map[string]int64{}, security: map[string]env.Security{},
	}
}

// Stats counts what has happened so far.
func (n *Network) Stats() Stats { return n.stats }

// SetDefaultLink changes every direction that has no link of its own.
func (n *Network) SetDefaultLink(link Link) { n.link = link }

// SetLink changes the direction from one host to another.
func (n *Network) SetLink(from, to string, link Link) { n.path(from, to).link = &link }

// SetSecurity says what a listener learns of the connections that a host makes from now on.
func (n *Network) SetSecurity(host string, security env.Security) { n.security[host] = security }

// Partition holds back all that one host sends to another. The other direction works until
// its window is full, since no acknowledgement gets through.
func (n *Network) Partition(from, to string) {
	n.sched.Tracef("network", "PARTITION from %s to %s", from, to)
	n.path(from, to).cut = true
}

// Heal ends one partition. What it held back then arrives.
func (n *Network) Heal(from, to string) {
	n.sched.Tracef("network", "healed from %s to %s", from, to)
	n.path(from, to).cut = false
	n.retransmit()
}

// Calm ends every partition, and sets every link's chance of a reset to zero.
func (n *Network) Calm() {
	n.sched.Tracef("network", "calm")
	n.link.Resets = 0
	for _, p := range n.paths {
		if p.cut = false; p.link != nil {
			p.link.Resets = 0
		}
	}
	n.retransmit()
}

// ResetConnections breaks every connection to or from a host, and tells both ends.
func (n *Network) ResetConnections(host string) {
	for _, c := range n.conns {
		s := c.socket
		// A connection between two processes is here twice, and a dial before it is one.
		if s.other == nil || s.wanted == wasReset && s.other.wanted == wasReset {
			continue
		}
		if s.host == host || s.other.host == host {
			s.sever()
		}
	}
}

func (n *Network) path(from, to string) *path {
	key := [2]string{from, to}
	if n.paths[key] == nil {
		n.paths[key] = new(path)
	}
	return n.paths[key]
}

func (n *Network) linkOf(p *path) *Link { return cmp.Or(p.link, &n.link) }

func (n *Network) delay(p *path) time.Duration { return n.linkOf(p).Delay.Draw(n.random) }

func (n *Network) window(p *path) int64 { return int64(cmp.Or(n.linkOf(p).WindowBytes, 256*units.KiB)) }

func (n *Network) retransmit() {
	for _, s := range n.stuck {
		s.stuck = false
		n.sched.After(nil, n.delay(s.path), func() {
			s.acknowledge()
			s.arrive()
		})
	}
	n.stuck = nil
}

// Upstreams gives the other Kafka clusters that every host can reach, whatever its links.
func Upstreams(n *Network) *upstream.Clusters { return &n.upstreams }

// Boot lets a host answer again. It resets the connections that it has forgotten.
func Boot(n *Network, host string) {
	if n.down[host] {
		delete(n.down, host)
		n.retransmit()
	}
}

// EndProcess frees the addresses and connections of a host's process. If the host goes down
// with it, its peers are not told.
func EndProcess(n *Network, host string, hostDown bool) {
	if hostDown {
		n.down[host] = true
	}
	for address, l := range n.listeners {
		if l.host == host {
			delete(n.listeners, address)
		}
	}
	n.stats.FrameBytes -= n.frameBytes[host]
	delete(n.frameBytes, host)
	n.conns = slices.DeleteFunc(n.conns, func(c *conn) bool {
		if c.socket.host != host {
			return false
		}
		if hostDown && c.socket.other != nil {
			c.socket.vanish()
		} else {
			c.socket.close()
		}
		return true
	})
}
