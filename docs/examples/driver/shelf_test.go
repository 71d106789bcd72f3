package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/server"
)

func TestTheShelfKeepsTheContract(t *testing.T) {
	contract.Objects(t, func(t *testing.T) (contract.Loop, env.Objects) {
		l := loop.New()
		t.Cleanup(l.Close)
		s, err := openShelf(l, t.TempDir())
		require.NoError(t, err)
		t.Cleanup(s.Close)
		s.pageKeys = 3
		return l, s
	})
}

func TestRecordsComeBackFromTheShelfAlone(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	folder := t.TempDir()

	first, producer := start(t, newNode(t, folder))
	// At this level a record is acknowledged only once it is on the shelf.
	_, err := kadm.NewClient(producer).CreateTopic(ctx, 1, 1, map[string]*string{"durability": new("tier")}, "logs")
	require.NoError(t, err)
	require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("one"), kgo.StringRecord("two")).FirstErr())
	require.NoError(t, first.Stop(ctx))

	blank := newNode(t, folder)
	_, err = server.Restore(ctx, blank, server.RestoreOptions{})
	require.NoError(t, err)
	_, consumer := start(t, blank, kgo.ConsumeTopics("logs"))
	var values []string
	for len(values) < 2 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	require.Equal(t, []string{"one", "two"}, values)
}

// newNode has an empty data directory, with small files.
func newNode(t *testing.T, folder string) server.Config {
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{t.TempDir()}
	config.SegmentBytes, config.JournalBytes, config.TierInterval = 1<<20, 1<<18, 50*time.Millisecond
	return onShelf(config, folder)
}

func start(t *testing.T, config server.Config, options ...kgo.Opt) (*server.Server, *kgo.Client) {
	broker, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Stop(context.Background())) })
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Address()), kgo.DefaultProduceTopic("logs"))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return broker, client
}
