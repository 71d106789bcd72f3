// Package serve is the command that runs a node.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

// stopMax is under the ten seconds that container engines allow before they kill.
const stopMax = 9 * time.Second

// Command returns sluice serve.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker, or any node of a cluster",
		Long: `Run a node until SIGTERM or SIGINT. Without --masters it is a broker that needs no other.

Every flag is also a key of the --config file (data-dir = ["/srv/a"]) and a variable
(SLUICE_DATA_DIR=/srv/a,/srv/b). A flag wins over a variable, and a variable over the file.`,
		Example: `  sluice serve
  sluice serve --data-dir /srv/a --data-dir /srv/b --memory 2GiB
  sluice serve --listen 0.0.0.0:9092 --advertise broker1.example.com:9092 --allow-anonymous
  sluice serve --flush every:records=1000 --max-exposed records=1020
  sluice serve --try-cluster
  sluice serve --node-id 2 --masters 1@a:9744,2@b:9744,3@c:9744 --config locked-down.toml`,
		Args: program.Arguments(),
	}
	settings := addFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := settings.resolve(command.Flags())
		if err != nil {
			return program.Usagef("%w", err)
		}
		config.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: settings.logLevel}))
		if warning := settings.limit.warning(config.MemoryBytes); warning != "" {
			config.Log.Warn(warning)
		}
		configs := []server.Config{config}
		if settings.trial {
			if configs, err = trialCluster(config); err != nil {
				return program.Usagef("%w", err)
			}
		}
		fitHeap(config.MemoryBytes)
		return run(command.Context(), configs, command.OutOrStdout())
	}
	return command
}

func run(ctx context.Context, configs []server.Config, out io.Writer) error {
	running, err := start(ctx, configs)
	if err != nil {
		if stopErr := stop(ctx, running); errors.Is(err, context.Canceled) {
			return stopErr
		}
		return err
	}
	if len(running) == 1 {
		announce(out, running[0], configs[0])
	} else {
		announceTrial(out, running, configs[0])
	}
	<-ctx.Done()
	if err := stop(ctx, running); err != nil {
		return err
	}
	fmt.Fprintln(out, "Stopped.")
	return nil
}

// start starts the nodes together, since each waits for the others. It gives those that serve, and
// the first failure.
func start(ctx context.Context, configs []server.Config) ([]*server.Server, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	running := make([]*server.Server, len(configs))
	var starting sync.WaitGroup
	for at, config := range configs {
		starting.Go(func() {
			var err error
			if running[at], err = server.Start(ctx, config); err != nil {
				giveUp(err)
			}
		})
	}
	starting.Wait()
	if running = slices.DeleteFunc(running, func(s *server.Server) bool { return s == nil }); len(running) < len(configs) {
		return running, context.Cause(ctx)
	}
	return running, nil
}

func stop(ctx context.Context, running []*server.Server) error {
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopMax)
	defer cancel()
	failures := make([]error, len(running))
	var stopping sync.WaitGroup
	for at, node := range running {
		stopping.Go(func() { failures[at] = node.Stop(deadline) })
	}
	if stopping.Wait(); errors.Join(failures...) != nil {
		return fmt.Errorf("the disks did not finish within %s, so this stop is not clean: see sluice losses after the next start", stopMax)
	}
	return nil
}
