package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/s3test"
	"github.com/sluice/sluice/internal/units"
)

var scale = flag.Float64("scale", 1, "multiplies the sizes and durations of the benchmarks")

func scaled[N ~int64](amount N) N { return N(float64(amount) * *scale) }

func mebibytes(bytes int64) float64 { return float64(bytes) / units.MiB }

// startMinIOBucket skips without MinIO, since the fake keeps its objects in this process's memory.
func startMinIOBucket(b *testing.B) remote {
	if os.Getenv(s3test.EndpointVariable) == "" {
		b.Skipf("%s names no MinIO", s3test.EndpointVariable)
	}
	b.ReportMetric(0, "ns/op")
	return startRemote(b)
}

// directFlags leaves out the proxy, and the CPU that it costs.
func (r remote) directFlags() []string { return r.flags("--s3-endpoint=" + r.Endpoint) }

func logFiles(b *testing.B) []string {
	folder := os.Getenv("SLUICE_LOGS")
	if folder == "" {
		b.Skip("SLUICE_LOGS names no folder of .log files")
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.log"))
	require.NoError(b, err)
	require.NotEmpty(b, paths, "no .log files in %s", folder)
	return paths
}

// values is what the records of each partition hold in turn. It repeats only after more than a block.
type values [][]byte

func randomValues(*testing.B) (all values) {
	random := rand.NewChaCha8([32]byte{})
	for range 4099 {
		value := make([]byte, units.KiB)
		_, _ = random.Read(value)
		all = append(all, value)
	}
	return all
}

func linesOf(b *testing.B, paths ...string) (all values) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(b, err)
		for line := range bytes.Lines(text) {
			all = append(all, bytes.TrimRight(line, "\r\n"))
		}
	}
	return all
}

func logValues(b *testing.B) values { return linesOf(b, logFiles(b)...) }

func (v values) at(offset int64) []byte { return v[offset%int64(len(v))] }

// history is a topic that a benchmark fills and reads back.
type history struct {
	*broker
	partitions     int64
	values         values
	records, bytes int64
	// sticky is how many records in a row go to one partition.
	sticky int64
}

func (b *broker) createHistory(partitions int64, values values, localBytes int64) *history {
	b.run("topic", "create", "history", "-p", fmt.Sprint(partitions), "--set", fmt.Sprint("local.retention.bytes=", localBytes/partitions))
	return &history{broker: b, partitions: partitions, values: values, sticky: 1}
}

func (b *broker) sender(options ...kgo.Opt) *kgo.Client {
	return b.client(append(append(kafkaclient.AcksLeader.Options(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(50_000), kgo.MaxBufferedBytes(16*units.MiB)), options...)...)
}

func (b *broker) send(client *kgo.Client, topic string, partition int64, value []byte) {
	client.Produce(context.Background(), &kgo.Record{Topic: topic, Partition: int32(partition), Value: value}, func(_ *kgo.Record, err error) {
		if err != nil && b.t.Context().Err() == nil {
			b.t.Error(err)
		}
	})
}

// fill sends as fast as the broker takes it, and waits until the tier has it all.
func (h *history) fill(bytes int64) {
	h.extend(bytes)
	h.admin("tier", "flush")
}

// extend sends until the topic has that many bytes in all.
func (h *history) extend(bytes int64) {
	client := h.sender()
	for ; h.bytes < bytes && !h.t.Failed(); h.records++ {
		turn := h.records / h.sticky
		value := h.values.at(turn/h.partitions*h.sticky + h.records%h.sticky)
		h.send(client, "history", turn%h.partitions, value)
		h.bytes += int64(len(value))
	}
	require.NoError(h.t, client.Flush(patiently(h.t)))
}

// awaitEviction returns once a replay would be served by the tier.
func (h *history) awaitEviction() {
	h.awaitTier(func(s core.TierStatus) bool { return s.Topics[0].LocalBytes <= h.partitions*units.MiB })
}

// replay checks every record, and gives the MiB of values read in a second.
func (h *history) replay() float64 {
	client, next := h.client(kgo.ConsumeTopics("history"), kgo.FetchMaxPartitionBytes(8*units.MiB)), make([]int64, h.partitions)
	defer client.Close()
	began := time.Now()
	for left := h.records; left > 0; {
		fetches := client.PollFetches(patiently(h.t))
		require.NoError(h.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset != next[r.Partition] || !bytes.Equal(r.Value, h.values.at(r.Offset)) {
				h.t.Fatalf("offset %d of partition %d is not record %d as it was sent", r.Offset, r.Partition, next[r.Partition])
			}
			next[r.Partition]++
			left--
		})
	}
	return mebibytes(h.bytes) / time.Since(began).Seconds()
}

// pace calls step so many times a second, for that long.
func pace(perSecond float64, length time.Duration, step func(count int64)) {
	for began, count := time.Now(), int64(0); time.Since(began) < length; time.Sleep(10 * time.Millisecond) {
		for due := int64(time.Since(began).Seconds() * perSecond); count < due; count++ {
			step(count)
		}
	}
}

// watch samples a size until the function that it returns is called. That reports the greatest
// in each quarter of the time, so that growth shows.
func watch(b *testing.B, name string, size func() int64) (report func()) {
	var samples []int64
	var sampling sync.WaitGroup
	ctx, cancel := context.WithCancel(b.Context())
	sampling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			samples = append(samples, size())
		}
	})
	return func() {
		cancel()
		sampling.Wait()
		var peaks [4]int64
		for i, sample := range samples {
			quarter := i * len(peaks) / len(samples)
			peaks[quarter] = max(peaks[quarter], sample)
		}
		for quarter, peak := range peaks {
			b.ReportMetric(mebibytes(peak), fmt.Sprintf("%s-MiB-q%d", name, quarter+1))
		}
	}
}

// filesBytes sums the broker's files whose path within its directory has that prefix.
func (b *broker) filesBytes(prefix string) (total int64) {
	_ = filepath.Walk(b.directory, func(path string, info fs.FileInfo, err error) error {
		if err == nil && strings.HasPrefix(path, b.directory+"/"+prefix) { // A file may go while it is walked.
			total += info.Size()
		}
		return nil
	})
	return total
}

// residentBytes needs Linux.
func (b *broker) residentBytes() int64 {
	var mapped, resident int64
	text, err := os.ReadFile("/proc/" + strconv.Itoa(b.ID()) + "/statm")
	if err == nil {
		_, err = fmt.Sscan(string(text), &mapped, &resident)
	}
	assert.NoError(b.t, err)
	return resident * int64(os.Getpagesize())
}
