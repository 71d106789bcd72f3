package web_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/io/internal/web"
)

type starting struct{ web.Node }

func (starting) Ready() bool { return false }

func (starting) Run(context.Context, func(*cluster.Node, func(error))) error { return web.ErrNotReady }

func TestStartingNodeIsHealthyButNotReady(t *testing.T) {
	port, err := web.Listen("127.0.0.1:0", starting{}, web.Config{Log: slog.Default()})
	require.NoError(t, err)
	defer port.Close()
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/v1/losses": 503, "/v1/directories": 503} {
		got, err := http.Get("http://" + port.Address() + path)
		require.NoError(t, err)
		require.NoError(t, got.Body.Close())
		require.Equal(t, want, got.StatusCode, path)
	}
}

func TestLossesKeepTheNamesThatScriptsRead(t *testing.T) {
	body, err := json.Marshal(core.Loss{Topic: "orders", Partition: 2, FirstOffset: 80, LastOffset: 999, Cause: "unclean_stop"})
	require.NoError(t, err)
	for _, field := range []string{`"topic":"orders"`, `"partition":2`, `"first_offset":80`, `"last_offset":999`, `"cause":"unclean_stop"`} {
		require.Contains(t, string(body), field)
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	n := startNode(t)
	const release = "POST /v1/directories/release"
	named := `{"name": "` + n.config.DataDirs[0] + `"}`
	n.call("GET /readyz", "").ok()
	require.Equal(t, "[]", n.call("GET /v1/losses", "").ok())
	require.Contains(t, n.call("GET /v1/openapi.json", "").ok(), `"/v1/losses"`)
	require.Contains(t, n.call(release, "\xef\xbb\xbf"+named+"\r\n").ok(), `"write_fence":""`)

	n.call(release, `{"name": "/srv/b"}`).refused(404, "unknown_directory", "/srv/b")
	n.call(release, "").refused(400, "bad_request", "no directory is named")
	n.call(release, "/srv/a").refused(400, "bad_request", "its fields are name")
	n.call(release, `{"name": 4}`).refused(400, "bad_request", `"name" cannot take this number`)
	n.call(release, named+named).refused(400, "bad_request", "goes on after")
	n.call(release, strings.Repeat(" ", 1<<20)+named).refused(413, "too_large", "more than")
	n.call(release, named, "Sec-Fetch-Site", "cross-site").refused(403, "cross_origin", "another site")
	n.call("POST /v1/cluster/rebalance", `{"dryrun": true}`).refused(400, "bad_request", "its fields are dry_run")
	n.call("POST /v1/cluster/rebalance?dry_run=true", "").refused(400, "bad_request", `no parameter "dry_run"`)
	n.call("PATCH /v1/brokers/0/settings", "").refused(400, "bad_request", "not a node's id")
	n.call("GET /v1/nothing", "").refused(404, "unknown_route", "openapi.json")
	wrong := n.call("GET /v1/directories/release", "")
	wrong.refused(405, "wrong_method", "takes POST")
	require.Equal(t, "POST", wrong.header.Get("Allow"))
}

func TestARebalanceNamesItsGroupAndNotTheFrozenOnes(t *testing.T) {
	n := startNode(t)
	require.JSONEq(t, `{"frozen_groups": ["billing"]}`, n.call("POST /v1/groups/billing/freeze", "").ok())
	require.JSONEq(t, `{"group": "indexer"}`, n.call("POST /v1/groups/indexer/rebalance", "").ok())
}

func TestTheOnlyMasterIsAVoter(t *testing.T) {
	require.Contains(t, startNode(t).call("GET /v1/cluster", "").ok(), `"voter":true`)
}
