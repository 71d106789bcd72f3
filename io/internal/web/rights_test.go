package web_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/io/internal/web"
)

// row says what a route needs. The node has the topics orders and spare, and the groups billing and
// idle with offsets in orders. The requests are made in order of their patterns, and the entitled
// one is carried out, so only spare and idle may be deleted.
type row struct {
	// needs has rights such as "read topic orders" or "alter cluster", with commas between, or is open.
	needs string
	// path replaces the pattern's, where {topic} is orders, {group} billing and any other wildcard 9.
	path, body string
	// shows marks a list. The unentitled get it too, but without this word.
	shows string
	// status is that of the entitled request, if the node lacks what it takes to succeed.
	status int
}

const (
	open            = "no login"
	describeCluster = "describe cluster"
	alterCluster    = "alter cluster"
	tuneCluster     = "alter_configs cluster"
)

var rows = map[string]row{
	"GET /healthz":           {needs: open},
	"GET /readyz":            {needs: open},
	"GET /v1/openapi.json":   {needs: open},
	"GET /{$}":               {needs: open},
	"GET /console/{file...}": {needs: open},
	"GET /v1/session":        {needs: open},
	"DELETE /v1/session":     {needs: open},
	"POST /v1/session":       {needs: open, body: `{"user": "root", "password": "` + rootPassword + `"}`},
	"POST /v1/token":         {needs: open}, // guard_test.go has what it takes instead.

	"GET /metrics":                    {needs: describeCluster},
	"GET /v1/status":                  {needs: describeCluster},
	"GET /v1/activity":                {needs: describeCluster},
	"POST /v1/losses/acknowledge":     {needs: alterCluster},
	"GET /v1/cluster":                 {needs: describeCluster},
	"GET /v1/cluster/directories":     {needs: describeCluster},
	"PATCH /v1/cluster/settings":      {needs: tuneCluster},
	"POST /v1/cluster/rebalance":      {needs: alterCluster},
	"PATCH /v1/brokers/{id}/settings": {needs: tuneCluster},
	"POST /v1/brokers/{id}/state":     {needs: alterCluster},
	"POST /v1/brokers/{id}/remove":    {needs: alterCluster},
	"POST /v1/brokers/{id}/fail":      {needs: alterCluster},
	"POST /v1/masters/transfer":       {needs: alterCluster},
	"POST /v1/masters/{id}/remove":    {needs: alterCluster},
	"GET /v1/profiles/{kind}":         {needs: alterCluster},

	"GET /v1/directories":          {needs: describeCluster},
	"POST /v1/directories":         {needs: alterCluster},
	"POST /v1/directories/release": {needs: alterCluster},
	"POST /v1/directories/drain":   {needs: alterCluster},
	"POST /v1/directories/undrain": {needs: alterCluster},
	"GET /v1/losses":               {needs: describeCluster},
	"GET /v1/tier":                 {needs: describeCluster},
	"POST /v1/tier/flush":          {needs: alterCluster},
	"POST /v1/tier/verify":         {needs: alterCluster},

	"GET /v1/rules":                 {needs: "describe_configs cluster"},
	"PUT /v1/rules/{name}":          {needs: tuneCluster},
	"DELETE /v1/rules/{name}":       {needs: tuneCluster},
	"GET /v1/controls":              {needs: describeCluster},
	"POST /v1/topics/{topic}/gate":  {needs: alterCluster},
	"POST /v1/groups/{group}/bar":   {needs: alterCluster, path: "/v1/groups/nobody/bar"},
	"POST /v1/groups/{group}/unbar": {needs: alterCluster},

	"GET /v1/frozen-groups":             {needs: describeCluster},
	"POST /v1/groups/{group}/freeze":    {needs: alterCluster},
	"POST /v1/groups/{group}/unfreeze":  {needs: alterCluster},
	"POST /v1/groups/{group}/rebalance": {needs: alterCluster},

	"GET /v1/users":             {needs: describeCluster},
	"PUT /v1/users/{user}":      {needs: alterCluster},
	"DELETE /v1/users/{user}":   {needs: alterCluster},
	"GET /v1/acls":              {needs: describeCluster},
	"POST /v1/acls":             {needs: alterCluster},
	"POST /v1/acls/delete":      {needs: alterCluster},
	"POST /v1/token-key/rotate": {needs: alterCluster},

	"GET /v1/topics":                     {needs: "describe topic orders", shows: "orders"},
	"POST /v1/topics":                    {needs: "create topic fresh", body: `{"name": "fresh"}`},
	"POST /v1/views":                     {needs: "create topic slice, read topic orders", body: `{"name": "slice", "of": "orders", "filter": "key == 'a'"}`},
	"GET /v1/topics/{topic}":             {needs: "describe topic orders"},
	"DELETE /v1/topics/{topic}":          {needs: "delete topic spare", path: "/v1/topics/spare"},
	"GET /v1/topics/{topic}/settings":    {needs: "describe_configs topic orders"},
	"PATCH /v1/topics/{topic}/settings":  {needs: "alter_configs topic orders", body: `{"settings": {"retention.ms": "86400000"}}`},
	"GET /v1/topics/{topic}/partitions":  {needs: "describe topic orders"},
	"POST /v1/topics/{topic}/partitions": {needs: "alter topic orders", body: `{"total": 2}`},
	"POST /v1/topics/{topic}/trim":       {needs: "delete topic orders", body: `{"before": "end", "partitions": [0]}`},
	"GET /v1/topics/{topic}/records":     {needs: "read topic orders"},
	"POST /v1/topics/{topic}/records":    {needs: "write topic orders", body: "a line"},
	"POST /v1/topics/{topic}/promote":    {needs: "alter_configs topic orders", status: http.StatusConflict},
	"GET /v1/topics/{topic}/consumers":   {needs: "describe topic orders"},

	"GET /v1/groups":                {needs: "describe group billing", shows: "billing"},
	"GET /v1/groups/{group}":        {needs: "describe group billing"},
	"DELETE /v1/groups/{group}":     {needs: "delete group idle", path: "/v1/groups/idle"},
	"POST /v1/groups/{group}/reset": {needs: "read group billing, read topic orders", body: `{"to": "start", "topics": ["orders"]}`},
	"POST /v1/groups/{group}/clone": {needs: "describe group billing, read group copy, read topic orders", body: `{"to": "copy", "topics": ["orders"]}`},
}

