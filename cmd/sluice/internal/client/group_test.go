package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestAGroupIsDescribedClonedAndFoundAmongATopicsConsumers(t *testing.T) {
	broker := startBroker(t, t.TempDir())
	brokers, admin := "--brokers="+broker.Address(), "--admin="+broker.AdminAddress()
	succeed := func(arguments ...string) string {
		out, _ := execute(t, 0, arguments...)
		return out
	}
	succeed("topic", "create", "logs", "-p", "1001", brokers)
	stored, err := http.Post("http://"+broker.AdminAddress()+"/v1/topics/logs/records?partition=1000", "text/plain", strings.NewReader("a\nb\nc\n"))
	require.NoError(t, err)
	require.NoError(t, stored.Body.Close())
	const group = "team/\x1b[2J"
	succeed("group", "reset", group, "--topic", "logs", "--to", "-2", admin)
	succeed("consume", "logs", "-p", "1000", brokers)

	described := succeed("group", "describe", group, admin)
	require.Regexp(t, `(?m)^logs +1000 +1 +3 +2 +\d+s +memory +-$`, described, "it is on the second page")
	require.NotContains(t, described, "\x1b")
	require.NotContains(t, described, "assigns its own", "a reset does not make the operator a reader")

	require.Regexp(t, `(?m)^logs +1000 +- +1 +0$`, succeed("group", "clone", group, "copy", admin))
	succeed("group", "reset", "copy", "--to", "end", admin)
	_, refusal := execute(t, program.Failed, "group", "clone", group, "copy", admin)
	require.Contains(t, refusal, "--overwrite")
	succeed("group", "clone", group, "copy", "--overwrite", "--dry-run", admin)
	consumers := succeed("topic", "consumers", "logs", admin)
	require.Regexp(t, `(?m)^copy +Empty +0 +0 `, consumers)
	require.Regexp(t, `(?m)^sluice +User:ANONYMOUS +127.0.0.1 +logs +- +1 `, consumers)
}

func TestAPromotionIsAskedForAgainWhileTheArchiveIsBehind(t *testing.T) {
	var asked atomic.Int32
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := `{"kind": "archive", "passed_over_groups": ["busy"]}`
		if request.Method == http.MethodPost && asked.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
			answer = `{"code": "archive_behind", "message": "ask again later"}`
		}
		fmt.Fprint(w, answer)
	}))
	defer node.Close()
	out, _ := execute(t, program.Succeeded, "topic", "promote", "orders", "--admin", node.URL)
	require.Contains(t, out, "busy")
	require.EqualValues(t, 3, asked.Load())
}
