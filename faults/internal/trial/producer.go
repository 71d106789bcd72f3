package trial

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/faults/internal/workload"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// connectionsMax is how many producers the partitions are spread over.
const connectionsMax = 16

// serial numbers the records of a trial. Each carries its own in its first bytes.
type serial int64

// sent is a batch, as its producer knows it.
type sent struct {
	// due is when it was meant to leave, in the world's time.
	due       time.Duration
	partition int
	first     serial
	records   int64
	bytes     int64
	// ackedAt is zero until the broker has answered with the offset.
	ackedAt time.Duration
	offset  int64
}

// producer sends each batch when it is due, however far behind the broker is.
type producer struct {
	bench       *bench
	connections []*connection
	stream      workload.Stream
	start       time.Duration
	stopped     bool
	batches     []sent
	next        serial
	// answered counts the batches from the first on that are all acknowledged.
	answered int

	noise   *rand.Rand
	values  []byte
	records []kafkawire.Record
}

func (b *bench) produce(stream workload.Stream) *producer {
	p := &producer{bench: b, stream: stream, start: b.world.Now(), noise: b.world.Rand("values")}
	for range min(b.Scenario.Workload.Arrivals.Partitions(), connectionsMax) {
		p.connections = append(p.connections, b.dial())
	}
	p.schedule()
	return p
}

func (p *producer) schedule() {
	batch, w := p.stream(), p.bench.world
	w.After(p.start+batch.At-w.Now(), func() {
		if !p.stopped {
			p.send(batch)
			p.schedule()
		}
	})
}

func (p *producer) send(batch workload.Batch) {
	place, first := len(p.batches), p.next
	encoded, bytes := p.encode(batch.Sizes)
	p.batches = append(p.batches, sent{due: p.start + batch.At, partition: batch.Partition, first: first, records: int64(len(batch.Sizes)), bytes: bytes})

	request := &kmsg.ProduceRequest{Version: 8, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(batch.Partition), Records: encoded}},
	}}}
	call(p.connections[batch.Partition%len(p.connections)], request, func(response *kmsg.ProduceResponse) {
		if answer := response.Topics[0].Partitions[0]; p.bench.check("producing", answer.ErrorCode) {
			p.batches[place].ackedAt, p.batches[place].offset = p.bench.world.Now(), answer.BaseOffset
		}
		for p.answered < len(p.batches) && p.batches[p.answered].ackedAt > 0 {
			p.answered++
		}
	})
}

func (p *producer) encode(sizes []int) (encoded []byte, bytes int64) {
	for _, size := range sizes {
		bytes += int64(size)
	}
	p.values, p.records = slices.Grow(p.values[:0], int(bytes)), p.records[:0]
	rest, millis := p.values[:bytes], world.Epoch().Add(p.bench.world.Now()).UnixMilli()
	if p.bench.bucket != nil {
		scramble(rest, p.noise)
	}
	for _, size := range sizes {
		binary.BigEndian.PutUint64(rest, uint64(p.next))
		p.records = append(p.records, kafkawire.Record{Millis: millis, Value: rest[:size]})
		rest, p.next = rest[size:], p.next+1
	}
	return kafkawire.Batch{Records: p.records}.Encode(), bytes
}
