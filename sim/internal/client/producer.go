package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

// inFlightMax is the most requests that a stock idempotent producer has unanswered.
const inFlightMax = 5

// producer sends bursts of pipelined requests. An idempotent one sends each batch until it is
// acknowledged. Any other sends it once.
type producer struct {
	*actor
	acks       int16
	idempotent bool
	// stream is nil until the producer has an id.
	stream    *check.Stream
	epoch     int16
	sequences map[*check.Partition]int32
	// givenUp has the partitions in whose sequences the producer has itself left a hole.
	givenUp []*check.Partition
	// left is how many more batches it means to send.
	left int
}

type outgoing struct {
	*check.Batch
	encoded []byte
	tries   int
	done    bool
}

func newProducer(a *actor) *producer {
	w := a.mix.Workload
	p := &producer{actor: a, acks: mix.OneOf(a.r, w.Acks...), left: w.Batches / w.Producers}
	p.idempotent = p.acks != 0 && a.r.Chance(0.7)
	return p
}

func (p *producer) run() {
	w := p.mix.Workload
	for !p.stopping {
		before, gap := p.left, p.r.Duration(10*time.Microsecond, 20*time.Millisecond)
		for requests := p.r.Size(1, w.Burst); requests > 0 && p.left > 0 && !p.stopping; {
			count := min(requests, 1+p.r.IntN(inFlightMax))
			p.round(count, gap)
			requests -= count
		}
		// The pause spreads the batches that are left over the time that is left.
		pause := max(p.mix.Storm-p.world.Now(), time.Second) * time.Duration(before-p.left+1) / time.Duration(max(before, 0)+1)
		if !w.Steady {
			pause = time.Duration(p.r.Int64N(int64(2*pause) + 1))
		}
		p.rest(pause)
	}
	// After any storm a producer can still write.
	for !p.round(inFlightMax, 0) {
		p.backOff()
	}
}

// round reports whether all that it sent was acknowledged.
func (p *producer) round(count int, gap time.Duration) bool {
	partitions := p.partitions()
	if len(partitions) == 0 || !p.clustered() && !p.connect() || !p.identify() {
		p.backOff()
		return len(partitions) == 0
	}
	requests := make([][]*outgoing, count)
	for i := range requests {
		first := p.r.IntN(len(partitions))
		for _, to := range partitions[first:min(len(partitions), first+p.r.Size(1, 3))] {
			requests[i] = append(requests[i], p.newBatch(to))
		}
	}
	for {
		if p.clustered() {
			p.tryLeaders(requests, gap)
		} else {
			p.try(requests, gap)
		}
		for i := range requests {
			requests[i] = slices.DeleteFunc(requests[i], func(b *outgoing) bool { return b.done })
		}
		requests = slices.DeleteFunc(requests, func(batches []*outgoing) bool { return len(batches) == 0 })
		if len(requests) == 0 || p.stream == nil {
			return len(requests) == 0
		}
		for p.backOff(); !p.clustered() && !p.connect(); {
			p.backOff()
		}
	}
}

func (p *producer) identify() bool {
	switch {
	case !p.idempotent:
	case p.stream == nil:
		response, _, ok := ask[*kmsg.InitProducerIDResponse](p.actor, &kmsg.InitProducerIDRequest{Version: p.version(0, 5), ProducerID: -1, ProducerEpoch: -1})
		if !ok || !p.expect(check.Ordered, "a producer id", response.ErrorCode, kerr.CoordinatorLoadInProgress) {
			return false
		}
		p.history.ProducerID(response.ProducerID)
		p.stream, p.epoch, p.sequences = &check.Stream{Producer: response.ProducerID}, response.ProducerEpoch, map[*check.Partition]int32{}
	case p.r.Chance(0.01):
		p.epoch, p.sequences = p.epoch+1, map[*check.Partition]int32{} // Clients do this on their own.
	}
	return true
}

