//go:build browser

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

func (n *node) overview() cluster.Overview { return call[cluster.Overview](n, "GET /v1/cluster", "") }

// makeBusy gives a cluster topics, a view, traffic that swells and ebbs, and groups of which one is held back.
func makeBusy(n *node) {
	topics := []string{"app-logs", "clickstream", "node-metrics"}
	n.createTopic(topics[0], 6, `"retention.ms": "2592000000"`)
	n.createTopic(topics[1], 6, `"durability": "synced"`)
	n.createTopic(topics[2], 6, `"durability": "memory", "retention.ms": "43200000"`)
	call[struct{}](n, "POST /v1/views", `{"name": "app-errors", "of": "app-logs", "filter": "headers.level in [\"warn\", \"error\"]"}`)
	call[struct{}](n, "PUT /v1/rules/backfill", `{"group": "warehouse", "read_rate": 4096}`)
	call[struct{}](n, "POST /v1/groups/experiment/bar", `{"topic": "clickstream"}`)
	producer, sent, began := n.client(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression())), 0, time.Now()
	repeat(n.t, 100*time.Millisecond, func(ctx context.Context) {
		for range 60 + int(30*math.Sin(time.Since(began).Seconds()/5)) {
			sent++
			producer.TryProduce(ctx, &kgo.Record{Topic: topics[sent%3], Partition: int32(sent / 3 % 6), Key: fmt.Append(nil, "web-", sent%7),
				Value:   fmt.Appendf(nil, `{"method":"GET","path":"/cart/%d","status":200,"millis":%d,"agent":"Mozilla/5.0 (X11; Linux x86_64)"}`, sent, sent%97),
				Headers: []kgo.RecordHeader{{Key: "level", Value: []byte([]string{"info", "info", "info", "warn", "error"}[sent%5])}}}, nil)
		}
	})
	n.consume("search-indexer", "indexer-1", topics[:2]...)
	n.consume("warehouse", "loader-1", topics[1])
}

func TestABusyClusterIsWatchedDrainedAndSwitchedOver(t *testing.T) {
	n := startCluster(t)[0]
	makeBusy(n)
	b := openBrowser(t, n.AdminAddress())
	b.see("Brokers 3 of 3")
	b.await("for traffic in the chart", `return /Throughput In ?[1-9]/.test(words(scope)) && shown('path.line').length >= 6`)
	for _, step := range [][3]string{
		{"Topics", "clickstream 6 default synced", "topics"}, {"app-logs", `"method":"GET"`, "records"}, {"Partitions", "Next offset", "partitions"},
		{"Consumers", "indexer-1", "consumers"}, {"Views", "app-errors app-logs", "views"}, {"Groups", "warehouse stable", "groups"},
		{"warehouse", "Rule backfill", "group"}, {"Rules", "Group experiment is barred", "rules"},
		{"Brokers", "sound", "brokers"}, {"Node 2", "Data directories", "broker"},
	} {
		b.press(step[0])
		b.see(step[1])
		b.look("busy-" + step[2])
	}

	require.Positive(t, n.overview().Nodes[1].Partitions)
	b.press("Drain node 2")
	b.look("broker-drain")
	require.Equal(t, "online", n.overview().Nodes[1].State)
	b.confirm("Drain")
	b.see("State drained")
	require.Zero(t, n.overview().Nodes[1].Partitions)
	b.press("Put online node 2")
	b.confirm("Put online")
	b.press("Brokers")
	b.press("Rebalance")
	b.see("Node 2")
	b.look("brokers-rebalance")
	b.confirm("Rebalance")

	next := n.overview().ActiveMaster%3 + 1
	b.press("Masters")
	b.press(fmt.Sprint("Make active: node ", next))
	b.confirm("Switch over")
	b.see(fmt.Sprintf("Node %d active", next))
	b.look("busy-masters")
	require.Equal(t, next, n.overview().ActiveMaster)

	b.press("Overview")
	b.choose("Time shown", "60")
	b.see("Nothing needs attention")
	b.look("busy-overview")
	b.await("for every chart to mark the time pointed at", `const plot = shown('.plot')[0];
		plot.dispatchEvent(new PointerEvent('pointermove', { clientX: plot.getBoundingClientRect().right - 10 }));
		return document.querySelectorAll('.plot .mark').length === 6`)
	b.press("Theme: system")
	b.press("Theme: light")
	require.Equal(t, "dark", evaluate[string](b, `return getComputedStyle(scope).colorScheme`))
	b.look("busy-overview-dark")
}

