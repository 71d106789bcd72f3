package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/core"
)

const (
	streamPartitions = 3
	numberDigits     = 10
	// auditOverlap is how old a record must be for an audit to be its last. A younger one may still be
	// exposed to the next fault.
	auditOverlap = 5 * time.Second
)

// guarantee is what a topic of the soak is told about its acknowledged records.
type guarantee struct {
	topic, level, failover string
	// lostTo is the one cause for which a record may be missing, if the ledger says so.
	lostTo string
}

var soakGuarantees = []guarantee{
	{topic: "memory", level: "memory", lostTo: "unclean_stop"},
	{topic: "written", level: "written"},
	{topic: "synced", level: "synced"},
	{topic: "auto", level: "synced", failover: "auto", lostTo: "failover"},
	{topic: "tier", level: "tier"},
}

func (p guarantee) idempotent() bool { return p.level == "synced" || p.level == "tier" }

// stream is a topic with a producer and two checks. A group reads along, and must skip nothing. An audit
// reads again after each fault, since what the group has seen may have been lost afterwards.
type stream struct {
	guarantee
	broker     *broker
	t          testing.TB
	valueBytes int
	producer   *kgo.Client
	stop       func()

	mutex sync.Mutex
	lanes [streamPartitions]lane
}

// lane is one partition's records, by their numbers.
type lane struct {
	records []fate
	// Records are acknowledged in order, and those below audited are not read again.
	acknowledged, audited int
}

type fate struct {
	offset     int64
	at         time.Time
	seen, lost bool
}

func startStream(b *broker, p guarantee, valueBytes int) *stream {
	create := []string{"topic", "create", p.topic, "-p", fmt.Sprint(streamPartitions), "--set", "durability=" + p.level,
		"--set", "message.timestamp.type=LogAppendTime", "--set", "local.retention.ms=10000",
		"--set", fmt.Sprint("retention.ms=", soakRetention.Milliseconds())}
	if p.failover != "" {
		create = append(create, "--set", "failover="+p.failover)
	}
	b.run(create...)
	acks := kafkaclient.AcksLeader
	if p.idempotent() {
		acks = kafkaclient.AcksAll
	}
	s := &stream{guarantee: p, broker: b, t: b.t, valueBytes: valueBytes, stop: func() {}}
	s.producer = s.client(append(acks.Options(), kgo.DefaultProduceTopic(p.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(50*time.Millisecond), kgo.MaxBufferedRecords(100_000))...)
	member := s.client(kgo.ConsumeTopics(p.topic), kgo.ConsumerGroup(p.topic+"-readers"), kgo.AutoCommitInterval(time.Second),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxWait(500*time.Millisecond))
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx := b.t.Context(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			member.PollFetches(ctx).EachRecord(s.see)
		}
	})
	b.t.Cleanup(reading.Wait)
	return s
}

// client pauses between its tries, so that a fault does not set it spinning.
func (s *stream) client(options ...kgo.Opt) *kgo.Client {
	const pause = 200 * time.Millisecond
	return s.broker.client(append(options, kgo.MetadataMinAge(pause), kgo.RetryBackoffFn(func(int) time.Duration { return pause }))...)
}

// value is a record's number, 200 bytes that follow from it, and zeros.
func (s *stream) value(partition int32, number int) []byte {
	value := make([]byte, s.valueBytes)
	copy(value, fmt.Sprintf("%0*d", numberDigits, number))
	var seed [32]byte
	copy(seed[:], fmt.Sprint(s.topic, partition, number))
	_, _ = rand.NewChaCha8(seed).Read(value[numberDigits:][:200])
	return value
}

func (s *stream) numberOf(r *kgo.Record) (number int, sound bool) {
	number, err := strconv.Atoi(string(r.Value[:min(len(r.Value), numberDigits)]))
	sound = err == nil && bytes.Equal(r.Value, s.value(r.Partition, number))
	return number, assert.True(s.t, sound, "%s/%d has at %d what was never sent", s.topic, r.Partition, r.Offset)
}

// send holds the mutex, so that records reach the producer in the order of their numbers.
func (s *stream) send(partition int32) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	l := &s.lanes[partition]
	number := len(l.records)
	l.records = append(l.records, fate{})
	s.producer.TryProduce(context.Background(), &kgo.Record{Partition: partition, Value: s.value(partition, number)}, func(r *kgo.Record, err error) {
		if s.t.Context().Err() != nil || !assert.NoError(s.t, err, s.topic) {
			return
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		assert.Equal(s.t, l.acknowledged, number, "the order of acknowledgements")
		l.records[number].offset, l.records[number].at = r.Offset, time.Now()
		l.acknowledged++
	})
}

