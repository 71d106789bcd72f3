package main

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

// stint is one stretch of one connection's producing. It ends at the first limit it meets.
type stint struct {
	start, end time.Duration // since the run began
	records    int64
	bytes      int64
	sticky     int
	interval   float64 // nanoseconds between records, or 0 for no pause
	stopped    func() bool
}

func unlimited(start time.Duration) stint {
	return stint{start: start, end: math.MaxInt64, records: math.MaxInt64, bytes: math.MaxInt64, sticky: 1, stopped: func() bool { return false }}
}

// producer is one connection. It allocates its records once, and they go round between it
// and the client, which is also what bounds how many are in flight.
type producer struct {
	run    *run
	number int
	client *kgo.Client

	// Only the producing goroutine touches these, and the run between stints.
	sequences   []int64
	partition   int
	spare       []*kgo.Record
	sent, bytes int64

	mutex    sync.Mutex
	refilled sync.Cond
	returned []*kgo.Record
	latency  latencies

	answered, requests atomic.Int64
}

func newProducer(ctx context.Context, r *run, number int) (p *producer, err error) {
	p = &producer{
		run: r, number: number,
		sequences: make([]int64, r.partitionsTotal()), partition: number * r.partitionsTotal() / r.connections,
	}
	p.refilled.L = &p.mutex
	records, keys := make([]kgo.Record, r.inFlight), make([]byte, r.inFlight*keySize)
	for i := range records {
		records[i].Key = keys[i*keySize:][:keySize]
		p.spare = append(p.spare, &records[i])
	}
	options := append(r.acks.Options(), r.codec.Option(), kgo.WithHooks(p),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(r.linger),
		kgo.ProducerBatchMaxBytes(int32(r.batchSize)),
		kgo.BrokerMaxWriteBytes(int32(r.requestSize)),
		kgo.ProduceRequestTimeout(r.timeout),
		kgo.MaxBufferedRecords(math.MaxInt32))
	if r.acks != kafkaclient.AcksAll {
		// As many as an idempotent producer has, and as Java's has by default.
		options = append(options, kgo.MaxProduceRequestsInflightPerBroker(5))
	}
	p.client, err = r.dial(ctx, options...)
	return p, err
}

// OnBrokerWrite is franz-go's hook for each request sent.
func (p *producer) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if kmsg.Key(key) == kmsg.Produce {
		p.requests.Add(1)
	}
}

// produce returns when the stint's last record has been handed to the client. At a fixed rate
// it sends every record that was due within the stint, however late it has become.
func (p *producer) produce(ctx context.Context, s stint) {
	const recordsPerClockReading = 64
	promise := p.settle
	var wall time.Time
	var now time.Duration
	for count, bytes := int64(0), int64(0); count < s.records && bytes < s.bytes; count++ {
		due := s.start + time.Duration(float64(count)*s.interval)
		if due >= s.end {
			return
		}
		if len(p.spare) == 0 || due > now || count%recordsPerClockReading == 0 {
			p.refill()
			if !p.awaitDue(ctx, s, due) {
				return
			}
			wall = time.Now()
			if now = wall.Sub(p.run.began); s.interval == 0 && now >= s.end {
				return
			}
		}
		if s.interval == 0 {
			due = now
		}
		record := p.next(due, wall)
		bytes += int64(keySize + len(record.Value))
		p.client.Produce(context.Background(), record, promise)
		if (count+1)%int64(s.sticky) == 0 {
			p.partition = (p.partition + 1) % len(p.sequences)
		}
	}
}

// awaitDue is false if the stint is stopped first.
func (p *producer) awaitDue(ctx context.Context, s stint, due time.Duration) bool {
	for ctx.Err() == nil && !s.stopped() {
		left := due - p.run.clock()
		if left <= 0 {
			return true
		}
		time.Sleep(min(left, 100*time.Millisecond))
	}
	return false
}

// refill waits for a spare record, and takes all there are so that the lock is seldom needed.
func (p *producer) refill() {
	if len(p.spare) > 0 {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for len(p.returned) == 0 {
		p.refilled.Wait()
	}
	p.spare, p.returned = p.returned, p.spare
}

func (p *producer) next(due time.Duration, wall time.Time) *kgo.Record {
	record := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	stamp := stamp{p.number, p.sequences[p.partition], due}
	stamp.put(record.Key)
	record.Value = p.run.payload.value(p.partition, stamp)
	record.Topic, record.Partition = p.run.topicNames[p.partition/p.run.partitions], int32(p.partition%p.run.partitions)
	record.Timestamp = wall
	p.sequences[p.partition]++
	p.sent++
	p.bytes += int64(keySize + len(record.Value))
	return record
}

func (p *producer) settle(record *kgo.Record, err error) {
	if err != nil {
		p.run.fail(fmt.Errorf("produce to %s: %w", record.Topic, kafkaclient.Explain(err, "")))
	}
	p.mutex.Lock()
	if p.run.rate > 0 {
		if due := readStamp(record.Key).due; p.run.isMeasured(due) {
			p.latency.add(p.run.clock() - due)
		}
	}
	p.returned = append(p.returned, record)
	p.mutex.Unlock()
	p.refilled.Signal()
	p.answered.Add(1)
}
