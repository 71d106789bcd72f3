package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

func TestRunChecksEveryRecordAndLeavesNothingBehind(t *testing.T) {
	config := server.DefaultConfig()
	config.DataDirs, config.Listen, config.Admin = []string{t.TempDir()}, "127.0.0.1:0", "127.0.0.1:0"
	config.SegmentBytes, config.JournalBytes, config.Log = 4<<20, 1<<20, slog.New(slog.DiscardHandler)
	broker, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Stop(context.Background())) })

	for flags, measuresLatency := range map[string]bool{
		"--groups 0 --acks all --compression zstd":       false,
		"--topics 2 --groups 2 --rate 20000 --linger 0s": true,
	} {
		var out, messages bytes.Buffer
		root := newRootCommand()
		root.SetArgs(strings.Fields("--json --partitions 3 --warm-up 0s --bytes 1MiB --brokers " + broker.Address() + " " + flags))
		root.SetOut(&out)
		root.SetErr(&messages)
		require.Equal(t, program.Succeeded, program.Run(t.Context(), root), "%s: %s", flags, &messages)

		var measured result
		require.NoError(t, json.Unmarshal(out.Bytes(), &measured))
		require.GreaterOrEqual(t, measured.Records, int64(1024), flags)
		require.Equal(t, 1024*measured.Records, measured.Bytes, flags)
		require.Equal(t, measuresLatency, measured.EndToEnd != nil, flags)
	}

	client, err := kafkaclient.Dial(t.Context(), []string{broker.Address()}, time.Minute)
	require.NoError(t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(t.Context())
	require.NoError(t, err)
	require.Empty(t, topics)
	groups, err := kadm.NewClient(client).ListGroups(t.Context())
	require.NoError(t, err)
	require.Empty(t, groups)
}
