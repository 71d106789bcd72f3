package server_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

func newConfig(t *testing.T) server.Config {
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{filepath.Join(t.TempDir(), "data")}
	config.SegmentBytes, config.JournalBytes, config.Log = units.MiB, 128*units.KiB, slog.New(slog.DiscardHandler)
	return config
}

func start(t *testing.T, config server.Config) *server.Server {
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Stop(context.Background())) })
	return running
}

func call(t *testing.T, running *server.Server, method, path, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+running.AdminAddress()+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, strings.TrimSpace(string(data))
}

func connect(t *testing.T, running *server.Server, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(running.Address()), kgo.AllowAutoTopicCreation())...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestRecordOutlivesACleanStopAndLeavesNoLoss(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	config := newConfig(t)
	first := start(t, config)
	producer := connect(t, first, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("kept")}).FirstErr())
	require.NoError(t, first.Stop(ctx))
	producer.Close()

	second := start(t, config)
	fetches := connect(t, second, kgo.ConsumeTopics("orders")).PollFetches(ctx)
	require.NoError(t, fetches.Err())
	require.Equal(t, "kept", string(fetches.Records()[0].Value))
	_, losses := call(t, second, http.MethodGet, "/v1/losses", "")
	require.Equal(t, "[]", losses)
}

func TestAdminPortReachesTheNode(t *testing.T) {
	config := newConfig(t)
	running := start(t, config)
	status, _ := call(t, running, http.MethodGet, "/readyz", "")
	require.Equal(t, http.StatusOK, status)
	name := strconv.Quote(config.DataDirs[0])
	status, directories := call(t, running, http.MethodPost, "/v1/directories/release", `{"name":`+name+`}`)
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, directories, name)
	status, _ = call(t, running, http.MethodPost, "/v1/directories/release", `{"name":"other"}`)
	require.Equal(t, http.StatusNotFound, status)
}

func TestRefusedStartSaysWhyAndHoldsNothing(t *testing.T) {
	taken, config := newConfig(t), newConfig(t)
	other := start(t, taken)
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for reason, spoil := range map[string]func(*server.Config){
		other.Address():   func(c *server.Config) { c.Listen = other.Address() },
		"admin port":      func(c *server.Config) { c.Admin = other.AdminAddress() },
		"in use by":       func(c *server.Config) { c.DataDirs = append(c.DataDirs, taken.DataDirs[0]) },
		"given twice":     func(c *server.Config) { c.DataDirs = append(c.DataDirs, c.DataDirs[0]+"/.") },
		"is inside":       func(c *server.Config) { c.DataDirs = append(c.DataDirs, c.DataDirs[0]+"/more") },
		"not a directory": func(c *server.Config) { c.DataDirs = append(c.DataDirs, file) },
		"needs a data":    func(c *server.Config) { c.DataDirs = nil },
		"--advertise":     func(c *server.Config) { c.Advertise = "0.0.0.0:9092" },
	} {
		spoiled := config
		spoil(&spoiled)
		_, err := server.Start(t.Context(), spoiled)
		require.ErrorContains(t, err, reason)
	}
	start(t, config)
}

func TestNoDataDirectoryIsAddedWithinOrAroundAnother(t *testing.T) {
	config := newConfig(t)
	running, first, link := start(t, config), config.DataDirs[0], filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(first, "tier"), link))
	add := func(path string) (int, string) {
		return call(t, running, http.MethodPost, "/v1/directories", `{"name": `+strconv.Quote(path)+`}`)
	}
	for path, reason := range map[string]string{first + "/a/b": "is inside", link + "/a": "is inside", filepath.Dir(first): "inside it", first + "/": "given twice"} {
		status, answer := add(path)
		require.Equal(t, http.StatusBadRequest, status, answer)
		require.Contains(t, answer, reason)
	}
	require.NoDirExists(t, first+"/a")
	status, answer := add(first + "2")
	require.Equal(t, http.StatusOK, status, answer)
}

func TestStartMayBeGivenUpAtAnyTime(t *testing.T) {
	config := newConfig(t)
	for delay := range time.Duration(20) {
		ctx, cancel := context.WithTimeout(t.Context(), delay*time.Millisecond/2)
		running, err := server.Start(ctx, config)
		cancel()
		if err == nil {
			require.NoError(t, running.Stop(t.Context()))
		} else {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
	}
	start(t, config)
}

func TestStopHangsUpOnClients(t *testing.T) {
	running := start(t, newConfig(t))
	idle, err := net.Dial("tcp", running.Address())
	require.NoError(t, err)
	defer func() { _ = idle.Close() }()
	require.NoError(t, running.Stop(t.Context()))
	require.NoError(t, idle.SetDeadline(time.Now().Add(time.Minute)))
	_, err = idle.Read(make([]byte, 1))
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestStopThatWasGivenUpCanBeWaitedForAgain(t *testing.T) {
	config := newConfig(t)
	running := start(t, config)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_ = running.Stop(ended) // It may also just have been quick enough.
	require.NoError(t, running.Stop(t.Context()))
	start(t, config)
}