func TestEveryRouteServesOnlyTheEntitled(t *testing.T) {
	t.Parallel()
	l := startLocked(t)
	l.furnish()
	patterns := slices.Sorted(maps.Keys(rows))
	require.ElementsMatch(t, web.Patterns(), patterns, "each route has a row in rights_test.go, and each row a route")
	for _, pattern := range patterns {
		r := rows[pattern]
		request := r.request(pattern)
		anonymous := l.sending().call(request, r.body)
		if r.needs == open {
			assert.False(t, anonymous.isDenied(), "%s: %s", request, anonymous.body)
			continue
		}
		assert.Equal(t, http.StatusUnauthorized, anonymous.status, "%s: %s", request, anonymous.body)

		needs := strings.Split(r.needs, ", ")
		for i := range needs {
			lacking := l.holder(append(slices.Delete(slices.Clone(needs), i, i+1), nearMisses(needs[i])...)).call(request, r.body)
			if r.shows == "" {
				assert.Equal(t, http.StatusForbidden, lacking.status, "%s without %s: %s", request, needs[i], lacking.body)
			} else {
				assert.NotContains(t, lacking.ok(), r.shows, request)
			}
		}

		entitled := l.holder(needs).call(request, r.body)
		assert.False(t, entitled.isDenied() || entitled.status >= 500, "%s: %d %s", request, entitled.status, entitled.body)
		if !strings.HasSuffix(r.needs, " cluster") {
			assert.Equal(t, cmp.Or(r.status, http.StatusOK), entitled.status, "%s: %s", request, entitled.body)
			assert.Contains(t, entitled.body, r.shows, request)
		}
	}
}

