package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/units"
)

// Each of these benchmarks is one run of the real binary, whatever b.N is. docs/tier.md has the commands.

// BenchmarkTierBucketSize sends each log file to a topic of its own, one line to a batch.
func BenchmarkTierBucketSize(b *testing.B) {
	zstd, err := exec.LookPath("zstd")
	if err != nil {
		b.Skip("zstd is not installed")
	}
	paths, r := logFiles(b), startMinIOBucket(b)
	broker := startBroker(b, r.flags()...)
	client := broker.sender(kgo.ProducerLinger(0))
	var compressed, stored int64
	for i, path := range paths {
		topic := fmt.Sprint("logs-", i)
		broker.run("topic", "create", topic)
		for _, line := range linesOf(b, path) {
			require.NoError(b, client.ProduceSync(b.Context(), &kgo.Record{Topic: topic, Value: line}).FirstErr())
		}
		compressed += int64(len(execute(b, "", zstd, "-3", "-c", path).succeeded(b)))
	}
	broker.admin("tier", "flush")
	for _, size := range r.Sizes(b) {
		stored += size
	}
	b.ReportMetric(float64(stored), "bucket-bytes")
	b.ReportMetric(float64(compressed), "zstd-bytes")
	b.ReportMetric(float64(stored)/float64(compressed), "bucket/zstd")
}

func BenchmarkTierPutsAtFullLoad(b *testing.B) {
	r := startMinIOBucket(b)
	h := startBroker(b, r.flags()...).createHistory(16, randomValues(b), units.GiB)
	h.fill(scaled[int64](2 * units.GiB))
	b.ReportMetric(float64(r.proxy.Requests()[http.MethodPut])*units.GiB/float64(h.bytes), "puts/GiB")
}

// BenchmarkTierSlowPartitions gives each of 10,000 partitions a log line every five seconds.
func BenchmarkTierSlowPartitions(b *testing.B) {
	const total = 10_000
	for _, topics := range []int64{10, 1000, total} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			lines, r := logValues(b), startMinIOBucket(b)
			broker := startBroker(b, r.flags()...)
			client, names := broker.sender(), make([]string, topics)
			for i := range names {
				names[i] = fmt.Sprint("slow-", i)
			}
			admin := kadm.NewClient(client)
			admin.SetTimeoutMillis(int32(patience.Milliseconds()))
			created, err := admin.CreateTopics(patiently(b), int32(total/topics), 1, nil, names...)
			require.NoError(b, err)
			require.NoError(b, created.Error())

			before, began := r.proxy.Requests(), time.Now()
			pace(total/5, scaled(3*time.Minute), func(count int64) {
				broker.send(client, names[count%topics], count%total/topics, lines.at(count))
			})
			require.NoError(b, client.Flush(patiently(b)))
			broker.admin("tier", "flush")
			for _, method := range []string{http.MethodPut, http.MethodGet, http.MethodDelete} {
				b.ReportMetric(float64(r.proxy.Requests()[method]-before[method])/time.Since(began).Seconds(), strings.ToLower(method)+"s/s")
			}
		})
	}
}

// BenchmarkTierReplay adds 30 ms to each request to the object store.
func BenchmarkTierReplay(b *testing.B) {
	for _, c := range []struct {
		name       string
		values     func(*testing.B) values
		partitions int64
	}{{"random", randomValues, 1}, {"random", randomValues, 16}, {"logs", logValues, 1}} {
		b.Run(fmt.Sprintf("%s/partitions=%d", c.name, c.partitions), func(b *testing.B) {
			values, r := c.values(b), startMinIOBucket(b)
			h := startBroker(b, r.flags()...).createHistory(c.partitions, values, c.partitions)
			h.fill(scaled[int64](units.GiB))
			h.awaitEviction()
			r.proxy.SetDelay(30 * time.Millisecond)
			b.ReportMetric(h.replay(), "MiB/s")
			b.ReportMetric(float64(r.proxy.Requests()[http.MethodGet])*units.GiB/float64(h.bytes), "gets/GiB")
			r.proxy.SetDelay(0)
		})
	}
}

// byteCount is a writer that only counts.
type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

// BenchmarkTierLiveBesideReplay runs sluice-bench alone, and then beside a consumer that replays
// again and again. Each is a process of its own, so that neither waits for the other's collector.
func BenchmarkTierLiveBesideReplay(b *testing.B) {
	for _, limit := range []string{"cold-rate=0", "cold-rate=100MiB"} {
		b.Run(limit, func(b *testing.B) { measureLiveBesideReplay(b, "--"+limit) })
	}
}

