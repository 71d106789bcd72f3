package server_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/object"
	"github.com/sluice/sluice/io/server"
)

// hungTier is a folder whose file server has gone: a call that is in flight there never returns.
type hungTier struct {
	object.Store
	closing func()
	freed   <-chan struct{}
}

func (h hungTier) Close() {
	h.closing()
	<-h.freed
	h.Store.Close()
}

func TestAStopDoesNotOutwaitItsDeadlineForATierThatHangs(t *testing.T) {
	deadline, pass := context.WithCancel(t.Context())
	freed, folder, config := make(chan struct{}), t.TempDir(), server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{t.TempDir()}
	config.SegmentBytes, config.JournalBytes, config.Log = units.MiB, 128*units.KiB, slog.New(slog.DiscardHandler)
	config.OpenTier = func(l *loop.Loop) (object.Store, error) {
		store, err := object.Open(t.Context(), l, object.Config{URL: "file://" + folder})
		return hungTier{store, pass, freed}, err
	}
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, running.Stop(deadline), "all is synced, so the stop is clean")
	close(freed)
	require.NoError(t, running.Stop(t.Context()))
}