// The caller may do everything to the view and to groups, and describe the cluster, which is more than a reader needs.
func TestTheRightToAViewGivesNoOtherRecordByAnyRoute(t *testing.T) {
	t.Parallel()
	l := startLocked(t)
	l.furnish()
	client, _ := l.kafka()
	hidden := &kgo.Record{Topic: "orders", Key: []byte("unseen key"), Value: []byte("unseen value")}
	require.NoError(t, client.ProduceSync(t.Context(), hidden, &kgo.Record{Topic: "orders", Key: []byte("ann"), Value: []byte("hers")}).FirstErr())
	root := l.sending(basic("root", rootPassword)...)
	root.call("POST /v1/views", `{"name": "mine", "of": "orders", "filter": "key == 'ann'"}`).ok()
	require.Contains(t, root.call("GET /v1/topics/orders/records", "").ok(), "unseen")
	ann := l.holder([]string{"all topic mine", "all topic wider", "all group *", describeCluster})

	for _, attempt := range [][2]string{
		{"POST /v1/views", `{"name": "wider", "of": "orders", "filter": "true"}`},
		{"POST /v1/views", `{"name": "wider", "of": "mine", "filter": "true"}`},
		{"POST /v1/topics", `{"name": "wider", "settings": {"view.of": "orders", "view.filter": "true"}}`},
		{"POST /v1/topics", `{"name": "wider", "settings": {"archive.source": "` + l.Address() + `", "archive.topic": "orders"}}`},
		{"PATCH /v1/topics/mine/settings", `{"settings": {"view.filter": "true"}}`},
		{"PATCH /v1/topics/mine/settings", `{"settings": {"view.filter": null}}`},
	} {
		refusal := ann.call(attempt[0], attempt[1])
		require.True(t, refusal.isDenied() || strings.Contains(refusal.body, "view"), "%s: %s", attempt, refusal.body)
		require.NotEqual(t, http.StatusOK, refusal.status, attempt)
	}
	for pattern, r := range rows {
		for _, topic := range []string{"mine", "orders"} {
			if r.path = ""; !strings.HasPrefix(pattern, http.MethodDelete) {
				request := r.request(strings.Replace(pattern, "{topic}", topic, 1))
				assert.NotContains(t, ann.call(request, r.body).body, "unseen", request)
			}
		}
	}
	for _, query := range []string{"from=start", "from=1", "from=-3", "after=0:1", "from=1h", "from=start&filter=true"} {
		page := ann.call("GET /v1/topics/mine/records?"+query, "").ok()
		assert.Contains(t, page, "hers", query)
		assert.Contains(t, page, `"scanned":1,`, query)
		assert.NotContains(t, page, "unseen", query)
		assert.Equal(t, http.StatusForbidden, ann.call("GET /v1/topics/orders/records?"+query, "").status, query)
	}
}

func (r row) request(pattern string) string {
	method, path, _ := strings.Cut(pattern, " ")
	if r.path != "" {
		path = r.path
	}
	path = strings.NewReplacer("{topic}", "orders", "{group}", "billing", "{$}", "").Replace(path)
	return method + " " + wildcard.ReplaceAllString(path, "9")
}

var wildcard = regexp.MustCompile(`\{.*?\}`)

func (a answer) isDenied() bool {
	return a.status == http.StatusUnauthorized || a.status == http.StatusForbidden
}

// nearMisses are rights that must not stand in for the one needed.
func nearMisses(need string) []string {
	misses := []string{"all topic other", "all group other"}
	if operation, resource, _ := strings.Cut(need, " "); operation != "describe" {
		misses = append(misses, "describe "+resource)
	}
	if strings.HasSuffix(need, " cluster") {
		misses = append(misses, "all topic *", "all group *")
	}
	return misses
}

func (l locked) furnish() {
	client, admin := l.kafka()
	_, err := admin.CreateTopics(l.t.Context(), 1, 1, nil, "orders", "spare")
	require.NoError(l.t, err)
	require.NoError(l.t, client.ProduceSync(l.t.Context(), &kgo.Record{Topic: "orders", Value: []byte("first")}).FirstErr())
	for _, group := range []string{"billing", "idle"} {
		require.NoError(l.t, admin.CommitAllOffsets(l.t.Context(), group, kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}}))
	}
}

// holder is a caller with exactly these rights.
func (l locked) holder(rights []string) visitor {
	name := strings.ReplaceAll(strings.Join(rights, "."), " ", "-")
	if known, found := l.holders[name]; found {
		return known
	}
	var acls []string
	for _, right := range rights {
		words := append(strings.Fields(right), "")
		acls = append(acls, fmt.Sprintf(`{"permission": "allow", "principal": "User:CN=%s", "operation": %q, "resource": %q, "name": %q}`, name, words[0], words[1], words[2]))
	}
	l.sending(basic("root", rootPassword)...).call("POST /v1/acls", `{"acls": [`+strings.Join(acls, ",")+`]}`).ok()
	l.holders[name] = l.certified(name)
	return l.holders[name]
}