func measureLiveBesideReplay(b *testing.B, limit string) {
	r, bench := startMinIOBucket(b), filepath.Join(b.TempDir(), "sluice-bench")
	output, err := exec.Command("go", "build", "-o", bench, "../sluice-bench").CombinedOutput()
	require.NoError(b, err, "%s", output)
	h := startBroker(b, append(r.directFlags(), limit)...).createHistory(1, randomValues(b), 1)
	h.fill(scaled[int64](units.GiB))
	h.awaitEviction()
	live := func() float64 {
		ran := execute(b, "", bench, "-b", h.Brokers, "--rate=20000", "--linger=0", "--duration", scaled(8*time.Second).String(), "--json")
		return decode[struct {
			EndToEnd struct {
				P99 float64 `json:"p99"`
			} `json:"end_to_end_ms"`
		}](b, ran.succeeded(b)).EndToEnd.P99
	}
	const runs = 5
	var quiet, busy, rates []float64
	for range runs {
		h.settle()
		quiet = append(quiet, live())
		h.settle()
		stop := h.replayForEver(b)
		busy, rates = append(busy, live()), append(rates, stop())
	}
	b.Logf("p99 in ms: quiet %.1f, beside the replay %.1f", quiet, busy)
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(median(rates), "replay-MiB/s")
	b.ReportMetric(median(quiet), "quiet-p99-ms")
	b.ReportMetric(median(busy), "replay-p99-ms")
	b.ReportMetric(median(busy)/median(quiet), "replay/quiet")
}

// settle keeps what the object store has yet to write out from the next run, with which it shares a disk.
func (h *history) settle() {
	h.admin("tier", "flush")
	unix.Sync()
}

// replayForEver reads the topic again and again. Stop gives the MiB that it read in a second.
func (h *history) replayForEver(b *testing.B) (stop func() float64) {
	var replayed byteCount
	var replaying sync.WaitGroup
	ctx, cancel := context.WithCancel(b.Context())
	sluice, began := binary(b), time.Now()
	replaying.Go(func() {
		for ctx.Err() == nil && !b.Failed() {
			consume := exec.CommandContext(ctx, sluice, "consume", "history", "-b", h.Brokers, "--format=raw")
			consume.Stdout = &replayed
			if err := consume.Run(); err != nil && ctx.Err() == nil {
				b.Error("the replay failed:", err)
			}
		}
	})
	return func() float64 {
		cancel()
		replaying.Wait()
		return mebibytes(replayed.Load()) / time.Since(began).Seconds()
	}
}

// BenchmarkTierBeyondTheLocalLimit takes ten times its local limit, and serves all of it.
func BenchmarkTierBeyondTheLocalLimit(b *testing.B) {
	r := startMinIOBucket(b)
	h := startBroker(b, r.directFlags()...).createHistory(16, randomValues(b), scaled[int64](units.GiB))
	reports := []func(){
		watch(b, "fill-rss", h.residentBytes),
		watch(b, "disk", func() int64 { return h.filesBytes("") }),
		watch(b, "backlog", func() int64 { return h.tierStatus().Topics[0].UploadBacklogBytes }),
		watch(b, "raft", func() int64 { return h.filesBytes("raft") }),
	}
	began := time.Now()
	h.fill(scaled[int64](10 * units.GiB))
	b.ReportMetric(mebibytes(h.bytes)/time.Since(began).Seconds(), "fill-MiB/s")
	for _, report := range reports {
		report()
	}
	defer watch(b, "replay-rss", h.residentBytes)()
	b.ReportMetric(h.replay(), "replay-MiB/s")
	b.ReportMetric(mebibytes(h.filesBytes("")), "disk-MiB-end")
}

// BenchmarkTierSlowBesideFast keeps 10 records a second for ever, beside 20 MiB a second that are
// kept for a minute. It runs a broker on each kind of tier, side by side.
func BenchmarkTierSlowBesideFast(b *testing.B) {
	const perSecond, slowEvery = 20 * 1024, 2048
	values := randomValues(b)
	var sending sync.WaitGroup
	for name, broker := range map[string]*broker{"default": startBroker(b), "remote": startBroker(b, startMinIOBucket(b).directFlags()...)} {
		broker.run("topic", "create", "slow", "--set", "retention.ms=-1")
		broker.run("topic", "create", "fast", "--set", fmt.Sprint("retention.ms=", scaled(time.Minute).Milliseconds()))
		client, slow := broker.sender(), int64(0)
		report := watch(b, name+"-disk", func() int64 { return broker.filesBytes("") })
		sending.Go(func() {
			pace(perSecond, scaled(5*time.Minute), func(count int64) {
				if broker.send(client, "fast", 0, values.at(count)); count%slowEvery == 0 {
					broker.send(client, "slow", 0, values.at(slow))
					slow++
				}
			})
		})
		defer func() {
			report()
			require.NoError(b, client.Flush(patiently(b)))
			require.EqualValues(b, slow*units.KiB, len(broker.run("consume", "slow", "--format=raw")))
		}()
	}
	sending.Wait()
}
