// Package server runs a node on the production drivers. It is all that sluice serve does, and
// the way to run a node with a flush policy or an object-store driver of your own.
package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/io/internal/network"
	"github.com/sluice/sluice/io/internal/secure"
	"github.com/sluice/sluice/io/internal/web"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/upstream"
)

// Server is a running node.
type Server struct {
	config       Config
	loop         *loop.Loop
	node         *cluster.Node
	adminAddress string
	tierName     string
	// certificate is nil without TLS.
	certificate *secure.Certificate
	// adding is held while a data directory is added, and guards directories and closers from then on.
	adding      sync.Mutex
	directories []Directory
	// ready is changed only on the loop.
	ready atomic.Bool
	// closers undo the start, last first.
	closers         []func()
	stopping, ended sync.Once
	stopped         chan struct{}
}

// Start returns once the node has recovered its data and serves clients. Cancelling ctx gives
// up the start, which is always safe, and has no effect later.
func Start(ctx context.Context, config Config) (*Server, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	s := &Server{config: config, loop: loop.New(), stopped: make(chan struct{})}
	if err := s.start(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	tasks, sockets := new(env.Tasks), network.New(s.loop)
	s.closers = append(s.closers, func() { s.loop.Close() }, func() { sockets.Close() })
	if err := s.secure(sockets); err != nil {
		return err
	}
	e := env.Env{Clock: s.loop, Rand: loop.NewRand(), Workers: s.loop, Network: sockets, Tasks: tasks, Log: s.config.Log}
	s.loop.Drive(func(done func()) {
		s.node, err = cluster.NewNode(e, s.config.Config)
		done()
	})
	if err != nil {
		return err
	}
	if err := s.serveAdmin(); err != nil {
		return err
	}
	disks, err := s.openDirectories()
	if err != nil {
		return err
	}
	tier, err := s.openTier(ctx)
	if err != nil {
		return err
	}
	s.node.UseTier(tier)
	if s.config.Roles.Has(cluster.ArchiverRole) {
		if err := login.Sources(s.config.SourceLogins).Check(); err != nil {
			return err
		}
		sources := upstream.New(s.loop, s.config.SourceLogins)
		s.closers = append(s.closers, func() { sources.Close() })
		s.node.UseUpstreams(sources)
	}
	s.closers = append(s.closers, func() { s.loop.Drive(func(done func()) { tasks.Stop(); done() }) })
	return s.await(ctx, func(done func(error)) {
		s.node.Start(disks, func(err error) {
			s.ready.Store(err == nil)
			done(err)
		})
	})
}

// await runs start on the loop, and waits until it is done or ctx ends.
func (s *Server) await(ctx context.Context, start func(done func(error))) error {
	outcome := make(chan error, 1)
	s.loop.Post(func() { start(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.stopped:
		return web.ErrNotReady
	}
}

// Address is the host and port that Kafka clients connect to.
func (s *Server) Address() string { return s.node.Address() }

// ClusterAddress is the host and port that other nodes connect to, or empty if they do not.
func (s *Server) ClusterAddress() string { return s.node.ClusterAddress() }

// AdminAddress is the host and port of the probes and the JSON API.
func (s *Server) AdminAddress() string { return s.adminAddress }

// Directories describes the data directories as they were found.
func (s *Server) Directories() []Directory {
	s.adding.Lock()
	defer s.adding.Unlock()
	return slices.Clone(s.directories)
}

// Stop syncs all that was acknowledged and ends the node. If ctx ends first, it returns an error
// and the node goes on stopping. Call it again, or exit: the next start treats that as a crash.
func (s *Server) Stop(ctx context.Context) error {
	s.stopping.Do(func() {
		s.loop.Post(func() {
			s.ready.Store(false)
			s.node.Stop(func() { close(s.stopped) })
		})
	})
	select {
	case <-s.stopped:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	closed, ended := context.WithCancel(ctx)
	go func() { s.ended.Do(s.close); ended() }()
	<-closed.Done() // All is synced, so the stop is clean even if a call to the tier hangs for longer.
	return nil
}

func (s *Server) close() {
	s.adding.Lock()
	defer s.adding.Unlock()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
