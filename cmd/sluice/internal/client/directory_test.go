package client

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestDirectoriesAreListedAndAReleasedOneKeepsItsRecords(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	broker := startBroker(t, first, second)
	address, admin := broker.Address(), broker.AdminAddress()
	execute(t, program.Succeeded, "topic", "create", "audit", "-b", address, "--set", "stores=1", "--set", "max.exposed=records=7")
	execute(t, program.Succeeded, "produce", "audit", "-b", address, "directory_test.go")
	before, _ := execute(t, program.Succeeded, "consume", "audit", "-b", address)

	out, _ := execute(t, program.Succeeded, "directory", "list", "--admin", admin)
	require.Regexp(t, first+` +- +sound`, out)
	require.Regexp(t, second+` +\(shared\)`, out)
	require.Regexp(t, `audit +1 .*records=7,`, out)

	out, _ = execute(t, program.Succeeded, "directory", "release", first, "--admin", admin)
	require.Contains(t, out, first)
	require.NotContains(t, out, second)
	execute(t, program.Succeeded, "directory", "release", second, "--admin", admin)
	after, _ := execute(t, program.Succeeded, "consume", "audit", "-b", address)
	require.Equal(t, before, after)
	out, _ = execute(t, program.Succeeded, "losses", "--admin", admin, "--json")
	require.JSONEq(t, "[]", out)

	_, messages := execute(t, program.Failed, "directory", "release", "elsewhere", "--admin", admin)
	require.Contains(t, messages, `no such data directory: "elsewhere": write it as 'sluice directory list' shows it`)
}

func answering(t *testing.T, status int, body string) string {
	port := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}))
	t.Cleanup(port.Close)
	return port.URL
}

func TestAFenceIsShownAsTextAndFailsARelease(t *testing.T) {
	const body = `[{"name":"/a","raid":"raid6","degraded":true,"write_fence":"sync: \u001b[2J","stores":[{"full":true}],"newer":1}]`
	admin := answering(t, http.StatusOK, body)
	out, _ := execute(t, program.Succeeded, "directory", "list", "--admin", admin)
	require.Regexp(t, `/a +raid6 +write-fenced,degraded,full +sync: \\x1b\[2J`, out)
	out, _ = execute(t, program.Succeeded, "directory", "list", "--admin", admin, "--json")
	require.JSONEq(t, body, out)
	_, messages := execute(t, program.Failed, "directory", "release", "/a", "--admin", admin)
	require.Contains(t, messages, "/a is fenced again")
}

func TestAnotherKindOfServerIsNamedAsSuch(t *testing.T) {
	_, messages := execute(t, program.Failed, "directory", "list", "--admin", answering(t, http.StatusOK, "<html>"))
	require.Contains(t, messages, "check --admin")
	_, messages = execute(t, program.Failed, "directory", "list", "--admin", answering(t, http.StatusNotFound, "not here"))
	require.Contains(t, messages, "404 Not Found: not here")
}