func (s *stream) sendSteadily(perSecond float64) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var sending sync.WaitGroup
	sending.Go(func() {
		for began, count := time.Now(), 0; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
			for ; count < int(time.Since(began).Seconds()*perSecond); count++ {
				s.send(int32(count % streamPartitions))
			}
		}
	})
	s.stop = func() { cancel(); sending.Wait() }
	s.t.Cleanup(s.stop)
}

// burst sends until that many records are on their way.
func (s *stream) burst(partition int32, count int64) {
	for range count - s.producer.BufferedProduceRecords() {
		s.send(partition)
	}
}

func (s *stream) owner(partition int32) core.NodeID {
	client := s.client()
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(patiently(s.t), s.topic)
	require.NoError(s.t, err)
	return core.NodeID(topics[s.topic].Partitions[partition].Leader)
}

func (s *stream) see(r *kgo.Record) {
	if number, sound := s.numberOf(r); sound {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.lanes[r.Partition].records[number].seen = true
	}
}

// probe returns once each partition has acknowledged a new record, and the group has read it.
func (s *stream) probe() {
	var goals [streamPartitions]int
	for partition := range int32(streamPartitions) {
		s.send(partition)
		s.mutex.Lock()
		goals[partition] = len(s.lanes[partition].records)
		s.mutex.Unlock()
	}
	for partition, goal := range goals {
		l := &s.lanes[partition]
		require.Eventually(s.t, func() bool {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			return l.acknowledged >= goal && l.records[goal-1].seen
		}, patience, 10*time.Millisecond, "%s/%d is stuck", s.topic, partition)
	}
}

// audit follows probe. Each record must be at the offset of its acknowledgement, and in a gap only if it is not.
func (s *stream) audit() {
	var due [streamPartitions][]fate
	var first [streamPartitions]int
	from := map[int32]kgo.Offset{}
	s.mutex.Lock()
	for partition, l := range s.lanes {
		first[partition], due[partition] = l.audited, slices.Clone(l.records[l.audited:l.acknowledged])
		from[int32(partition)] = kgo.NoResetOffset().At(due[partition][0].offset)
	}
	s.mutex.Unlock()
	stored, ledger := s.readBack(from, due), s.broker.losses(s.topic)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	for partition, records := range due {
		l := &s.lanes[partition]
		for at, record := range records {
			number, found := stored[partition][record.offset]
			gap := slices.IndexFunc(ledger, func(loss core.Loss) bool {
				return int(loss.Partition) == partition && loss.FirstOffset <= record.offset && record.offset <= loss.LastOffset
			})
			kept := found && number == first[partition]+at && gap < 0
			excused := !found && gap >= 0 && ledger[gap].Cause == s.lostTo
			if !kept && !excused {
				s.t.Fatalf("%s/%d acknowledged record %d at %d, %s ago; found %t, as record %d; the ledger: %+v",
					s.topic, partition, first[partition]+at, record.offset, time.Since(record.at), found, number, ledger)
			}
			if l.records[first[partition]+at].lost = !found; time.Since(record.at) > auditOverlap {
				l.audited++
			}
		}
	}
}

// readBack gives the number of the record at each offset, through the last that is due.
func (s *stream) readBack(from map[int32]kgo.Offset, due [streamPartitions][]fate) (stored [streamPartitions]map[int64]int) {
	reader, ctx := s.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: from})), patiently(s.t)
	defer reader.Close()
	var previous [streamPartitions]int
	for partition := range stored {
		stored[partition], previous[partition] = map[int64]int{}, -1
	}
	for len(from) > 0 {
		fetches := reader.PollFetches(ctx)
		require.NoError(s.t, errors.Join(fetches.Err(), ctx.Err()), s.topic)
		fetches.EachRecord(func(r *kgo.Record) {
			number, _ := s.numberOf(r)
			if s.idempotent() && s.lostTo == "" && number <= previous[r.Partition] {
				s.t.Fatalf("%s/%d has record %d after %d, at %d", s.topic, r.Partition, number, previous[r.Partition], r.Offset)
			}
			stored[r.Partition][r.Offset], previous[r.Partition] = number, number
			if records := due[r.Partition]; r.Offset >= records[len(records)-1].offset {
				delete(from, r.Partition)
			}
		})
	}
	return stored
}

// finish ends the load, and checks that the group has read every record that was not lost.
func (s *stream) finish(b *testing.B) {
	s.stop()
	s.probe()
	s.audit()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var acknowledged, lost float64
	for partition, l := range s.lanes {
		for number, record := range l.records {
			if acknowledged++; record.lost {
				lost++
			} else if !record.seen {
				b.Fatalf("the group skipped record %d of %s/%d, at %d", number, s.topic, partition, record.offset)
			}
		}
	}
	b.ReportMetric(acknowledged, s.topic+"-acknowledged")
	b.ReportMetric(lost, s.topic+"-lost")
}
