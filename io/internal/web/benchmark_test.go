package web_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

var partitionCount = flag.Int("partitions", 10_000, "how many partitions BenchmarkPages has, in 100 topics")

func roomy(c *server.Config) { c.SegmentBytes, c.JournalBytes = 64*units.MiB, 8*units.MiB }

// BenchmarkPages is what a console asks for, with records in every partition and one group behind in all.
func BenchmarkPages(b *testing.B) {
	n := startNode(b, roomy, func(c *server.Config) { c.DefaultPartitions = max(1, *partitionCount/100) })
	var body strings.Builder
	for key := range *partitionCount / 10 {
		fmt.Fprintf(&body, `{"id": %d}`+"\n", key)
	}
	for i := range 100 {
		n.call(fmt.Sprintf("POST /v1/topics/logs%d/records?key_field=id", i), body.String()).ok()
		n.call("POST /v1/groups/indexer/reset", fmt.Sprintf(`{"to": "start", "topics": ["logs%d"]}`, i)).ok()
	}
	for _, path := range []string{"topics", "topics/logs0/partitions", "topics/logs0/records", "topics/logs0/consumers", "groups?lag", "groups/indexer", "tier"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				n.call("GET /v1/"+path, "").ok()
			}
		})
	}
}

// BenchmarkIngest is one sender of 200-byte lines, which waits for each sync.
func BenchmarkIngest(b *testing.B) {
	n, body := startNode(b, roomy), strings.Join(numbered(5000, 199), "\n")
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		n.call("POST /v1/topics/logs/records", body).ok()
	}
}
