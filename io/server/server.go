// Package server runs a node on the production drivers. It is all that sluice serve does, and
// the way to run a node with a flush policy of your own.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/internal/network"
	"github.com/sluice/sluice/io/internal/secure"
	"github.com/sluice/sluice/io/internal/web"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/object"
	"github.com/sluice/sluice/io/upstream"
)

// Config holds a server's settings. Begin with DefaultConfig.
type Config struct {
	cluster.Config
	// DataDirs are created if they are missing.
	DataDirs []string
	IO       disk.Mode
	// RAID states the geometry of a hardware array, which cannot be detected.
	RAID Geometry
	// Tier names a remote tier. Without one, a folder in the first data directory is the tier.
	Tier object.Config
	// OpenTier, if set, opens the remote tier with a driver of your own, which reports on that loop.
	OpenTier func(*loop.Loop) (object.Store, error)
	// CacheDir keeps what readers that are far behind have read. It belongs on an SSD.
	CacheDir string
	// Admin is the host and port for probes and the JSON API.
	Admin string
	// AdminHosts are more names by which the admin port may be reached without TLS.
	AdminHosts []string
	TLS        TLS
	// SourceLogins is the file that says how an archiver logs in at its sources.
	SourceLogins string
	Log          *slog.Logger
}

// Geometry is the shape of an array. It is a flag value, written as "level=raid6,disks=8,chunk=256KiB".
type Geometry = raid.Geometry

// DefaultConfig is the settings of sluice serve without flags.
func DefaultConfig() Config {
	return Config{Config: cluster.DefaultConfig(), DataDirs: []string{"./sluice-data"}, Admin: "127.0.0.1:9644", Log: slog.Default()}
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	if len(c.DataDirs) == 0 {
		return errors.New("a node needs a data directory")
	}
	if slices.Contains(c.DataDirs, "") {
		return errors.New("the name of a data directory is empty")
	}
	if c.Tier.URL == "" && c.Tier.S3Endpoint != "" {
		return errors.New("an S3 endpoint is given, but no bucket: add --tier s3://BUCKET/PREFIX")
	}
	if c.Tier.URL != "" {
		if err := c.Tier.Check(); err != nil {
			return err
		}
	}
	// To the system, an empty address means any port on every interface.
	for _, address := range []string{c.Listen, c.Admin} {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("cannot listen on %q: write HOST:PORT", address)
		}
	}
	return cmp.Or(c.Config.Check(), c.checkTLS(), c.checkExposure())
}

// Server is a running node.
type Server struct {
	config   Config
	loop     *loop.Loop
	node     *cluster.Node
	admin    string
	tierName string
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
		sources := upstream.New(s.loop)
		sources.UseLogins(s.config.SourceLogins)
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
	s.admin, s.closers = port.Address(), append(s.closers, port.Close)
	return nil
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
func (s *Server) AdminAddress() string { return s.admin }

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
