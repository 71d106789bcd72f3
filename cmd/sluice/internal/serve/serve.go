// Package serve is the command that runs a node.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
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
		Short: "Run a broker",
		Long: `Run a broker until SIGTERM or SIGINT.

Every flag is also a key of the --config file (data-dir = ["/srv/a"]) and a variable
(SLUICE_DATA_DIR=/srv/a,/srv/b). A flag wins over a variable, and a variable over the file.`,
		Example: `  sluice serve
  sluice serve --data-dir /srv/a --data-dir /srv/b --memory 2GiB
  sluice serve --listen 0.0.0.0:9092 --advertise broker1.example.com:9092
  sluice serve --flush every:records=1000 --max-exposed records=1020`,
		Args: program.Arguments(),
	}
	settings := addFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := settings.resolve(command.Flags())
		if err != nil {
			return program.Usagef("%w", err)
		}
		config.Log = slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: settings.logLevel}))
		return run(command.Context(), config, command.OutOrStdout())
	}
	return command
}

func run(ctx context.Context, config server.Config, out io.Writer) error {
	// Most of the heap is long-lived buffers. Left alone, the collector would let it double.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(config.MemoryBytes + config.MemoryBytes/8)
	}
	running, err := server.Start(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	announce(out, running, config)

	<-ctx.Done()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopMax)
	defer cancel()
	if running.Stop(deadline) != nil {
		return fmt.Errorf("the disks did not finish within %s, so this stop is not clean: see sluice losses after the next start", stopMax)
	}
	fmt.Fprintln(out, "Stopped.")
	return nil
}
