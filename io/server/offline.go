package server

import (
	"context"
	"errors"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

// RestoreOptions are the choices that a restore has.
type RestoreOptions struct {
	// AcceptOlder settles for the latest metadata that can be read, if later metadata is damaged.
	AcceptOlder bool
}

// Restore prepares the first data directory from the tier. All must be empty. It fences the
// cluster that wrote there.
func Restore(ctx context.Context, config Config, options RestoreOptions) (cluster.Restored, error) {
	var restored cluster.Restored
	err := offline(ctx, config, func(s *Server, e env.Env, tier env.Objects) error {
		disks, err := s.openDirectories()
		if err != nil {
			return err
		}
		return s.await(ctx, func(done func(error)) {
			restoration := cluster.Restoration{Config: config.Config, Tier: tier, Disk: disks[0], Others: disks[1:], Older: options.AcceptOlder}
			cluster.Restore(e, restoration, func(found cluster.Restored, err error) { restored = found; done(err) })
		})
	})
	if err != nil {
		return cluster.Restored{}, err
	}
	return restored, nil
}

// ReadTier shows visit the selected records from the tier alone, one at a time, and changes nothing.
func ReadTier(ctx context.Context, config Config, selection core.Selection, visit func(core.Record) error) error {
	return offline(ctx, config, func(s *Server, e env.Env, tier env.Objects) error {
		return s.await(ctx, func(done func(error)) { cluster.ReadTier(e, tier, selection, visit, done) })
	})
}

// offline gives work the drivers of a server that serves nobody.
func offline(ctx context.Context, config Config, work func(*Server, env.Env, env.Objects) error) error {
	if err := config.Check(); err != nil {
		return err
	}
	if config.Tier.URL == "" && config.OpenTier == nil {
		return errors.New("name the tier with --tier")
	}
	s, tasks := &Server{config: config, loop: loop.New()}, new(env.Tasks)
	defer s.close()
	s.closers = append(s.closers, s.loop.Close)
	tier, err := s.openRemote(ctx)
	if err != nil {
		return err
	}
	defer s.loop.Drive(func(done func()) { tasks.Stop(); done() })
	return work(s, env.Env{Clock: s.loop, Rand: loop.NewRand(), Workers: s.loop, Tasks: tasks, Log: config.Log}, tier)
}
