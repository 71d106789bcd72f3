package cluster_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
)

// BenchmarkScale forms a large cluster around three masters, and kills the active one. Its rates
// are per simulated second, so they do not depend on the machine. Under load, every broker takes
// a record each second and uploads at the default interval.
//
//	go test ./cluster -run '^$' -bench Scale/400 -benchtime 1x
func BenchmarkScale(b *testing.B) {
	// Every node has a copy of the metadata, and here they all share one heap.
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(10 * units.GiB))
	for _, brokers := range []int{40, 400} {
		b.Run(fmt.Sprint(brokers, "_brokers"), func(b *testing.B) {
			for b.Loop() {
				scale(b, brokers)
			}
		})
	}
}

func scale(b *testing.B, count int) {
	const topics, window = 100, 10 * time.Second
	s := newWorld(b, 3)
	masters, brokers := s.addNodes(3, cluster.MasterRole), s.addNodes(count, cluster.BrokerRole)
	for _, n := range s.nodes {
		n.config.TierInterval = cluster.DefaultConfig().TierInterval
	}
	for _, n := range masters {
		n.config.JournalBytes = cluster.DefaultConfig().JournalBytes
	}
	s.startAll(s.nodes)
	for topic := range topics {
		brokers[0].create(fmt.Sprint("topic", topic), int32(count))
	}
	s.pass(2 * time.Second)
	active := brokers[0].active()
	report := func(name string, second func()) {
		for _, n := range s.nodes {
			n.heard = traffic{}
		}
		requests := 0
		for range window / time.Second {
			if second != nil {
				second()
				requests += count
			}
			s.pass(time.Second)
		}
		// Apart from the clients' requests, all that the others hear comes from the active master.
		out := traffic{messages: -requests}
		for _, n := range s.nodes {
			if n != active {
				out.messages, out.bytes = out.messages+n.heard.messages, out.bytes+n.heard.bytes
			}
		}
		b.ReportMetric(float64(active.heard.messages)/window.Seconds(), name+"-in/s")
		b.ReportMetric(float64(out.messages)/window.Seconds(), name+"-out/s")
		b.ReportMetric(float64(out.bytes)/units.KiB/window.Seconds(), name+"-out-KiB/s")
	}
	var posted []*exchange
	load := func() {
		for index := range int32(count) {
			to := place{fmt.Sprint("topic", len(posted)/count%topics), index}
			posted = append(posted, active.owner(to).post(to, nil, "record"))
		}
	}
	report("idle", nil)
	for range window / time.Second {
		load()
		s.pass(time.Second)
	}
	report("load", load)

	active.kill()
	held := liveBytes()
	active.ForgetMaster()
	b.ReportMetric(float64(held-liveBytes())/units.MiB, "master-MiB")
	killed := s.world.Now()
	require.NoError(b, brokers[0].tune(0, "fence-share", "0.1"))
	b.ReportMetric((s.world.Now() - killed).Seconds(), "failover-s")
	s.pass(window)
	load()
	for _, e := range posted {
		_, err := e.receipt()
		require.NoError(b, err)
	}
	for _, status := range brokers[count-1].Overview().Nodes[len(masters):] {
		require.Equal(b, "online", status.State)
		require.Equal(b, topics, status.Partitions)
	}
	require.Empty(b, brokers[0].Losses())
	require.Equal(b, 1, strings.Count(s.log.String(), "gone silent"), "only the master that was killed")
	b.ReportMetric(float64(len(brokers[0].Metadata()))/units.MiB, "snapshot-MiB")
	b.ReportMetric(float64(brokers[0].CatalogEntries()), "catalog-entries")
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMergingKeepsUpWithManyBrokers(t *testing.T) {
	const count = 33
	s, master, b := newBrokers(t, count)
	b[0].create("orders", count)
	for range 15 {
		for index := range int32(count) {
			master.owner(place{"orders", index}).post(place{"orders", index}, nil, "record")
		}
		s.pass(time.Second)
	}
	require.Less(t, master.CatalogEntries(), 4*count)
	require.NotZero(t, s.bucket.Stats().Deletes)
	require.Len(t, master.owner(orders).readAll(orders), 15)
}
