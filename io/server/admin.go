package server

import (
	"context"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/io/internal/web"
)

func (s *Server) serveAdmin() error {
	c := s.config
	config := web.Config{Authenticate: c.Access.Authenticate, Hosts: c.hostNames(), MemoryBytes: c.MemoryBytes, Log: c.Log}
	if c.TLS.Covers(AdminPort) {
		// The guard asks for the certificate, not the handshake, as probes have none.
		config.TLS, config.RequireCertificate = s.certificate.Server(false), c.TLS.RequireClientCert
	}
	port, err := web.Listen(c.Admin, admin{s}, config)
	if err != nil {
		return err
	}
	s.adminAddress, s.closers = port.Address(), append(s.closers, port.Close)
	return nil
}

// admin carries the admin port's work to the loop.
type admin struct{ server *Server }

func (a admin) Ready() bool { return a.server.ready.Load() }

func (a admin) Run(ctx context.Context, start func(*cluster.Node, func(error))) error {
	return a.whileReady(ctx, func(done func(error)) { start(a.server.node, done) })
}

func (a admin) whileReady(ctx context.Context, start func(done func(error))) error {
	return a.server.await(ctx, func(done func(error)) {
		if a.Ready() {
			start(done)
		} else {
			done(web.ErrNotReady)
		}
	})
}

func (a admin) AddDirectory(ctx context.Context, directory string) error {
	if !a.Ready() {
		return web.ErrNotReady
	}
	// Once begun it is seen through, or the node could be left using a directory that has been closed.
	return a.server.addDirectory(context.WithoutCancel(ctx), directory)
}
