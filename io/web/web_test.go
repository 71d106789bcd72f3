package web_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/io/web"
)

// node has one directory, /srv/a. It fails every question while err is set.
type node struct {
	web.Node
	err, fence error
	losses     []core.Loss
}

func (n *node) Ready() bool                                 { return n.err == nil }
func (n *node) Losses(context.Context) ([]core.Loss, error) { return n.losses, n.err }

func (n *node) Status(context.Context) (core.Status, error) {
	return core.Status{Directories: []core.DirectoryStatus{{Name: "/srv/a", WriteFence: n.fence}}}, n.err
}

func (n *node) Release(_ context.Context, directory string) error {
	if directory != "/srv/a" {
		return core.ErrUnknownDirectory
	}
	n.fence = nil
	return n.err
}

func (n *node) serve(request *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	web.NewHandler(n).ServeHTTP(answer, request)
	return answer
}

func get(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }

func release(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/v1/directories/release", strings.NewReader(body))
}

func TestStartingNodeIsHealthyButNotReady(t *testing.T) {
	n := &node{err: web.ErrNotReady}
	require.Equal(t, http.StatusOK, n.serve(get("/healthz")).Code)
	for _, path := range []string{"/readyz", "/v1/losses", "/v1/directories"} {
		require.Equal(t, http.StatusServiceUnavailable, n.serve(get(path)).Code, path)
	}
	n.err = nil
	require.Equal(t, http.StatusOK, n.serve(get("/readyz")).Code)
}

func TestLossesKeepTheNamesThatScriptsRead(t *testing.T) {
	n := &node{losses: []core.Loss{{Topic: "orders", Partition: 2, FirstOffset: 80, LastOffset: 999, Cause: "unclean_stop"}}}
	answer := n.serve(get("/v1/losses"))
	require.Equal(t, "application/json", answer.Header().Get("Content-Type"))
	for _, field := range []string{`"topic":"orders"`, `"partition":2`, `"first_offset":80`, `"last_offset":999`, `"cause":"unclean_stop"`} {
		require.Contains(t, answer.Body.String(), field)
	}
}

func TestReleaseAnswersWithTheDirectoriesAsTheyAreNow(t *testing.T) {
	n := &node{fence: errors.New("write failed")}
	require.Contains(t, n.serve(get("/v1/directories")).Body.String(), `"write_fence":"write failed"`)
	require.Contains(t, n.serve(release(`{"name": "/srv/a"}`)).Body.String(), `"write_fence":""`)
}

func TestBadReleaseChangesNothing(t *testing.T) {
	foreign := release(`{"name": "/srv/a"}`)
	foreign.Header.Set("Sec-Fetch-Site", "cross-site")
	n := &node{fence: errors.New("write failed")}
	for request, want := range map[*http.Request]int{
		release(`{"name": "/srv/b"}`): http.StatusNotFound,
		release(`/srv/a`):             http.StatusBadRequest,
		release(strings.Repeat(" ", 1<<17) + `{"name": "/srv/a"}`): http.StatusBadRequest,
		get("/v1/directories/release"):                             http.StatusMethodNotAllowed,
		foreign:                                                    http.StatusForbidden,
	} {
		require.Equal(t, want, n.serve(request).Code)
	}
	require.Error(t, n.fence)
}
