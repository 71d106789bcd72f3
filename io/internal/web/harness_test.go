package web_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

// node is a real one, on loopback.
type node struct {
	*server.Server
	t      testing.TB
	config server.Config
}

func startNode(t testing.TB, adjust ...func(*server.Config)) *node {
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{filepath.Join(t.TempDir(), "data")}
	config.SegmentBytes, config.JournalBytes, config.Log = 4*units.MiB, 128*units.KiB, slog.New(slog.DiscardHandler)
	for _, change := range adjust {
		change(&config)
	}
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Stop(context.Background())) })
	return &node{running, t, config}
}

// answer is what the admin port has said.
type answer struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// call takes a request such as "GET /v1/cluster", and headers as pairs of name and value.
func (n *node) call(request, body string, headers ...string) answer {
	n.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(n.t.Context(), method, "http://"+n.AdminAddress()+path, strings.NewReader(body))
	require.NoError(n.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(n.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	return answer{n.t, response.StatusCode, response.Header, strings.TrimSpace(string(data))}
}

// ok gives the body of a success.
func (a answer) ok() string {
	a.t.Helper()
	require.Equal(a.t, http.StatusOK, a.status, a.body)
	return a.body
}

// refused expects a problem whose message has those words.
func (a answer) refused(status int, code, words string) {
	a.t.Helper()
	var problem struct{ Code, Message string }
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &problem), a.body)
	require.Equal(a.t, status, a.status, a.body)
	require.Equal(a.t, code, problem.Code, a.body)
	require.Contains(a.t, problem.Message, words)
}

func decoded[T any](a answer) (value T) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.ok()), &value))
	return value
}
