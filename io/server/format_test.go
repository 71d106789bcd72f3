package server_test

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/promise"
	"github.com/sluice/sluice/io/server"
)

// The tests of package core check every fact of the samples. This one has the real drivers open them.
func TestWhatEarlierReleasesStoredIsServedFromRealFiles(t *testing.T) {
	files, err := filepath.Glob("../../core/testdata/formats/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		config, want := unpackSample(t, file)
		running := start(t, config)
		requireRecords(t, running, want)
		require.NoError(t, running.Stop(t.Context()))

		config, want = unpackSample(t, file)
		config.DataDirs = []string{t.TempDir()}
		_, err := server.Restore(t.Context(), config, server.RestoreOptions{})
		require.NoError(t, err)
		delete(want, "unshipped")
		requireRecords(t, start(t, config), want)
	}
}

var recordsFact = regexp.MustCompile(`records of (\S+)/\d+: ([1-9]\d*)`)

// unpackSample gives the settings of a sample's node, and how many records each topic has.
func unpackSample(t *testing.T, file string) (config server.Config, records map[string]int) {
	sample, folder := promise.ReadSample(t, file), t.TempDir()
	sample.Lay(t, folder)
	records = map[string]int{}
	for _, fact := range recordsFact.FindAllStringSubmatch(string(sample["facts.txt"]), -1) {
		count, _ := strconv.Atoi(fact[2])
		records[fact[1]] += count
	}
	require.NotEmpty(t, records)
	config = newConfig(t)
	config.DataDirs, config.Tier.URL = []string{folder + "/first", folder + "/second"}, "file://"+folder+"/bucket"
	config.Access.IgnoreACLs = true
	return config, records
}

func requireRecords(t *testing.T, running *server.Server, want map[string]int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := connect(t, running, kgo.ConsumeTopics(slices.Collect(maps.Keys(want))...), kgo.FetchMaxWait(20*time.Millisecond))
	defer client.Close()
	got, left := map[string]int{}, 0
	for _, count := range want {
		left += count
	}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "read so far: %v", got)
		fetches.EachRecord(func(record *kgo.Record) { got[record.Topic]++; left-- })
	}
	require.Equal(t, want, got)
}
