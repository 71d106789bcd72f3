package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/units"
)

// Each of these benchmarks is one run of real processes, whatever b.N is. docs/cluster.md has the commands.

func startMeasuredCluster(b *testing.B, roles ...string) *testCluster {
	r := startMinIOBucket(b)
	return startClusterOn(b, r, r.directFlags(), roles...)
}

// BenchmarkClusterMasterKilled reports the slowest of several kills.
func BenchmarkClusterMasterKilled(b *testing.B) {
	c := startMeasuredCluster(b, "master", "master", "master", "broker", "broker")
	broker := c.nodes[4].broker
	waiting, auto := startTraffic(broker, "waiting"), startTraffic(broker, "auto", "--set", "failover=auto")
	var slowest time.Duration
	for round := range max(1, scaled[int64](5)) {
		active := c.nodes[broker.overview().ActiveMaster]
		began := time.Now()
		active.Kill()
		broker.persist("broker", "set", "all", "--tier-interval", fmt.Sprintf("%ds", 5+round))
		slowest = max(slowest, time.Since(began))
		auto.awaitMore()
		c.start(active)
	}
	waiting.requireIntact(broker)
	auto.requireIntact(broker)
	b.ReportMetric(slowest.Seconds(), "admin-s")
	b.ReportMetric(float64(waiting.failures.Load()+auto.failures.Load()), "client-errors")
}

// BenchmarkClusterDrain empties a broker that has history, live traffic and a tail that the tier lacks,
// switches it off, and checks every record.
func BenchmarkClusterDrain(b *testing.B) {
	const partitions = 1000
	c := startMeasuredCluster(b, both, "broker")
	staying := c.nodes[1].broker
	staying.admin("broker", "drain", "1")
	h := staying.createHistory(partitions, randomValues(b), 8*units.GiB)
	h.sticky = max(1, scaled[int64](512))
	h.fill(scaled[int64](5 * units.GiB))
	live := startTraffic(staying, "live")
	staying.admin("broker", "set", "1", "online")
	h.extend(h.bytes + scaled[int64](64*units.MiB))
	require.Equal(b, partitions+loadPartitions, staying.statusOf(c.nodes[2]).Partitions)

	began := time.Now()
	staying.admin("broker", "drain", "2")
	b.ReportMetric(time.Since(began).Seconds(), "drain-s")
	require.NoError(b, c.nodes[2].Stop())
	live.requireIntact(staying)
	b.ReportMetric(float64(live.failures.Load()), "client-errors")
	b.ReportMetric(h.replay(), "replay-MiB/s")
	require.Empty(b, staying.losses())
}

// BenchmarkClusterDiskLost destroys a broker that is a standby master, or the active one.
func BenchmarkClusterDiskLost(b *testing.B) {
	for _, active := range []string{"2", "1"} {
		b.Run(fmt.Sprint("active=", active == "1"), func(b *testing.B) {
			c := startMeasuredCluster(b, both, both, both)
			broker := c.nodes[2].broker
			broker.admin("master", "transfer", active)
			live, partitions := startTraffic(broker, "live", "--set", "durability=tier"), max(3, scaled[int64](300))
			broker.run("topic", "create", "probes", "-p", fmt.Sprint(partitions), "--set", "durability=tier")
			client := broker.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
			writeToEach := func() {
				var records []*kgo.Record
				for partition := range int32(partitions) {
					records = append(records, &kgo.Record{Topic: "probes", Partition: partition, Value: []byte("probe")})
				}
				require.NoError(b, client.ProduceSync(patiently(b), records...).FirstErr())
			}
			writeToEach()
			began := time.Now()
			c.nodes[1].destroy()
			writeToEach()
			b.ReportMetric(time.Since(began).Seconds(), "writable-s")
			live.requireIntact(broker)
			require.EqualValues(b, 2*partitions*int64(len("probe")), len(broker.run("consume", "probes", "--format=raw")))
		})
	}
}