func (p *producer) newBatch(to *check.Partition) *outgoing {
	w := p.mix.Workload
	p.left--
	records := make([]kafkawire.Record, 1+p.r.IntN(w.BatchRecords))
	now, scatter := world.Epoch().Add(p.world.Now()).UnixMilli(), mix.OneOf[int64](p.r, 1, 1, 1, 20_000)
	timeless := p.r.Chance(0.02)
	for i := range records {
		records[i] = kafkawire.Record{Millis: now - p.r.Int64N(scatter), Value: p.newValue()}
		if timeless {
			records[i].Millis = -1
		}
	}
	if w.Viewers > 0 {
		p.classify(records)
	}
	b := &outgoing{Batch: &check.Batch{Partition: to, Records: records, Acks: p.acks, Stream: p.stream}}
	p.history.Sending(b.Batch)

	encoding := kafkawire.Batch{Records: records, Codec: kgo.CodecNone}
	if len(w.Codecs) > 0 && p.r.Chance(0.1) {
		encoding.Codec = mix.OneOf(p.r, w.Codecs...)
	}
	if p.stream != nil {
		encoding.Producer = &kafkawire.Producer{ID: p.stream.Producer, Epoch: p.epoch, Sequence: p.sequences[to]}
		p.sequences[to] += int32(len(records))
	}
	b.encoded = encoding.Encode()
	b.Bytes = len(b.encoded)
	return b
}

// tryLeaders gives each broker its part of the requests.
func (p *producer) tryLeaders(requests [][]*outgoing, gap time.Duration) {
	leaders := map[*check.Partition]string{}
	for _, b := range slices.Concat(requests...) {
		if _, asked := leaders[b.Partition]; !asked {
			leaders[b.Partition] = p.leader(b.Partition)
		}
		if !b.done && b.Partition.Topic.Doomed && leaders[b.Partition] == "" {
			p.giveUp(b)
		}
	}
	for _, broker := range p.brokers {
		var parts [][]*outgoing
		for _, batches := range requests {
			if part := slices.DeleteFunc(slices.Clone(batches), func(b *outgoing) bool { return leaders[b.Partition] != broker }); len(part) > 0 {
				parts = append(parts, part)
			}
		}
		if len(parts) > 0 && p.stream == requests[0][0].Stream && p.turnTo(broker) && p.connect() {
			p.try(parts, gap)
		}
	}
}

func (p *producer) try(requests [][]*outgoing, gap time.Duration) {
	calls := make([]call, len(requests))
	for i, batches := range requests {
		request := &kmsg.ProduceRequest{Version: p.version(7, 12), Acks: p.acks}
		for _, b := range batches {
			b.tries++
			b.done = p.acks == 0
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: b.Partition.Topic.Name,
				Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: b.Partition.Index, Records: b.encoded}}})
		}
		if calls[i] = p.send(request); gap > 0 {
			p.sleep(gap)
		}
	}
	var failed []*check.Partition
	for i, batches := range requests {
		if p.acks == 0 {
			return
		}
		response, ok := receive[*kmsg.ProduceResponse](p.actor, calls[i])
		if !ok {
			return
		}
		for j, b := range batches {
			if p.settle(b, response.Topics[j].Partitions[0], calls[i], slices.Contains(failed, b.Partition)); !b.done {
				failed = append(failed, b.Partition)
			}
		}
		p.noteDelivery()
	}
}

// giveUp drops a batch for a topic that is being deleted. A node that lags may make that seem done
// long before it is.
func (p *producer) giveUp(b *outgoing) {
	if b.done = true; !slices.Contains(p.givenUp, b.Partition) {
		p.givenUp = append(p.givenUp, b.Partition)
	}
}

// settle takes one batch's answer. Behind means that the batch before it has just failed.
func (p *producer) settle(b *outgoing, answer kmsg.ProduceResponseTopicPartition, sent call, behind bool) {
	switch code := answer.ErrorCode; {
	case code == 0:
		b.done = true
		p.history.Acknowledge(b.Batch, answer.BaseOffset, sent.life, b.tries == 1)
		if p.world.Tracing() {
			p.world.Tracef(p.name, "acknowledged: %s at %d, %d records, acks=%d", b.Partition, answer.BaseOffset, len(b.Records), p.acks)
		}
	case p.gone(b.Partition, code), b.Partition.Topic.Deleted: // A restore may have left only a part of it.
		p.giveUp(b)
	case code == kerr.OutOfOrderSequenceNumber.Code && slices.Contains(p.givenUp, b.Partition):
		b.done = true
	case code == kerr.OutOfOrderSequenceNumber.Code && behind:
	case code == kerr.OutOfOrderSequenceNumber.Code:
		p.history.Violate(check.Sequenced, "%s is stuck on %s: its oldest batch is out of sequence", p.name, b.Partition)
		p.stream = nil
	default:
		p.expect(check.Ordered, "a batch", code, kerr.NotLeaderForPartition, kerr.RequestTimedOut, kerr.NotEnoughReplicas)
	}
}
