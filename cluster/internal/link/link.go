// Package link carries messages between the nodes of a cluster, and from a node to itself.
//
// Those on one path arrive in order, or the path ends. Any may be lost, so each sender repeats
// what matters.
package link

import (
	"bytes"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// A path that has carried messages for silenceMax with no answer is half open, and is ended.
	// A receiver that has nothing to say gives a sign of life once each signPeriod.
	silenceMax = 4 * time.Second
	signPeriod = time.Second
	dialPause  = 100 * time.Millisecond
	// queuedMax messages wait for a connection, and unsentBytesMax for a peer that does not read.
	queuedMax      = 32
	unsentBytesMax = 64 * units.MiB
)

var limits = env.Limits{Connections: 4096, MemoryBytes: 2 * frameBytesMax, AllowanceBytes: 16 * units.KiB, Unreleased: 16,
	Idle: time.Minute, Stall: silenceMax, Profile: env.NodeProfile, Strangers: env.Strangers{Count: 64, Patience: silenceMax}}

var markSilent = cover.New("link: a silent connection is given up")

// Config describes a node's end.
type Config struct {
	Node meta.NodeID
	// Listen is empty for a node that is alone.
	Listen string
	// Cluster gives the node's, or zero. Address gives where another node is, or nothing.
	Cluster func() meta.ClusterID
	Address func(meta.NodeID) string
	Handle  func(*Message)
}

// Link is one node's end of all its paths.
type Link struct {
	env      env.Env
	config   Config
	listener env.Listener
	self     *Path
	dialled  map[meta.NodeID]*Path
	byConn   map[env.Conn]*Path
	open     []*Path
	warned   env.Instant
	closed   bool
}

// Path is one connection, in both directions.
type Path struct {
	link    *Link
	conn    env.Conn
	address string
	queue   []*Message
	unsent  int
	// waiting is when a message left that nothing has come after. It is zero if there is none.
	waiting, sent, ended env.Instant
	closed               bool
}

// New binds the node's port.
func New(e env.Env, config Config) (l *Link, err error) {
	l = &Link{env: e, config: config, dialled: map[meta.NodeID]*Path{}, byConn: map[env.Conn]*Path{}}
	l.self = &Path{link: l}
	if config.Listen != "" {
		l.listener, err = e.Network.Listen(config.Listen, service{l}, limits)
	}
	return l, err
}

// Address is the host and port that were bound, or empty.
func (l *Link) Address() string {
	if l.listener == nil {
		return ""
	}
	return l.listener.Address()
}

// Start begins to accept other nodes.
func (l *Link) Start() {
	if l.listener != nil {
		l.listener.Start()
	}
}

// Close ends every path, once what has been sent has left.
func (l *Link) Close() {
	if l.closed = true; l.listener != nil {
		l.listener.Close()
	}
	for _, p := range slices.Clone(l.open) {
		p.close()
	}
}

// To gives the path to a node, or nil if there is none just now.
func (l *Link) To(node meta.NodeID) *Path {
	if node == l.config.Node {
		return l.self
	}
	p, address, now := l.dialled[node], l.config.Address(node), l.env.Clock.Now()
	switch {
	case p == nil:
	case !p.closed && (p.address != address || p.waiting != 0 && now.Sub(p.waiting) > silenceMax):
		markSilent.Hit()
		p.close()
	case !p.closed:
		return p
	case now.Sub(p.ended) < dialPause:
		return nil
	}
	if address == "" || l.closed {
		return nil
	}
	p = &Path{link: l, address: address}
	l.dialled[node] = p
	l.env.Network.Dial(address, service{l}, limits, func(conn env.Conn, err error) {
		switch {
		case err != nil:
			p.close()
		case p.closed || l.closed:
			conn.Close()
		default:
			l.attach(p, conn)
		}
	})
	return p
}

func (l *Link) attach(p *Path, conn env.Conn) {
	p.conn, l.byConn[conn], l.open = conn, p, append(l.open, p)
	for _, m := range p.queue {
		p.Send(m)
	}
	p.queue = nil
}

// Closed reports whether nothing more can be sent. The path may be nil.
func (p *Path) Closed() bool { return p == nil || p.closed }

// Crowded reports whether what can wait should, so that the path has room for raft and heartbeats.
// The path may be nil.
func (p *Path) Crowded() bool {
	return p.Closed() || len(p.queue) >= queuedMax/4 || p.unsent > unsentBytesMax/8
}

// IsSelf reports whether the path stays within the node.
func (p *Path) IsSelf() bool { return p == p.link.self }

// Send takes the message over. The path may be nil.
func (p *Path) Send(m *Message) {
	if p.Closed() || p.link.closed {
		return
	}
	l := p.link
	m.From, m.Cluster = l.config.Node, l.config.Cluster()
	if p.IsSelf() {
		m.Path = p
		l.env.Clock.After(0, func() { l.handle(m) })
		return
	}
	if p.sent = l.env.Clock.Now(); p.waiting == 0 && p.address != "" {
		p.waiting = p.sent
	}
	switch size := m.size(); {
	case p.conn == nil && len(p.queue) < queuedMax:
		p.queue = append(p.queue, m)
	case p.conn == nil || p.unsent > unsentBytesMax:
		p.close()
	default:
		p.unsent += size
		p.conn.Send(m, func() { p.unsent -= size })
	}
}

func (p *Path) close() {
	if p.closed {
		return
	}
	l := p.link
	p.closed, p.queue, p.ended = true, nil, l.env.Clock.Now()
	if p.conn != nil {
		p.conn.Close()
		delete(l.byConn, p.conn)
		l.open = slices.DeleteFunc(l.open, func(other *Path) bool { return other == p })
	}
}

func (l *Link) handle(m *Message) {
	if !l.closed {
		l.config.Handle(m)
	}
}

// service is the link as the network sees it.
type service struct{ *Link }

func (service) Admit(size int, head [env.HeadBytes]byte) (env.Admission, error) {
	return env.Admission{CostBytes: size}, admit(size, head)
}

func (s service) NewDecoder() env.Decoder { return s }

// Decode copies the frame, because the log keeps its blobs for long.
func (s service) Decode(frame []byte) (env.Message, error) {
	m, err := decode(bytes.Clone(frame))
	return arrival{s.Link, m}, err
}

// Greet is never reached. A peer is a stranger only until the driver has found it to be a node.
func (service) Greet(conn env.Conn, _ []byte, release func()) {
	conn.Close()
	release()
}

func (s service) Opened(conn env.Conn) {
	if s.closed {
		conn.Close()
	} else {
		conn.Trust()
		s.attach(&Path{link: s.Link}, conn)
	}
}

func (s service) Closed(conn env.Conn, cause error) {
	if now := s.env.Clock.Now(); isRefusal(cause) && (s.warned == 0 || now.Sub(s.warned) > time.Minute) {
		s.warned = now
		s.env.Log.Warn("closed a connection to the cluster's port", "peer", conn.Peer(), "cause", cause)
	}
	if p := s.byConn[conn]; p != nil {
		p.close()
	}
}

type arrival struct {
	link    *Link
	message *Message
}

func (a arrival) Deliver(conn env.Conn, release func()) {
	release()
	l, m := a.link, a.message
	if m.Path = l.byConn[conn]; m.Path == nil {
		return
	}
	m.Path.waiting = 0
	l.handle(m)
	if m.Path.address == "" && l.env.Clock.Now().Sub(m.Path.sent) >= signPeriod {
		m.Path.Send(new(Message))
	}
}
