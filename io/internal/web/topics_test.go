package web_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/admin"
)

type pageOf[T any] struct {
	Items []T
	Total int
	Next  string
}

// walk follows a list to its last page. The path ends in a query.
func walk[T any](n *node, path string) (all []T) {
	n.t.Helper()
	for after := ""; ; {
		page := decoded[pageOf[T]](n.call("GET "+path+"&after="+url.QueryEscape(after), ""))
		if all, after = append(all, page.Items...), page.Next; after == "" {
			return all
		}
	}
}

func bytesIn(f *admin.Field) string {
	switch {
	case f == nil:
		return "<null>"
	case f.Text != nil:
		return *f.Text
	}
	return string(f.Base64)
}

func (n *node) values(topic, query string) (values []string) {
	n.t.Helper()
	for _, r := range walk[admin.Record](n, "/v1/topics/"+topic+"/records?field_bytes=2000000&limit=1000&"+query) {
		values = append(values, bytesIn(r.Value))
	}
	return values
}

func TestATopicIsCreatedChangedAndDeleted(t *testing.T) {
	n := startNode(t)
	n.call("POST /v1/topics", `{"name": "logs", "dry_run": true}`).ok()
	n.call("GET /v1/topics/logs", "").refused(404, "unknown_topic", `"logs"`)
	created := decoded[admin.Topic](n.call("POST /v1/topics", `{"name": "logs", "partitions": 2, "settings": {"durability": "synced"}}`))
	require.Equal(t, 2, created.Partitions)
	n.call("POST /v1/topics", `{"name": "logs"}`).refused(409, "exists", `"logs"`)
	n.call("POST /v1/topics", `{"name": "a b"}`).refused(400, "bad_request", `"a b"`)
	n.call("POST /v1/topics", `{"name": "b", "settings": {"retention.ms": 5}}`).refused(400, "bad_request", "in quotes")

	changed := decoded[admin.Topic](n.call("PATCH /v1/topics/logs/settings", `{"settings": {"retention.ms": "60000", "durability": null}}`))
	require.Equal(t, map[string]string{"retention.ms": "60000"}, changed.Settings)
	n.call("PATCH /v1/topics/logs/settings", `{"settings": {"durability": "forever"}}`).refused(400, "bad_request", "durability")
	require.Contains(t, n.call("GET /v1/topics/logs/settings", "").ok(), `"name":"retention.ms","value":"60000","default":"604800000","is_set":true`)
	ignored := map[string]bool{}
	for _, setting := range decoded[[]admin.Setting](n.call("GET /v1/topics/logs/settings", "")) {
		ignored[setting.Name] = setting.Ignored
	}
	require.Subset(t, ignored, map[string]bool{"min.insync.replicas": true, "retention.ms": false})
	require.Equal(t, 5, decoded[admin.Topic](n.call("POST /v1/topics/logs/partitions", `{"total": 5}`)).Partitions)
	n.call("POST /v1/topics/logs/partitions", `{"total": 3}`).refused(400, "bad_request", "only grow")

	n.call("POST /v1/topics/logs/records?partition=3", "a\nb\nc\n").ok()
	n.call("POST /v1/topics/logs/trim", `{}`).refused(400, "bad_request", `"before"`)
	n.call("POST /v1/topics/logs/trim", `{"before": "end", "partitions": []}`).refused(400, "bad_request", "is empty")
	n.call("POST /v1/topics/logs/trim", `{"before": 2}`).refused(400, "bad_request", "partition 0 ends at offset 0")
	n.call("POST /v1/topics/logs/trim", `{"before": "end", "dry_run": true}`).ok()
	require.JSONEq(t, `[{"topic": "logs", "partition": 3, "from": 0, "to": 2, "records": 2}]`, n.call("POST /v1/topics/logs/trim", `{"before": 2, "partitions": [3]}`).ok())
	partitions := walk[admin.Partition](n, "/v1/topics/logs/partitions?limit=2")
	require.Len(t, partitions, 5)
	require.Equal(t, []int64{2, 3, 1}, []int64{partitions[3].Start, *partitions[3].End, partitions[3].Size.Records})
	size := decoded[admin.Topic](n.call("GET /v1/topics/logs", "")).Size
	require.Positive(t, size.MemoryBytes)
	require.Equal(t, size.DiskBytes, size.MemoryBytes)

	n.call("DELETE /v1/topics/logs", "").ok()
	n.call("DELETE /v1/topics/logs", "").refused(404, "unknown_topic", `"logs"`)
	require.JSONEq(t, `{"items": [], "total": 0, "next": ""}`, n.call("GET /v1/topics", "").ok())
}

func TestAPageIsNotDisturbedByChangesBeforeIt(t *testing.T) {
	n := startNode(t)
	for _, name := range []string{"d", "b", "a", "c", "e"} {
		n.call("POST /v1/topics", fmt.Sprintf(`{"name": %q}`, name)).ok()
	}
	first := decoded[pageOf[admin.Topic]](n.call("GET /v1/topics?limit=2", ""))
	require.Equal(t, 5, first.Total)
	n.call("DELETE /v1/topics/b", "").ok()
	second := decoded[pageOf[admin.Topic]](n.call("GET /v1/topics?limit=2&after="+first.Next, ""))
	require.Equal(t, []string{"c", "d"}, []string{second.Items[0].Name, second.Items[1].Name})
	require.Len(t, walk[admin.Topic](n, "/v1/topics?search=E"), 1)
	n.call("GET /v1/topics?limit=0", "").refused(400, "bad_request", "from 1 to 1000")
	n.call("GET /v1/topics?limt=5", "").refused(400, "bad_request", "its parameters are limit, after")
}

