package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
)

// usage is what the cluster holds at one moment, by the names in soakSlack.
type usage map[string]float64

// soakSlack is how much more the last quarter of a soak may hold than the second.
var soakSlack = usage{
	"heap-MiB": 8, "resident-MiB": 24, "descriptors": 8, "goroutines": 16, // of the node that is never killed
	"disk-MiB": 3 * 64, "files": 6, // of all three: a segment and its index on each
	"bucket-MiB": 8, "objects": 60,
}

func (u usage) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(u)) {
		parts = append(parts, fmt.Sprintf("%.0f %s", u[name], name))
	}
	return strings.Join(parts, ", ")
}

func (s *soak) usage() usage {
	s.elder.get("/v1/profiles/heap") // This collects the garbage.
	u := usage{
		"heap-MiB": s.elder.metric("go_memstats_heap_alloc_bytes") / units.MiB, "resident-MiB": mebibytes(s.elder.residentBytes()),
		"descriptors": s.elder.metric("process_open_fds"), "goroutines": s.elder.metric("go_goroutines"),
	}
	for _, n := range s.nodes {
		// The file system's own count has the files that are deleted and still open.
		used := strings.Fields(execute(s.t, "", "df", "--output=used,iused", "-k", filepath.Dir(n.directory)).succeeded(s.t))[2:]
		u["disk-MiB"] += parseFloat(s.t, used[0]) / units.KiB
		u["files"] += parseFloat(s.t, used[1])
	}
	for _, size := range s.remote.Sizes(s.t) {
		u["objects"]++
		u["bucket-MiB"] += mebibytes(size)
	}
	return u
}

// requireLevel compares medians, and leaves out the first quarter, in which caches and disks fill.
func requireLevel(b *testing.B, rounds []usage) {
	quarter := len(rounds) / 4
	if quarter < 2 {
		b.Log("too few rounds to tell a leak")
		return
	}
	for name, slack := range soakSlack {
		early, late := median(rounds[quarter:2*quarter], name), median(rounds[len(rounds)-quarter:], name)
		b.ReportMetric(early, name+"-q2")
		b.ReportMetric(late, name+"-q4")
		assert.LessOrEqual(b, late, early+slack, "%s grew from %.0f", name, early)
	}
}

func median(rounds []usage, name string) float64 {
	var values []float64
	for _, u := range rounds {
		values = append(values, u[name])
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// requireTierEmpties follows the end of the load. Once all has expired and the orphans are swept, the bucket
// may hold only the journal, the dictionaries and the copies of the groups.
func (s *soak) requireTierEmpties(b *testing.B) {
	for _, stream := range s.streams {
		s.elder.run("topic", "alter", stream.topic, "--set", "retention.ms=1000")
	}
	s.elder.admin("broker", "set", "all", "--tier-interval", "25ms") // Sweeps are counted in intervals.
	var left []string
	for ctx := patiently(b); ; time.Sleep(2 * time.Second) {
		left = left[:0]
		for key := range s.remote.Sizes(b) {
			if data, _ := s.remote.Read(b, key); strings.HasSuffix(string(data), "SLT1") {
				left = append(left, key)
			}
		}
		if len(left) == 0 {
			break
		}
		require.NoError(b, ctx.Err(), "objects outlive their records: %s", left)
	}
	b.ReportMetric(float64(len(s.remote.Sizes(b))), "objects-at-end")
}

func (b *broker) get(path string) string {
	b.t.Helper()
	request, err := http.NewRequestWithContext(patiently(b.t), http.MethodGet, "http://"+b.Admin+path, nil)
	require.NoError(b.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(b.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	require.Equal(b.t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// metric adds up the series whose lines begin with prefix.
func (b *broker) metric(prefix string) (total float64) {
	for line := range strings.Lines(b.get("/metrics")) {
		if strings.HasPrefix(line, prefix) {
			total += parseFloat(b.t, line[strings.LastIndexByte(line, ' '):])
		}
	}
	return total
}

func parseFloat(t testing.TB, text string) float64 {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	require.NoError(t, err)
	return number
}
