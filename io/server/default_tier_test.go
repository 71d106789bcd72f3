package server_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/promise"
)

// A sample here is the data directory of a node that was given no tier, and has one inside it.
const sampleRecords = 3000

func sampleValue(number int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%07d ", number), 128) }

func writeSample(t *testing.T) promise.Sample {
	config := newConfig(t)
	config.TierInterval = 50 * time.Millisecond
	running := start(t, config)
	client := connect(t, running, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(64<<10))
	_, err := kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.ms": new("-1"), "local.retention.bytes": new("0")}, "kept")
	require.NoError(t, err)
	var records []*kgo.Record
	for number := range sampleRecords {
		records = append(records, &kgo.Record{Topic: "kept", Value: sampleValue(number)})
	}
	require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	status, answer := call(t, running, http.MethodPost, "/v1/tier/flush", "")
	require.Equal(t, http.StatusOK, status, answer)
	require.Eventually(t, func() bool {
		segments, _ := filepath.Glob(config.DataDirs[0] + "/data-*.log")
		return len(segments) <= 2
	}, time.Minute, 20*time.Millisecond, "the older records are only in the tier")
	require.NoError(t, running.Stop(t.Context()))
	return promise.ReadFiles(t, os.DirFS(config.DataDirs[0]))
}

func opensWhole(t *testing.T, all promise.Sample) {
	require.True(t, slices.ContainsFunc(slices.Collect(maps.Keys(all)), func(path string) bool { return strings.HasPrefix(path, "tier/data/") }))
	config := newConfig(t)
	all.Lay(t, config.DataDirs[0])
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := connect(t, start(t, config), kgo.ConsumeTopics("kept"), kgo.FetchMaxWait(20*time.Millisecond))
	for next := 0; next < sampleRecords; {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for _, record := range fetches.Records() {
			require.EqualValues(t, next, record.Offset)
			require.Equal(t, sampleValue(next), record.Value)
			next++
		}
	}
}

func TestTheDefaultTierOfEarlierReleasesOpensWhole(t *testing.T) {
	promise.EachSample(t, opensWhole)
}

func TestWhatThisVersionStoresOpensWhole(t *testing.T) {
	written := writeSample(t)
	opensWhole(t, written)
	written.KeepIfAsked(t)
}