func TestRecordsAreBrowsedByOffsetAndTimeWithAnyBytes(t *testing.T) {
	n := startNode(t)
	n.call("POST /v1/topics", `{"name": "logs", "partitions": 40}`).ok()
	n.call("POST /v1/topics/logs/records?format=envelope&partition=1", `{"value": "<b>é</b>", "timestamp_ms": 1000, "key": "k", "headers": [{"key": "h", "value": "v"}]}
{"value_base64": "/wA=", "timestamp": "1970-01-01T00:00:02Z"}
{"value": null, "timestamp_ms": 3000}`).ok()
	n.call("POST /v1/topics/logs/records?partition=39", "last").ok()

	all := walk[admin.Record](n, "/v1/topics/logs/records?limit=1")
	require.Len(t, all, 4)
	require.Equal(t, "k h v", bytesIn(all[0].Key)+" "+bytesIn(all[0].Headers[0].Key)+" "+bytesIn(all[0].Headers[0].Value))
	require.Equal(t, []int64{1000, 2000}, []int64{all[0].TimestampMillis, all[1].TimestampMillis})
	require.Equal(t, []string{"<b>é</b>", "\xff\x00", "<null>", "last"}, n.values("logs", ""))
	require.Equal(t, []string{"<null>", "last"}, n.values("logs", "from=-1"))
	require.Equal(t, []string{"<null>"}, n.values("logs", "from=2&partition=1"))
	require.Equal(t, []string{"\xff\x00", "<null>"}, n.values("logs", "from=1970-01-01T00:00:01.5Z&partition=1"))
	require.Equal(t, []string{"last"}, n.values("logs", "from=1h"))
	require.Contains(t, n.call("GET /v1/topics/logs/records?field_bytes=4", "").ok(), `{"text":"\u003cb\u003e","bytes":9,"truncated":true}`)
	n.call("GET /v1/topics/logs/records?from=yesterday", "").refused(400, "bad_request", "an age like 2h")
	n.call("GET /v1/topics/logs/records?partition=40", "").refused(400, "bad_request", "it has 40")
}

func TestAPreviewShowsWhatTheViewThenDoes(t *testing.T) {
	n := startNode(t)
	for i := range 9 {
		n.call(fmt.Sprintf("POST /v1/topics/logs/records?header=level=%d", i%3), fmt.Sprint(i)).ok()
	}
	const filter = `headers.level == '1'`
	preview := decoded[admin.Records](n.call("GET /v1/topics/logs/records?filter="+url.QueryEscape(filter), ""))
	require.Equal(t, []int{3, 9}, []int{len(preview.Items), preview.Scanned})
	n.call("GET /v1/topics/logs/records?filter=key+%3D%3D", "").refused(400, "bad_request", "filter")
	require.Equal(t, "view", decoded[admin.Topic](n.call("POST /v1/views", `{"name": "ones", "of": "logs", "filter": "`+filter+`"}`)).Kind)
	require.Equal(t, preview.Items, walk[admin.Record](n, "/v1/topics/ones/records?limit=2"))
	require.Len(t, walk[admin.Topic](n, "/v1/topics?kind=view"), 1)

	n.call("POST /v1/topics/ones/records", "x").refused(409, "not_possible", "read-only view")
	n.call("DELETE /v1/topics/logs", "").refused(409, "not_possible", "ones")
	n.call("DELETE /v1/topics/ones", "").ok()
}

func TestAGroupIsResetClonedAndDeleted(t *testing.T) {
	n := startNode(t)
	n.call("POST /v1/topics/logs/records", strings.Repeat("line\n", 10)).ok()
	const group = "/v1/groups/team%2F%3Cb%3E"
	n.call("POST "+group+"/reset", `{"to": "start"}`).refused(404, "unknown_group", "name the topics")
	n.call("POST "+group+"/reset", `{"topics": ["logs"]}`).refused(400, "bad_request", `"to"`)
	n.call("POST "+group+"/reset", `{"to": "soon"}`).refused(400, "bad_request", "not a position")
	n.call("POST "+group+"/reset", `{"to": -3, "topics": ["logs"]}`).ok()
	require.Contains(t, n.call("GET "+group, "").ok(), `"partitions":{"items":[{"topic":"logs","partition":0,"committed_offset":7,"end_offset":10,"lag":{"records":3,`)
	require.JSONEq(t, `[{"topic": "logs", "partition": 0, "from": null, "to": 7, "records": 0}]`, n.call("POST "+group+"/clone", `{"to": "copy"}`).ok())

	groups := walk[admin.GroupSummary](n, "/v1/groups?lag&limit=1")
	require.Equal(t, []string{"copy", "team/<b>"}, []string{groups[0].Name, groups[1].Name})
	require.EqualValues(t, 3, groups[0].Lag.Records)
	require.Empty(t, decoded[admin.Group](n.call("GET /v1/groups/copy", "")).Members, "an operator is not one of the group's readers")
	require.Len(t, decoded[admin.Consumers](n.call("GET /v1/topics/logs/consumers", "")).Groups, 2)
	n.call("DELETE "+group, "").ok()
	n.call("GET "+group, "").refused(404, "unknown_group", "team/<b>")
}
