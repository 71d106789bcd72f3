package web_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

type receipt struct {
	Stored    int
	Line      int
	Through   int   `json:"stored_through_line"`
	Also      []int `json:"also_stored_lines"`
	Uncertain []int `json:"uncertain_lines"`
}

func (a answer) receipt() (r receipt) {
	require.NoError(a.t, json.Unmarshal([]byte(a.body), &r))
	return r
}

func zipped(text string) string {
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return data.String()
}

func numbered(count, width int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("%0*d", width, i+1))
	}
	return lines
}

func TestLinesAreStoredHoweverTheyWereSaved(t *testing.T) {
	n := startNode(t)
	for i, body := range []string{"a\n\nb\x00\xff\n", "a\n\nb\x00\xff", "\xef\xbb\xbfa\r\n\r\nb\x00\xff\r\n"} {
		topic := fmt.Sprint("logs", i)
		require.JSONEq(t, `{"topic": "`+topic+`", "stored": 3, "offsets": [{"partition": 0, "first_offset": 0, "last_offset": 2}]}`,
			n.call("POST /v1/topics/"+topic+"/records", body).ok())
		n.call("POST /v1/topics/"+topic+"/records", zipped(body[:2])+zipped(body[2:]), "Content-Encoding", "gzip").ok()
		require.Equal(t, []string{"a", "", "b\x00\xff", "a", "", "b\x00\xff"}, n.values(topic, ""))
	}
	n.call("POST /v1/topics/raw/records?format=exact", "\xff\xfea\r\nb").ok()
	n.call("POST /v1/topics/raw/records?format=whole", "c\nd\n").ok()
	n.call("POST /v1/topics/raw/records", "").ok()
	require.Equal(t, []string{"\xff\xfea\r", "b", "c\nd\n"}, n.values("raw", ""))
}

func TestWhatCannotBeReadIsRefusedByName(t *testing.T) {
	n := startNode(t, func(c *server.Config) { c.AutoCreateTopics = false })
	const post = "POST /v1/topics/logs/records"
	n.call(post, "a").refused(404, "unknown_topic", "create it")
	n.call("POST /v1/topics", `{"name": "logs"}`).ok()
	n.call(post, "\xff\xfea\x00\n\x00").refused(400, "bad_line", "UTF-16")
	n.call(post, zipped("a")).refused(400, "bad_line", "Content-Encoding: gzip")
	n.call(post, "plain text here", "Content-Encoding", "gzip").refused(400, "bad_request", "not gzip")
	n.call(post, zipped("a\nb\n")[:28], "Content-Encoding", "gzip").refused(400, "bad_request", "cut short")
	n.call(post, "a", "Content-Encoding", "br").refused(415, "unsupported_encoding", "gzip")
	n.call(post, "a", "Content-Type", "multipart/form-data; boundary=x").refused(400, "bad_request", "--data-binary")
	n.call(post, "{\n}", "Content-Type", "application/json").refused(400, "bad_line", "jq -c")
	n.call(post, `[{"a": 1}, {"a": 2}]`, "Content-Type", "application/json").refused(400, "bad_line", "each element")
	n.call(post+"?format=envelope", `{"valeu": 1}`).refused(400, "bad_line", `"valeu"`)
	n.call(post+"?format=envelope", `{"value": 1, "timestamp": "today"}`).refused(400, "bad_line", "timestamp")
	n.call(post+"?format=envelope", `{"value": 1, "timestamp_ms": 99999999999999}`).refused(400, "bad_line", "ahead of the broker's clock")
	for line, advice := range map[string]string{
		`{"value": 1, "timestamp": 1000}`:                                      "milliseconds as timestamp_ms",
		`{"value": 1, "timestamp_ms": "2026-03-01T12:00:00Z"}`:                 "milliseconds as timestamp_ms",
		`{"value": 1, "timestamp_ms": -1}`:                                     "no time since 1970",
		`{"value": 1, "timestamp_ms": 1, "timestamp": "2026-03-01T12:00:00Z"}`: "at most one of timestamp",
		`{"value": 1, "value_base64": "/w=="}`:                                 "either value or value_base64",
		`{"value": 1, "headers": {"app": "web"}}`:                              "must be a list",
		`{"value": 1, "headers": [{"value": "web"}]}`:                          "needs a key",
		`{"value": 1, "headers": [{"key": "app"}]}`:                            "a header has either value",
	} {
		n.call(post+"?format=envelope", line).refused(400, "bad_line", advice)
	}
	n.call(post+"?key_field=host", `{"a": 1}`).refused(400, "bad_line", `no field "host"`)
	n.call(post+"?header=a", "a").refused(400, "bad_request", "NAME=VALUE")
	n.call(post+"?partition=1", "a").refused(400, "bad_request", "no partition 1")
	n.call(post+"?kye=a", "a").refused(400, "bad_request", "nothing was stored")
	require.Empty(t, n.values("logs", ""))
}

