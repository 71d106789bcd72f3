package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

const loadPartitions = 4

// load is an idempotent producer that numbers the records of each partition from zero.
type load struct {
	t                  testing.TB
	topic              string
	client             *kgo.Client
	stopped            atomic.Bool
	sending            sync.WaitGroup
	sent, acknowledged atomic.Int64
	// offsets has, for each partition, the offset that each record was acknowledged at.
	offsets [loadPartitions][]int64
}

func numbered(number int) []byte { return fmt.Appendf(nil, "%0100d", number) }

func startLoad(b *broker, topic string) *load { return startPacedLoad(b, topic, 0) }

// startPacedLoad pauses after each record for every partition, to leave the processors to others.
func startPacedLoad(b *broker, topic string, pause time.Duration) *load {
	l := &load{t: b.t, topic: topic, client: b.client(kgo.DefaultProduceTopic(topic), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MaxBufferedRecords(200),
		kgo.ProducerBatchMaxBytes(1024), kgo.StopProducerOnDataLossDetected())}
	l.sending.Go(func() {
		for i := 0; !l.stopped.Load(); i++ {
			l.sent.Add(1)
			l.client.Produce(context.Background(), &kgo.Record{Partition: int32(i % loadPartitions), Value: numbered(i / loadPartitions)}, l.settle)
			if i%loadPartitions == loadPartitions-1 {
				time.Sleep(pause)
			}
		}
	})
	b.t.Cleanup(func() {
		l.stopped.Store(true)
		l.client.Close()
		l.sending.Wait()
	})
	return l
}

func (l *load) settle(record *kgo.Record, err error) {
	if l.t.Context().Err() == nil && assert.NoError(l.t, err) {
		l.offsets[record.Partition] = append(l.offsets[record.Partition], record.Offset)
		l.acknowledged.Add(1)
	}
}

func (l *load) awaitMore(count int64) {
	goal := l.acknowledged.Load() + count
	require.Eventually(l.t, func() bool { return l.acknowledged.Load() >= goal }, patience, time.Millisecond)
}

func (l *load) finish() {
	l.stopped.Store(true)
	l.sending.Wait()
	require.NoError(l.t, l.client.Flush(patiently(l.t)))
}

// requireAllStored follows finish. Every record has been acknowledged by then, so the log holds those and no more.
func (l *load) requireAllStored(b *broker) {
	reader := b.client(kgo.ConsumeTopics(l.topic))
	var read [loadPartitions][]int64
	for left := int(l.acknowledged.Load()); left > 0; {
		for _, record := range poll(l.t, reader, left) {
			require.Equal(l.t, string(numbered(len(read[record.Partition]))), string(record.Value))
			read[record.Partition] = append(read[record.Partition], record.Offset)
			left--
		}
	}
	require.Equal(l.t, l.offsets, read)
	require.EqualValues(l.t, l.acknowledged.Load(), strings.Count(b.run("consume", l.topic), "\n"))
}

func TestTwentyKillsLoseNoAcknowledgedRecordOrCommit(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.run("topic", "create", "orders", "--partitions", strconv.Itoa(loadPartitions))
	load := startLoad(b, "orders")

	var next [loadPartitions]int
	for round := range 20 {
		load.awaitMore(int64(300 + 37*round))
		// A static member takes the place of the last one without waiting for its session to end.
		member := b.client(kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("billing"), kgo.InstanceID("only"), kgo.DisableAutoCommit())
		records := poll(t, member, 250)
		for _, record := range records {
			require.Equal(t, string(numbered(next[record.Partition])), string(record.Value), "the group resumes where it committed")
			next[record.Partition]++
		}
		require.NoError(t, member.CommitRecords(patiently(t), records...))
		b.Kill()
		b.restart()
		member.Close()
	}
	load.finish()
	load.requireAllStored(b)
	require.JSONEq(t, "[]", b.admin("losses", "--json"))
}

func TestKillUnderAcksOneLeavesAGapInTheLedger(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.run("topic", "create", "logs")
	producer := b.client(append(kafkaclient.AcksLeader.Options(), kgo.DefaultProduceTopic("logs"))...)
	require.NoError(t, producer.ProduceSync(patiently(t), kgo.StringRecord("one"), kgo.StringRecord("two")).FirstErr())
	b.Kill()
	b.restart()

	losses := decode[[]struct {
		Topic string `json:"topic"`
		First int64  `json:"first_offset"`
		Last  int64  `json:"last_offset"`
		Cause string `json:"cause"`
	}](t, b.admin("losses", "--json"))
	require.Len(t, losses, 1)
	gap := losses[0]
	require.Equal(t, "logs", gap.Topic)
	require.EqualValues(t, 2, gap.First, "what was written survives a kill")
	require.NotEmpty(t, gap.Cause)
	require.Regexp(t, fmt.Sprintf(`logs +0 +2 +%d .*%s`, gap.Last, gap.Cause), b.admin("losses"))

	after := kgo.StringRecord("three")
	require.NoError(t, producer.ProduceSync(patiently(t), after).FirstErr())
	require.Equal(t, gap.Last+1, after.Offset, "no offset of the gap is used")
	require.Equal(t, "one\ntwo\nthree\n", b.run("consume", "logs"))
}
