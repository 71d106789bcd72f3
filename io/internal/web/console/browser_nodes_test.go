//go:build browser

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

// node is a real one, on loopback.
type node struct {
	*server.Server
	t    *testing.T
	stop func()
}

func configure(t *testing.T) server.Config {
	c := server.DefaultConfig()
	c.Listen, c.Admin, c.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{filepath.Join(t.TempDir(), "data")}
	c.SegmentBytes, c.Log = 4*units.MiB, slog.New(slog.DiscardHandler)
	return c
}

// start starts nodes together, since each may wait for the others.
func start(t *testing.T, configs ...server.Config) []*node {
	nodes, failures := make([]*node, len(configs)), make([]error, len(configs))
	var starting, stopping sync.WaitGroup
	for at, config := range configs {
		starting.Go(func() {
			var running *server.Server
			if running, failures[at] = server.Start(t.Context(), config); running != nil {
				// The last of a cluster to stop has no master to tell, which is no fault of the console.
				nodes[at] = &node{running, t, sync.OnceFunc(func() { _ = running.Stop(context.Background()) })}
			}
		})
	}
	starting.Wait()
	t.Cleanup(func() {
		for _, n := range nodes {
			if n != nil {
				stopping.Go(n.stop)
			}
		}
		stopping.Wait()
	})
	for _, err := range failures {
		require.NoError(t, err)
	}
	return nodes
}

// startCluster starts nodes 1 to 3, each a master and a broker.
func startCluster(t *testing.T) []*node {
	var masters cluster.Masters
	var held []net.Listener
	for id := range core.NodeID(3) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		masters, held = append(masters, cluster.Master{Node: id + 1, Address: listener.Addr().String()}), append(held, listener)
	}
	tier := "file://" + filepath.ToSlash(t.TempDir())
	var configs []server.Config
	for at, master := range masters {
		c := configure(t)
		c.Node, c.Masters, c.Tier.URL = master.Node, masters, tier
		configs = append(configs, c)
		require.NoError(t, held[at].Close())
	}
	return start(t, configs...)
}

// call takes a request such as "GET /v1/cluster", which must succeed.
func call[T any](n *node, request, body string) (answer T) {
	n.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(n.t.Context(), method, "http://"+n.AdminAddress()+path, strings.NewReader(body))
	require.NoError(n.t, err)
	response, err := http.DefaultClient.Do(r)
	require.NoError(n.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	require.Equal(n.t, http.StatusOK, response.StatusCode, "%s", data)
	require.NoError(n.t, json.Unmarshal(data, &answer))
	return answer
}

func (n *node) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(n.Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(n.t, err)
	n.t.Cleanup(client.Close)
	return client
}

func (n *node) createTopic(name string, partitions int, settings string) {
	n.t.Helper()
	call[struct{}](n, "POST /v1/topics", fmt.Sprintf(`{"name": %q, "partitions": %d, "settings": {%s}}`, name, partitions, settings))
}

func (n *node) settings(topic string) map[string]string {
	n.t.Helper()
	return call[struct{ Settings map[string]string }](n, "GET /v1/topics/"+topic, "").Settings
}

func (n *node) produce(records ...*kgo.Record) {
	n.t.Helper()
	require.NoError(n.t, n.client().ProduceSync(n.t.Context(), records...).FirstErr())
}

func (n *node) commit(group, topic string, partitions int32, offset int64) {
	n.t.Helper()
	var offsets kadm.Offsets
	for partition := range partitions {
		offsets.AddOffset(topic, partition, offset, -1)
	}
	require.NoError(n.t, kadm.NewClient(n.client()).CommitAllOffsets(n.t.Context(), group, offsets))
}

// committed is about partition 0.
func (n *node) committed(group, topic string) int64 {
	n.t.Helper()
	offsets, err := kadm.NewClient(n.client()).FetchOffsets(n.t.Context(), group)
	require.NoError(n.t, err)
	return offsets[topic][0].At
}

// repeat runs a step until the test ends.
func repeat(t *testing.T, pause time.Duration, step func(ctx context.Context)) {
	var running sync.WaitGroup
	running.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(pause) {
			step(t.Context())
		}
	})
	t.Cleanup(running.Wait)
}

func (n *node) consume(group, clientID string, topics ...string) {
	client := n.client(kgo.ConsumerGroup(group), kgo.ClientID(clientID), kgo.ConsumeTopics(topics...), kgo.AutoCommitInterval(time.Second))
	repeat(n.t, 100*time.Millisecond, func(ctx context.Context) { client.PollFetches(ctx) })
}
