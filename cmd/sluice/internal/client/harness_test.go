package client

import (
	"bytes"
	"context"
	"log/slog"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

func startBroker(t *testing.T, directories ...string) *server.Server {
	t.Helper()
	return start(t, testConfig(directories...))
}

func testConfig(directories ...string) server.Config {
	config := server.DefaultConfig()
	config.DataDirs, config.Listen, config.Admin = directories, "127.0.0.1:0", "127.0.0.1:0"
	config.SegmentBytes, config.JournalBytes, config.Log = 1<<20, 1<<20, slog.New(slog.DiscardHandler)
	return config
}

func start(t *testing.T, config server.Config) *server.Server {
	t.Helper()
	broker, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Stop(context.Background())) })
	return broker
}

// execute runs a command line, and returns what it printed on each stream.
func execute(t *testing.T, wantStatus int, arguments ...string) (out, messages string) {
	t.Helper()
	var output, errors bytes.Buffer
	root := &cobra.Command{Use: "sluice"}
	root.AddCommand(Commands()...)
	root.SetArgs(arguments)
	root.SetOut(&output)
	root.SetErr(&errors)
	require.Equal(t, wantStatus, program.Run(t.Context(), root), "%q: %s", arguments, &errors)
	return output.String(), errors.String()
}
