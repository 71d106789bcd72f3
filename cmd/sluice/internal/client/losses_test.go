package client

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
)

func TestTheLedgerCanBeTakenInParts(t *testing.T) {
	old, config := startTiered(t), testConfig(t.TempDir())
	execute(t, program.Succeeded, "topic", "create", "wide", "-p", "5", "-b", old.Address())
	execute(t, program.Succeeded, "tier", "flush", "--admin", old.AdminAddress())
	config.Tier.URL = old.url
	execute(t, program.Succeeded, "tier", "restore", "--tier", old.url, "--data-dir", config.DataDirs[0])
	admin := start(t, config).AdminAddress()
	part := func(query string) (losses []core.Loss) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+admin+"/v1/losses?"+query, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		require.NoError(t, json.NewDecoder(response.Body).Decode(&losses))
		return losses
	}
	all := part("")
	require.Greater(t, len(all), 4)
	require.Equal(t, all[:2], part("limit=2"))
	require.Equal(t, all[2:4], part("limit=2&after=2"))
	require.Equal(t, []core.Loss{}, part("after=1000"))
}
