package network

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/io/loop"
)

func newNetwork(tb testing.TB) *Network {
	l := loop.New()
	tb.Cleanup(l.Close)
	n := New(l)
	tb.Cleanup(n.Close)
	return n
}

func TestContract(t *testing.T) { keepContract(t, nil) }

func TestContractUnderTLS(t *testing.T) { keepContract(t, nodesTLS) }

func keepContract(t *testing.T, config *tls.Config) {
	t.Parallel()
	contract.Network(t, func(t *testing.T) (contract.Loop, env.Network, contract.Dial) {
		t.Parallel()
		n := newNetwork(t)
		n.Encrypt("", config)
		n.Encrypt("outside", config)
		return n.loop, n, func(address string, done func(contract.Peer, error)) {
			// The kernel completes a connection on loopback at once, so this holds up nothing.
			socket, err := net.Dial("tcp", address)
			if err == nil {
				t.Cleanup(func() { _ = socket.Close() })
			}
			if err == nil && config != nil {
				session := tls.Client(socket, config)
				go func() { _ = session.Handshake() }() // A failure shows at the next read or write.
				socket = session
			}
			n.loop.Post(func() { done(&tcpPeer{loop: n.loop, socket: socket}, err) })
		}
	})
}

type tcpPeer struct {
	loop      *loop.Loop
	socket    net.Conn
	lastWrite chan struct{}
}

func (p *tcpPeer) Write(data []byte, done func(error)) {
	previous, written := p.lastWrite, make(chan struct{})
	p.lastWrite = written
	go func() {
		if previous != nil {
			<-previous
		}
		_, err := p.socket.Write(data)
		close(written)
		p.loop.Post(func() { done(err) })
	}()
}

func (p *tcpPeer) Read(bytes int, done func([]byte, error)) {
	go func() {
		data := make([]byte, bytes)
		_, err := io.ReadFull(p.socket, data)
		p.loop.Post(func() { done(data, err) })
	}()
}

func (p *tcpPeer) Close() { _ = p.socket.Close() }