func TestADeadBrokerIsDeclaredLostAndItsLossesAcknowledged(t *testing.T) {
	nodes := startCluster(t)
	n := nodes[0]
	n.createTopic("logs", 6, "")
	b := openBrowser(t, n.AdminAddress())
	b.see("Brokers 3 of 3")
	nodes[2].stop()
	b.see("sluice broker fail 3")
	b.look("trouble-overview")
	b.press("Go to node 3")
	b.see("State offline")
	b.look("trouble-broker")
	b.press("Declare lost")
	b.see("Given up from offset")
	b.fill("Type node 3 to confirm", "node 3")
	b.look("trouble-declare")
	b.confirm("Declare lost")
	b.see("State lost")

	type entry struct {
		ID           int64
		Acknowledged bool
	}
	b.press("Loss ledger")
	b.see("Failover")
	last := slices.MaxFunc(call[[]entry](n, "GET /v1/losses", ""), func(a, b entry) int { return int(a.ID - b.ID) }).ID
	b.press(fmt.Sprint("Acknowledge entry ", last))
	b.confirm("Acknowledge")
	b.look("trouble-losses")
	for _, e := range call[[]entry](n, "GET /v1/losses", "") {
		require.Equal(t, e.ID == last, e.Acknowledged)
	}
	b.press("Acknowledge all")
	b.confirm("Acknowledge")
	b.see(", 0 new")

	b.press("Masters")
	b.press("Node 3")
	b.press("Remove")
	b.fill("Type node 3 to confirm", "node 3")
	b.excuse("status of 409")
	b.press("Remove")
	b.see("would remove the last copy")
	b.tick("Give up any records that only its disks have")
	b.excuse("status of 404") // A refresh may cross the removal.
	b.confirm("Remove")
	b.see("removed master, broker")

	// What is on the screen stays when the node goes, and says how old it is.
	b.press("Masters")
	b.see("Voters running 2 of 2")
	b.excuse("net::ERR_")
	b.excuse("status of 503")
	n.stop()
	b.see("The node does not answer")
	b.see("As it was at")
	b.look("trouble-stale")
	b.press("Topics")
	b.see("Try again")
	b.look("trouble-unreachable")
}

func TestADirectoryIsDrainedAndABrokerRestricted(t *testing.T) {
	config := configure(t)
	second := t.TempDir()
	config.DataDirs = append(config.DataDirs, second)
	n := start(t, config)[0]
	n.createTopic("logs", 4, "")
	b := openBrowser(t, n.AdminAddress())
	b.press("Brokers")
	b.press("Node 1")
	b.press("Drain: " + second)
	b.confirm("Drain")
	b.see(second + " draining")
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(n.overview().Nodes[0].Directories, func(d cluster.DirectoryStatus) bool { return d.Name == second && d.Partitions == 0 })
	}, patience, 100*time.Millisecond)
	b.press("Stop draining: " + second)
	b.confirm("Stop draining")
	b.see(second + " sound")
	b.press("Set state")
	b.choose("State", "read-only")
	b.confirm("Set state")
	b.see("State read-only")
}

// No array can be degraded here, so a proxy says that one is. It also puts the console under a path.
func TestADegradedArrayShowsThroughAProxy(t *testing.T) {
	n := start(t, configure(t))[0]
	mux := http.NewServeMux()
	mux.Handle("/sluice/", http.StripPrefix("/sluice", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: n.AdminAddress()})))
	report := call[struct {
		Items []admin.Directory `json:"items"`
	}](n, "GET /v1/cluster/directories", "")
	report.Items[0].RAID, report.Items[0].Degraded = env.RAID6, true
	mux.HandleFunc("/sluice/v1/cluster/directories", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report)
	})
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)

	b := openBrowser(t, proxy.Listener.Addr().String()+"/sluice")
	b.press("Brokers")
	b.see("degraded")
	b.press("Node 1")
	b.see("degraded RAID 6")
	b.look("trouble-array")
}

func TestALoginIsNeededAndShowsOnlyWhatItMay(t *testing.T) {
	const password = "correct horse"
	config := configure(t)
	config.Access.Authenticate, config.Access.Secret = true, core.Secret(strings.Repeat("s", 32))
	config.Access.Administrator, config.Access.AdministratorPassword = "root", core.Secret(password)
	b := openBrowser(t, start(t, config)[0].AdminAddress())
	logIn := func(user, password string) {
		t.Helper()
		b.fill("User", user)
		b.fill("Password", password)
		b.press("Log in")
	}
	b.see("Log in to Sluice")
	b.excuse("status of 401")
	logIn("root", "wrong horse")
	b.await("for a refusal", `return shown('[role=alert]').length > 0`)
	b.look("login")
	logIn("root", password)

	for _, topic := range []string{"team-logs", "payroll"} {
		b.press("Topics")
		b.press("Create topic")
		b.fill("Name", topic)
		b.confirm("Create")
		b.see("No records here")
	}
	b.press("Users and ACLs")
	b.press("Create user")
	b.fill("Name", "alice")
	b.fill("Password", password)
	b.fill("Password again", password)
	b.confirm("Create")
	b.press("Create ACL")
	b.fill("Principal", "alice")
	b.fill("Named", "team-")
	b.tick("Every name that begins so")
	b.tick("read")
	b.look("acl-create")
	b.confirm("Create")
	b.see("User:alice allow read topics that begin with team-")
	b.look("access")

	b.press("Log out")
	b.excuse("status of 403")
	logIn("alice", password)
	b.see("You have no right to see this")
	b.look("access-forbidden")
	b.press("Topics")
	b.see("team-logs")
	b.seeNo("payroll 1")

	b.press("Log out")
	logIn("root", password)
	b.press("Users and ACLs")
	b.press("Delete: allow User:alice read on topics that begin with team-")
	b.confirm("Delete ACL")
	b.press("Delete alice")
	b.confirm("Delete user")
	b.seeNo("alice SCRAM")
	b.seeNo("User:alice")

	// A new password ends the login, and the console asks for another.
	b.press("Set password of root")
	b.fill("Password", "battery staple")
	b.fill("Password again", "battery staple")
	b.press("Set password")
	b.see("Log in to Sluice")
}
