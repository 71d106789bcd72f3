package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/internal/units"
)

var (
	viewsMiB        = flag.Int("views.mib", 512, "the size of the topic before compression")
	viewsPartitions = flag.Int("views.partitions", 4, "its partitions")
)

var viewPools pools

const viewKinds, viewValueBytes = 100, units.KiB

// BenchmarkViews has 100 groups each take one kind in 100 from an lz4 topic: from Sluice through
// views, and from Apache Kafka by filtering on the client. Every batch has every kind, so no
// summary helps. Both get the same records and clients, and a first round on a smaller topic to
// warm up. The clock runs from the making of the clients until the last has its last record.
func BenchmarkViews(b *testing.B) {
	b.Run("sluice", func(b *testing.B) {
		binary := filepath.Join(b.TempDir(), "sluice")
		output, err := exec.Command("go", "build", "-o", binary, "../sluice").CombinedOutput()
		require.NoError(b, err, "%s", output)
		broker, err := brokerprocess.StartSluice(b.Context(), binary, b.TempDir(), brokerprocess.AnyPort)
		require.NoError(b, err)
		defer broker.Kill()
		fanOut{b, broker.Brokers, true}.measure()
	})
	b.Run("kafka", func(b *testing.B) {
		broker, err := startKafka(b.Context(), b.TempDir(), nil)
		require.NoError(b, err)
		defer broker.Kill()
		fanOut{b, broker.address, false}.measure()
	})
}

type fanOut struct {
	*testing.B
	address string
	viewed  bool
}

func (f fanOut) measure() {
	perKind := *viewsMiB * units.MiB / viewValueBytes / viewKinds
	f.fill("warm", perKind/16+1)
	f.fill("events", perKind)
	_, err := f.readAll("warm", perKind/16+1, 0)
	require.NoError(f, err)
	var received, rounds int64
	for ; f.Loop(); rounds++ {
		bytes, err := f.readAll("events", perKind, rounds)
		require.NoError(f, err)
		received += bytes
	}
	f.ReportMetric(float64(received/rounds)/units.MiB, "MiB-sent")
	f.ReportMetric(float64(received/rounds)/float64(perKind*viewKinds*viewValueBytes), "sent/matched")
}

func viewName(topic string, kind int) string { return fmt.Sprint(topic, "-", kind) }

// fill writes text that lz4 shrinks to about a third, as it does a log.
func (f fanOut) fill(topic string, perKind int) {
	client, err := kafkaclient.Dial(f.Context(), []string{f.address}, time.Minute,
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(256*units.KiB), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(f, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(f.Context(), int32(*viewsPartitions), 1, nil, topic)
	require.NoError(f, err)
	for kind := 0; kind < viewKinds && f.viewed; kind++ {
		filter := fmt.Sprintf(`headers.kind == "%d"`, kind)
		_, err := admin.CreateTopic(f.Context(), -1, -1, map[string]*string{"view.of": &topic, "view.filter": &filter}, viewName(topic, kind))
		require.NoError(f, err)
	}
	random, failure := rand.New(rand.NewPCG(1, 1)), kgo.AbortingFirstErrPromise(client)
	for round := range perKind {
		for _, kind := range random.Perm(viewKinds) {
			value := make([]byte, 0, viewValueBytes+128)
			for len(value) < viewValueBytes {
				value = fmt.Appendf(value, "%06d INFO dfs.DataNode$PacketResponder: Received block blk_%d of size %d from /10.250.%d.%d\n",
					round, random.Uint32(), random.IntN(1<<16), random.IntN(16), random.IntN(256))
			}
			client.Produce(f.Context(), &kgo.Record{Topic: topic, Partition: int32(round % *viewsPartitions), Value: value[:viewValueBytes],
				Headers: []kgo.RecordHeader{{Key: "kind", Value: strconv.AppendInt(nil, int64(kind), 10)}}}, failure.Promise())
		}
	}
	require.NoError(f, failure.Err())
}

// readAll gives the bytes that the groups' connections have received, of whatever request.
func (f fanOut) readAll(topic string, perKind int, round int64) (int64, error) {
	var received byteCounter
	group, ctx := errgroup.WithContext(f.Context())
	for kind := range viewKinds {
		from := topic
		if f.viewed {
			from = viewName(topic, kind)
		}
		group.Go(func() error {
			client, err := kgo.NewClient(kgo.SeedBrokers(f.address), kgo.DisableClientMetrics(), kgo.WithHooks(&received), kgo.WithPools(&viewPools),
				kgo.ConsumeTopics(from), kgo.ConsumerGroup(fmt.Sprint(viewName(topic, kind), "-", round)),
				kgo.FetchMaxWait(500*time.Millisecond))
			if err != nil {
				return err
			}
			defer func() { go client.Close() }()
			return takeKind(ctx, client, strconv.Itoa(kind), perKind)
		})
	}
	err := group.Wait()
	return received.Load(), err
}

func takeKind(ctx context.Context, client *kgo.Client, kind string, count int) error {
	for count > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if string(record.Headers[0].Value) == kind {
				count--
			}
			record.Recycle()
		}
	}
	return nil
}

type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, bytes int, _, _ time.Duration, _ error) {
	c.Add(int64(bytes))
}
