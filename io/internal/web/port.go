package web

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/io/internal/secure"
)

const (
	// strangerPatience is allowed for each of a handshake, a request's head, and the body of a
	// request that needs no login.
	strangerPatience = 10 * time.Second
	headerBytesMax   = 16 << 10
	acceptPause      = 50 * time.Millisecond
)

// Config says whom the admin port lets in.
type Config struct {
	// Authenticate is that of the node's core.Access.
	Authenticate bool
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// RequireCertificate keeps those without a verified one to the probes.
	RequireCertificate bool
	// Hosts are the names that plain HTTP answers to, beside localhost and IP addresses.
	Hosts []string
	// MemoryBytes is the budget of the node, by which connections and requests are bounded.
	MemoryBytes int64
	Log         *slog.Logger
}

// Port is an admin port that is being served.
type Port struct {
	config     Config
	socket     net.Listener
	server     *http.Server
	lobby      lobby
	complaints secure.Complaints
	// arrivals have finished any handshake.
	arrivals chan net.Conn
	lifetime context.Context
	end      context.CancelFunc
}

// Listen serves the routes until Close.
func Listen(address string, node Node, config Config) (*Port, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err
		}
		return nil, fmt.Errorf("cannot listen on %s for the admin port: %w", address, err)
	}
	p := &Port{config: config, socket: socket, complaints: secure.Complaints{Log: config.Log}, arrivals: make(chan net.Conn)}
	p.lobby.strangersMax, p.lobby.trustedMax = placesFor(config.MemoryBytes)
	p.lifetime, p.end = context.WithCancel(context.Background())
	p.server = &http.Server{Handler: p.screen(newHandler(node, config)), ConnContext: withVisit, MaxHeaderBytes: headerBytesMax,
		ReadHeaderTimeout: strangerPatience, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)}
	go p.accept()
	go func() { _ = p.server.Serve(arrivals{p}) }() // It ends only when it is closed.
	return p, nil
}

// Address is the host and port that were bound.
func (p *Port) Address() string { return p.socket.Addr().String() }

// Close frees the address and ends every connection.
func (p *Port) Close() {
	p.end()
	_, _ = p.socket.Close(), p.server.Close()
}

func (p *Port) accept() {
	for p.lifetime.Err() == nil {
		if socket, err := p.socket.Accept(); err == nil {
			go p.welcome(p.lobby.receive(socket))
		} else {
			time.Sleep(acceptPause)
		}
	}
}

// welcome shakes hands itself, as net/http would put no bound on what that reads.
func (p *Port) welcome(v *visit) {
	conn := net.Conn(v)
	if p.config.TLS != nil {
		session := tls.Server(v, p.config.TLS)
		_ = v.SetDeadline(time.Now().Add(strangerPatience))
		if err := session.HandshakeContext(p.lifetime); err != nil {
			p.turnAway(v, err)
			return
		}
		_ = v.SetDeadline(time.Time{})
		conn = session
	}
	v.Finish()
	select {
	case p.arrivals <- conn:
	case <-p.lifetime.Done():
		_ = v.Close()
	}
}

func (p *Port) turnAway(v *visit, err error) {
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		body, _ := json.Marshal(refuse(http.StatusBadRequest, "tls_needed", "this admin port speaks TLS: use https://, or --tls"))
		_, _ = fmt.Fprintf(v, "HTTP/1.0 400 Bad Request\r\nContent-Type: %s\r\n\r\n%s\n", jsonType, body)
	}
	if v.Began() && !errors.Is(err, net.ErrClosed) && p.lifetime.Err() == nil {
		p.complaints.Warn("a TLS handshake on the admin port failed", slog.String("peer", v.RemoteAddr().String()), slog.String("cause", err.Error()))
	}
	_ = v.Close()
}

// arrivals is the port as net/http sees it.
type arrivals struct{ port *Port }

func (a arrivals) Accept() (net.Conn, error) {
	select {
	case conn := <-a.port.arrivals:
		return conn, nil
	case <-a.port.lifetime.Done():
		return nil, net.ErrClosed
	}
}

func (a arrivals) Addr() net.Addr { return a.port.socket.Addr() }

func (a arrivals) Close() error {
	a.port.end()
	return nil
}
