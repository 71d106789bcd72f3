package web_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/promise"
	"github.com/sluice/sluice/io/server"
)

const alertsFile = "../../../docs/alerts.yml"

// scrapeBusyNode gives the metrics of a node that has every series: traffic, an error and a lag.
func scrapeBusyNode(t *testing.T) string {
	n := startNode(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Address()), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("logs"))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("one"), kgo.StringRecord("two")).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("logs", 0, 1, -1)
	long := strings.Repeat("é", 300)
	for _, group := range []string{"a\"}\n\xff", "a\"}\n\xfe", long + "1", long + "2"} {
		require.NoError(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), group, offsets))
	}
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "logs")
	require.Error(t, err)
	return n.call("GET /metrics", "").ok() + "\n"
}

func TestMetricsHaveWhatTheAlertsAndTheManualName(t *testing.T) {
	t.Parallel()
	text := scrapeBusyNode(t)
	for _, line := range []string{"sluice_ready 1", "sluice_produced_records_total 2", `sluice_topic_produced_records_total{topic="logs"} 2`,
		`sluice_request_errors_total{error="TOPIC_ALREADY_EXISTS",request="CreateTopics"} 1`, `sluice_group_lag_records{group="a\\\"}\\n\\xff",topic="logs"} 1`} {
		require.Contains(t, text, "\n"+line+"\n")
	}
	require.Len(t, regexp.MustCompile(`(?m)^sluice_group_lag_records\{.{1,300}$`).FindAllString(text, -1), 4)
	for _, file := range []string{alertsFile, "../../../docs/operations.md"} {
		written, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, name := range regexp.MustCompile(`\bsluice_[a-z_]+`).FindAllString(string(written), -1) {
			require.True(t, strings.Contains(text, "# TYPE "+name+" "), "%s names %s", file, name)
		}
	}
}

func TestMetricsAreAsPromised(t *testing.T) {
	t.Parallel()
	label := regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)
	var lines []string
	var family string
	for line := range strings.Lines(scrapeBusyNode(t)) {
		if words := strings.Fields(line); strings.HasPrefix(line, "# TYPE sluice_") {
			family, lines = words[2], append(lines, words[2]+" "+words[3])
		} else if strings.HasPrefix(line, "sluice_") {
			for _, match := range label.FindAllStringSubmatch(line, -1) {
				lines = append(lines, family+" label "+match[1])
			}
		}
	}
	promise.Keep(t, "../../../docs/promises/metrics.txt", lines)
}

func TestPromtoolPassesTheMetricsAndTheAlerts(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	text := scrapeBusyNode(t)
	for _, arguments := range [][]string{{"check", "metrics"}, {"check", "rules", alertsFile}, {"test", "rules", "testdata/alerts_test.yml"}} {
		command := exec.CommandContext(t.Context(), "promtool", arguments...)
		command.Stdin = strings.NewReader(text)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

func TestStatusAndActivityRefuseWhatTheyCannotDo(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	require.Contains(t, n.call("GET /v1/status", "").ok(), `"code":"no_second_copy"`)
	require.Contains(t, n.call("GET /v1/activity?seconds=900&broker=1", "").ok(), `"step_seconds":2,"silent_brokers":[],"points":[`)
	n.call("GET /v1/activity?seconds=901", "").refused(400, "bad_request", "from 1 to 900")
	n.call("GET /v1/activity?broker=2", "").refused(404, "unknown_node", "among the brokers: 2")
	n.call("POST /v1/losses/acknowledge", `{}`).refused(400, "bad_request", "no entry is named")
	n.call("POST /v1/losses/acknowledge", `{"through": 1}`).refused(404, "unknown_loss", "no such entry: 1")
}

// BenchmarkWith10000Partitions asks a real node that has a record in each.
func BenchmarkWith10000Partitions(b *testing.B) {
	const topics, partitions = 1000, 10
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs, config.Log = "127.0.0.1:0", "127.0.0.1:0", []string{b.TempDir()}, slog.New(slog.DiscardHandler)
	running, err := server.Start(b.Context(), config)
	require.NoError(b, err)
	defer func() { require.NoError(b, running.Stop(b.Context())) }()
	client, err := kgo.NewClient(kgo.SeedBrokers(running.Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(b, err)
	defer client.Close()
	var names []string
	var records []*kgo.Record
	var offsets kadm.Offsets
	for i := range topics * partitions {
		if i%partitions == 0 {
			names = append(names, fmt.Sprint("topic", i))
		}
		records = append(records, &kgo.Record{Topic: names[len(names)-1], Partition: int32(i % partitions)})
		offsets.AddOffset(records[i].Topic, records[i].Partition, 0, -1)
	}
	_, err = kadm.NewClient(client).CreateTopics(b.Context(), partitions, 1, nil, names...)
	require.NoError(b, err)
	require.NoError(b, client.ProduceSync(b.Context(), records...).FirstErr())
	require.NoError(b, kadm.NewClient(client).CommitAllOffsets(b.Context(), "readers", offsets))

	for _, path := range []string{"/metrics", "/v1/status", "/v1/activity"} {
		b.Run(path[1:], func(b *testing.B) {
			for b.Loop() {
				response, err := http.Get("http://" + running.AdminAddress() + path)
				require.NoError(b, err)
				size, err := io.Copy(io.Discard, response.Body)
				require.NoError(b, errors.Join(err, response.Body.Close()))
				require.Equal(b, http.StatusOK, response.StatusCode)
				b.ReportMetric(float64(size), "bytes")
			}
		})
	}
}