func TestABadLineIsNamedAndAllBeforeItIsStored(t *testing.T) {
	n := startNode(t)
	bad := n.call("POST /v1/topics/events/records", "{\"a\": 1}\n\n[2]\n{oops}\n4\n", "Content-Type", "application/x-ndjson")
	bad.refused(400, "bad_line", "line 4: it is not JSON")
	require.Equal(t, receipt{Stored: 2, Line: 4, Through: 3, Also: []int{}, Uncertain: []int{}}, bad.receipt())
	require.Equal(t, []string{`{"a": 1}`, "[2]"}, n.values("events", ""))

	fits := strings.Repeat("x", 1_000_000)
	long := n.call("POST /v1/topics/logs/records", "a\n"+fits+"\n"+fits+fits+"\n"+fits+"\n")
	long.refused(413, "line_too_long", "line 3")
	require.Equal(t, 2, long.receipt().Through)
	require.True(t, slices.Equal([]string{"a", fits}, n.values("logs", "")))
}

func TestAKeyChoosesThePartitionThatAKafkaClientWould(t *testing.T) {
	n := startNode(t, func(c *server.Config) { c.DefaultPartitions = 7 })
	var body strings.Builder
	for i := range 30 {
		fmt.Fprintf(&body, `{"host": "web-%d"}`+"\n", i)
	}
	n.call("POST /v1/topics/logs/records?key_field=host&header=from=agent", body.String()).ok()
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Address()))
	require.NoError(t, err)
	defer client.Close()
	records := walk[admin.Record](n, "/v1/topics/logs/records?")
	require.Len(t, records, 30)
	for _, r := range records {
		again, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Key: []byte(*r.Key.Text)}).First()
		require.NoError(t, err)
		require.Equal(t, again.Partition, r.Partition)
		require.Equal(t, "agent", *r.Headers[0].Value.Text)
	}
}

func TestALineWithATimestampThatTheTopicRefusesIsNamed(t *testing.T) {
	const post = "POST /v1/topics/logs/records?format=envelope"
	n := startNode(t)
	n.call("POST /v1/topics", `{"name": "logs", "settings": {"message.timestamp.before.max.ms": "86400000"}}`).ok()
	for _, timestamp := range []int64{time.Now().UnixMicro(), time.Now().Unix()} {
		got := n.call(post, fmt.Sprintf("{\"value\": 1}\n{\"value\": 2, \"timestamp_ms\": %d}\n", timestamp))
		got.refused(400, "bad_line", "line 2: its timestamp")
		require.Equal(t, 1, got.receipt().Through)
	}
	n.call("PATCH /v1/topics/logs/settings", `{"settings": {"message.timestamp.type": "LogAppendTime"}}`).ok()
	n.call(post, `{"value": 3, "timestamp_ms": 0}`).ok()
	require.Equal(t, []string{"1", "1", "3"}, n.values("logs", ""))
}

// sender is a request whose body the test writes when it likes.
type sender struct {
	*net.TCPConn
	t       *testing.T
	replies *bufio.Reader
}

