package rig

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/units"
)

const (
	topic          = "power-cuts"
	numberBytes    = 8
	recordBytesMax = 512 * units.KiB
	// drainTime lets the client take in the acks that left the broker before it died.
	drainTime = 50 * time.Millisecond
)

// number is a record's place in the order of sending, from 1. Zero is no record of the rig's.
type number uint64

// value is the record's number followed by bytes that depend on it.
func (n number) value(size int64) []byte {
	value := binary.BigEndian.AppendUint64(make([]byte, 0, size+numberBytes), uint64(n))
	for filler := rand.NewPCG(uint64(n), 0); int64(len(value)) < size; {
		value = binary.BigEndian.AppendUint64(value, filler.Uint64())
	}
	return value[:size]
}

func numberOf(value []byte, size int64) number {
	if len(value) < numberBytes {
		return 0
	}
	n := number(binary.BigEndian.Uint64(value))
	if !bytes.Equal(value, n.value(size)) {
		return 0
	}
	return n
}

// client talks to one run of the broker. It is closed before the next, so that no retry can
// put back what a cut took.
type client struct {
	kafka   *kgo.Client
	address string
	config  Config
	books   *books
	refused atomic.Pointer[error]
}

func newClient(address string, config Config, books *books) (*client, error) {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(5),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(20), kgo.DisableClientMetrics())
	if err != nil {
		return nil, err
	}
	return &client{kafka: kafka, address: address, config: config, books: books}, nil
}

func (c *client) createTopic(ctx context.Context, settings map[string]string) error {
	pointers := map[string]*string{}
	for name, value := range settings {
		pointers[name] = &value
	}
	created, err := kadm.NewClient(c.kafka).CreateTopic(ctx, int32(c.config.Partitions), 1, pointers, topic)
	if err != nil {
		return fmt.Errorf("create the topic: %w %s", err, created.ErrMessage)
	}
	return nil
}

// send enters the record in the books if it is acknowledged, and then calls done.
func (c *client) send(ctx context.Context, partition int, done func(*kgo.Record, error)) {
	n, sent := c.books.next(), time.Now()
	record := &kgo.Record{Partition: int32(partition), Value: n.value(c.config.RecordBytes)}
	c.kafka.Produce(ctx, record, func(record *kgo.Record, err error) {
		if err == nil {
			c.books.acknowledge(place{record.Partition, record.Offset}, receipt{n, sent, time.Now()})
		}
		done(record, err)
	})
}

// load sends at a fixed rate, whatever the broker answers, until ctx ends.
func (c *client) load(ctx context.Context) {
	note := func(_ *kgo.Record, err error) {
		if err != nil {
			c.refused.CompareAndSwap(nil, &err)
		}
	}
	began := time.Now()
	for sent := 0; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		due := int(time.Since(began).Seconds() * float64(c.config.RecordsPerSecond))
		for ; sent < due && ctx.Err() == nil; sent++ {
			c.send(ctx, sent%c.config.Partitions, note)
		}
	}
}

// refusal is the first error that the load met.
func (c *client) refusal() error {
	if err := c.refused.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *client) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	_ = c.kafka.Flush(ctx) // Records that the dead broker never answered make it fail.
}

// close returns once no more acks can be entered in the books.
func (c *client) close() {
	c.kafka.Close()
	for c.kafka.BufferedProduceRecords() > 0 {
		time.Sleep(time.Millisecond)
	}
}

// mark appends a record to each partition and returns their offsets. A reader that reaches
// them has seen everything, which the end offsets cannot tell it if a gap lies at the end.
func (c *client) mark(ctx context.Context) (map[int32]int64, error) {
	answers := make(chan kgo.ProduceResult, c.config.Partitions)
	for partition := range c.config.Partitions {
		c.send(ctx, partition, func(record *kgo.Record, err error) { answers <- kgo.ProduceResult{Record: record, Err: err} })
	}
	ends := map[int32]int64{}
	for range c.config.Partitions {
		answer := <-answers
		if answer.Err != nil {
			return nil, fmt.Errorf("produce to partition %d: %w", answer.Record.Partition, answer.Err)
		}
		ends[answer.Record.Partition] = answer.Record.Offset
	}
	return ends, nil
}

// read returns every record up to the marks.
func (c *client) read(ctx context.Context, ends map[int32]int64) (map[place]number, error) {
	starts := map[int32]kgo.Offset{}
	for partition := range ends {
		starts[partition] = kgo.NewOffset().AtStart()
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(c.address), kgo.DisableClientMetrics(), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	records := map[place]number{}
	for unfinished := len(ends); unfinished > 0; {
		fetches := reader.PollFetches(ctx)
		if err := errors.Join(fetches.Err(), ctx.Err()); err != nil {
			return nil, fmt.Errorf("read the topic back: %w", err)
		}
		for record := range fetches.RecordsAll() {
			records[place{record.Partition, record.Offset}] = numberOf(record.Value, c.config.RecordBytes)
			if record.Offset == ends[record.Partition] {
				unfinished--
			}
		}
	}
	return records, nil
}
