package network

import (
	"io"
	"net"
	"strconv"
	"time"

	"github.com/sluice/sluice/sim/world/internal/sched"
)

// A dial that gets no answer is repeated, as a kernel repeats its SYN.
const (
	dialInterval = time.Second
	dialsMax     = 127
)

// Handler hears what happens to a peer, always in an event of its own. Any field may be nil.
type Handler struct {
	// Connected is called when the server's host has taken the connection.
	Connected func()
	// Data gets the next bytes of the stream, which are valid only during the call.
	Data func(data []byte)
	// Closed is the last call. The cause is io.EOF if the server hung up, or else ErrRefused,
	// ErrReset or ErrTimedOut. A peer that ends the connection itself is not called again.
	Closed func(cause error)
}

// Peer is the dialling end of a connection. It belongs to no process, so it outlives crashes.
type Peer struct {
	socket  *socket
	handler Handler
	paused  bool
}

// Dial connects from a host to the address of a listener.
func (n *Network) Dial(host, address string, handler Handler) *Peer {
	p := &Peer{handler: handler}
	p.socket = n.newSocket(host, net.JoinHostPort(host, n.freshPort()), n.hostOf(address))
	p.socket.notify = p.receive
	p.dial(address, dialsMax)
	return p
}

func (n *Network) freshPort() string {
	const first, count = 32768, 28000
	n.ports++
	return strconv.Itoa(first + n.ports%count)
}

func (n *Network) hostOf(address string) string {
	if l := n.listeners[address]; l != nil {
		return l.host
	}
	host, _, _ := net.SplitHostPort(address) // A malformed address has no listener, so it is refused.
	return host
}

func (p *Peer) dial(address string, dialsLeft int) {
	s, n := p.socket, p.socket.network
	n.sched.After(nil, n.delay(s.path), func() {
		server := n.hostOf(address)
		s.path = n.path(s.host, server)
		back, l := n.path(server, s.host), n.listeners[address]
		silence := s.path.cut || back.cut || n.down[server]
		switch {
		case s.closed && s.written == 0:
		case silence && dialsLeft > 1:
			n.sched.After(nil, dialInterval, func() { p.dial(address, dialsLeft-1) })
		case silence:
			p.fail(ErrTimedOut)
		case l == nil:
			n.sched.After(nil, n.delay(back), func() { p.fail(ErrRefused) })
		default:
			p.connect(l, n.delay(back))
		}
	})
}

func (p *Peer) connect(l *listener, answer time.Duration) {
	s, n := p.socket, p.socket.network
	n.stats.Connections++
	n.sched.Tracef("network", "%s connects to %s", s.address, l.address)
	server := n.newSocket(l.host, l.address, s.host)
	s.other, server.other = server, s
	// Nothing travels either way before the handshake is over.
	s.lastArrival = sched.Later(n.sched.Now(), 2*answer)
	server.lastArrival = sched.Later(n.sched.Now(), answer)
	n.sched.After(nil, answer, func() {
		if !s.closed && p.handler.Connected != nil {
			p.handler.Connected()
		}
	})
	l.enqueue(server)
	s.launch()
}

func (p *Peer) receive() {
	s := p.socket
	if data := s.unread(); len(data) > 0 && !p.paused {
		s.consume(len(data))
		if p.handler.Data != nil {
			p.handler.Data(data)
		}
	}
	switch {
	case len(s.unread()) > 0:
	case s.sawHangUp:
		p.fail(io.EOF)
	case s.sawReset:
		p.fail(ErrReset)
	}
}

func (p *Peer) fail(cause error) {
	if !p.socket.closed {
		p.Close()
		if p.handler.Closed != nil {
			p.handler.Closed(cause)
		}
	}
}

// Address is the host and port that the server sees.
func (p *Peer) Address() string { return p.socket.address }

// Write copies data and sends it, as soon as the connection and its window allow. It never
// refuses: once the connection has ended, the data is dropped.
func (p *Peer) Write(data []byte) {
	if !p.socket.closed {
		p.socket.write(data)
		p.socket.launch()
	}
}

// UnsentBytes is how much of what was written waits for room in the window.
func (p *Peer) UnsentBytes() int { return int(p.socket.written - p.socket.launched) }

// PauseReading stops the calls of Data, so that the server's window fills.
func (p *Peer) PauseReading() { p.paused = true }

// ResumeReading undoes PauseReading.
func (p *Peer) ResumeReading() {
	p.paused = false
	p.socket.notifySoon(0)
}

// CloseWrite hangs up after what was written, and goes on reading.
func (p *Peer) CloseWrite() {
	if !p.socket.closed {
		p.socket.end(hungUp)
	}
}

// Close hangs up after what was written, and reads no more.
func (p *Peer) Close() {
	if !p.socket.closed {
		p.socket.close()
	}
}

// Reset ends the connection at once, dropping what has not been sent.
func (p *Peer) Reset() {
	if !p.socket.closed {
		p.socket.closed = true
		p.socket.end(wasReset)
	}
}

// Vanish ends the peer without a word, now or later, which leaves the server's end half open.
func (p *Peer) Vanish() {
	if !p.socket.closed {
		p.socket.mute = true
		p.socket.vanish()
	}
}