// beginIngestion returns once the node has looked up the topic and waits for the body.
func beginIngestion(t *testing.T, address, query string, bodyBytes int) sender {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/topics/logs/records%s HTTP/1.1\r\nHost: %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", query, address, bodyBytes)
	require.NoError(t, err)
	s := sender{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
	require.Equal(t, http.StatusContinue, s.reply().status)
	return s
}

func (s sender) write(body string) {
	_, err := io.WriteString(s, body)
	require.NoError(s.t, err)
}

func (s sender) reply() answer {
	response, err := http.ReadResponse(s.replies, nil)
	require.NoError(s.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return answer{t: s.t, status: response.StatusCode, body: string(body)}
}

func TestARoundThatFailsInPartIsAccountedForLineByLine(t *testing.T) {
	n := startNode(t, func(c *server.Config) { c.DefaultPartitions = 2 })
	// The keys a and d go to different partitions, and the broker refuses the batch with the future in it,
	// by a limit that is set after the request has begun.
	body := fmt.Sprintf(`{"key": "a", "value": 1}
{"key": "d", "value": 2}
{"key": "a", "value": 3}
{"key": "d", "value": 4, "timestamp_ms": %d}`, time.Now().Add(50*time.Minute).UnixMilli())
	s := beginIngestion(t, n.AdminAddress(), "?format=envelope", len(body))
	n.call("PATCH /v1/topics/logs/settings", `{"settings": {"message.timestamp.after.max.ms": "60000"}}`).ok()
	s.write(body)
	got := s.reply()
	got.refused(400, "bad_request", "also_stored_lines")
	require.Equal(t, receipt{Stored: 2, Through: 1, Also: []int{3}, Uncertain: []int{}}, got.receipt())
	require.Equal(t, []string{"1", "3"}, n.values("logs", ""))
}

func TestBodiesLargerThanTheMemoryPassSideBySide(t *testing.T) {
	n := startNode(t, func(c *server.Config) { c.MemoryBytes = 32 * units.MiB })
	lines := numbered(1500, 1000)
	var senders sync.WaitGroup
	answers := make([]answer, 4)
	for i := range answers {
		senders.Go(func() {
			answers[i] = n.call(fmt.Sprintf("POST /v1/topics/logs%d/records?acks=1", i), strings.Join(lines, "\n"))
		})
	}
	senders.Wait()
	for i, got := range answers {
		require.Contains(t, got.ok(), `"offsets":[{"partition":0,"first_offset":0,"last_offset":1499}]`)
		require.True(t, slices.Equal(lines, n.values(fmt.Sprint("logs", i), "")))
	}
}

func TestABodyThatInflatesWithoutEndIsStopped(t *testing.T) {
	n := startNode(t)
	blank := zipped(strings.Repeat(" ", 1<<19-1) + "\n")
	n.call("POST /v1/topics/logs/records?format=json", strings.Repeat(blank, 129), "Content-Encoding", "gzip").refused(413, "too_large", "64MiB")
}

func TestHalfALineFromASenderThatDiesIsNotStored(t *testing.T) {
	n := startNode(t)
	s, lines := beginIngestion(t, n.AdminAddress(), "", 2_000_000), numbered(1200, 1000)
	s.write(strings.Join(lines, "\n") + "\nhal")
	require.NoError(t, s.CloseWrite())
	got := s.reply()
	got.refused(400, "bad_request", "cut short")
	require.Positive(t, got.receipt().Through)
	require.True(t, slices.Equal(lines[:got.receipt().Through], n.values("logs", "")))
}

func TestAnEnvelopeTakesTheFieldsThatConsumePrints(t *testing.T) {
	n := startNode(t)
	n.call("POST /v1/topics/logs/records?format=envelope&key=all&header=a=0", `{"timestamp":"1970-01-01T00:00:01.500Z","key":null,"value":null,`+
		`"value_base64":"/w==","headers":[{"key":"z","value":"1"},{"key":"z","value":null,"value_base64":"/g=="},{"key":"b","value":null}]}
{"value": "bare"}`).ok()
	records := walk[admin.Record](n, "/v1/topics/logs/records?")
	var headers []string
	for _, header := range records[0].Headers {
		headers = append(headers, bytesIn(header.Key)+"="+bytesIn(header.Value))
	}
	require.Equal(t, []string{"a=0", "z=1", "z=\xfe", "b=<null>"}, headers)
	require.Equal(t, []string{"<null>", "\xff", "all"}, []string{bytesIn(records[0].Key), bytesIn(records[0].Value), bytesIn(records[1].Key)})
	require.EqualValues(t, 1500, records[0].TimestampMillis)
}
