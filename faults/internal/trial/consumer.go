package trial

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
)

const (
	// followBytes lets one fetch catch up on a whole pause. readBackBytes fits a processor's cache.
	followBytes, readBackBytes = 32 * units.MiB, 256 * units.KiB
	retryPause                 = 100 * time.Millisecond
	fetchWait                  = 500 * time.Millisecond
)

// consumer reads every partition from its start.
type consumer struct {
	bench      *bench
	connection *connection
	fetchBytes int32
	// positions has the offset after the last record read in each partition.
	positions []int64
	// behind means that the last reply left records unread. One from a slow tier may even be empty.
	behind bool
	// patient tries again after a retriable error, which a slow tier can cause.
	patient bool
	// visit, if set, sees each record.
	visit func(partition int, record kafkawire.Record)
}

func (b *bench) newConsumer(fetchBytes int32) *consumer {
	return &consumer{bench: b, connection: b.dial(), fetchBytes: fetchBytes, positions: make([]int64, b.Scenario.Workload.Arrivals.Partitions())}
}

// follow reads as an application does, with a pause between its fetches.
func (b *bench) follow() *consumer {
	c, pause := b.newConsumer(followBytes), b.Scenario.Workload.PollInterval
	var poll func()
	poll = func() { c.fetch(func(bool) { b.world.After(pause, poll) }) }
	b.world.After(time.Duration(b.world.Rand("consumer").Float64()*float64(pause)), poll)
	return c
}

// place is where a record is.
type place struct {
	partition int
	offset    int64
}

// readBack returns the place of each of the first count records. That of a missing one has
// the partition -1.
func (b *bench) readBack(count serial) ([]place, error) {
	places := make([]place, count)
	for i := range places {
		places[i].partition = -1
	}
	c := b.newConsumer(readBackBytes)
	c.patient = b.bucket != nil
	c.visit = func(partition int, record kafkawire.Record) {
		if len(record.Value) < 8 || binary.BigEndian.Uint64(record.Value) >= uint64(count) {
			b.fail(fmt.Errorf("the record at offset %d of partition %d was never produced", record.Offset, partition))
			return
		}
		places[binary.BigEndian.Uint64(record.Value)] = place{partition, record.Offset}
	}
	ended := false
	var next func(advanced bool)
	next = func(advanced bool) {
		switch {
		case advanced:
			c.fetch(next)
		case c.behind:
			b.world.After(retryPause, func() { c.fetch(next) })
		default:
			ended = true
		}
	}
	next(true)
	return places, b.await("reading back", func() bool { return ended })
}

func (c *consumer) fetch(done func(advanced bool)) {
	partitions := make([]kmsg.FetchRequestTopicPartition, len(c.positions))
	for i, position := range c.positions {
		partitions[i] = kmsg.FetchRequestTopicPartition{Partition: int32(i), FetchOffset: position, PartitionMaxBytes: c.fetchBytes}
	}
	request := &kmsg.FetchRequest{Version: 6, ReplicaID: -1, MaxWaitMillis: int32(fetchWait.Milliseconds()), MinBytes: 1, MaxBytes: c.fetchBytes,
		Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: partitions}}}
	call(c.connection, request, func(response *kmsg.FetchResponse) {
		advanced := false
		c.behind = false
		for _, answer := range response.Topics[0].Partitions {
			advanced = c.take(answer) || advanced
		}
		done(advanced)
	})
}

func (c *consumer) take(answer kmsg.FetchResponseTopicPartition) (advanced bool) {
	if c.patient && kerr.IsRetriable(kerr.ErrorForCode(answer.ErrorCode)) {
		c.behind = true
		return false
	}
	if !c.bench.check("fetching", answer.ErrorCode) {
		return false
	}
	batches, err := kafkawire.ReadBatches(answer.RecordBatches)
	if err != nil {
		c.bench.fail(fmt.Errorf("fetching: %w", err))
	}
	position := &c.positions[answer.Partition]
	for _, batch := range batches {
		for _, record := range batch.Records {
			if record.Offset < *position {
				continue
			}
			*position, advanced = record.Offset+1, true
			if c.visit != nil {
				c.visit(int(answer.Partition), record)
			}
		}
	}
	c.behind = c.behind || *position < answer.HighWatermark
	return advanced
}
