package conformance

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

const (
	// forever lets records have fixed timestamps, which lie in 1970.
	forever = "retention.ms=-1"
	// headerBytes is where the records of a batch begin.
	headerBytes = 61
)

// timed has one record for each of the timestamps.
func timed(millis ...int64) (batch kafkawire.Batch) {
	for _, stamp := range millis {
		batch.Records = append(batch.Records, kafkawire.Record{Millis: stamp, Value: []byte("v")})
	}
	return batch
}

// sized has one record with a value of that length.
func sized(length int) []byte {
	return kafkawire.Batch{Records: []kafkawire.Record{{Millis: 1000, Value: []byte(strings.Repeat("x", length))}}}.Encode()
}

func compressed(codec kgo.CompressionCodecType) []byte {
	batch := timed(1000, 1001)
	batch.Codec = codec
	return batch.Encode()
}

// altered changes the header of a batch of two records, and keeps its length and CRC right.
func altered(change func(*kmsg.RecordBatch)) []byte {
	var header kmsg.RecordBatch
	if err := header.ReadFrom(timed(1000, 1001).Encode()); err != nil {
		panic(err)
	}
	change(&header)
	return kafkawire.Seal(header.AppendTo(nil))
}

func numbered(id int64, epoch int16, sequence int32) []byte {
	return altered(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, epoch, sequence })
}

// oldMessage is in the format before Kafka 0.11.
func oldMessage() []byte {
	data := (&kmsg.MessageV1{Magic: 1, Timestamp: 1000, Value: []byte(strings.Repeat("x", headerBytes))}).AppendTo(nil)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[12:], crc32.ChecksumIEEE(data[16:]))
	return data
}

func part(topic string, partition int32, records []byte) kmsg.ProduceRequestTopic {
	return kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}}
}

func produceRequest(acks int16, parts ...kmsg.ProduceRequestTopic) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: 30_000, Topics: parts}
}

func (c *client) store(topic string, partition int32, batches ...[]byte) {
	for _, records := range batches {
		c.must(produceRequest(-1, part(topic, partition, records)))
	}
}

func producerIDRequest(transactional *string) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: transactional, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
}

func produce(c *client) {
	const topic = "produce"
	c.create(topic, 6, forever)
	one := timed(1000).Encode()
	c.askAt(0, 12, "one good partition and two unknown", produceRequest(-1, part("produce-unknown", 0, one),
		kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: one}, {Partition: 9, Records: one}}}))
	c.ask("one ack", produceRequest(1, part(topic, 0, one)))
	c.ask("two acks", produceRequest(2, part(topic, 0, one)))
	c.ask("two acks for an unknown topic", produceRequest(2, part("produce-unknown", 0, one)))
	c.ask("a negative partition", produceRequest(1, part(topic, -1, one)))
	c.ask("a bad name", produceRequest(1, part("a/b", 0, one)))
	c.ask("an empty name", produceRequest(1, part("", 0, one)))
	c.ask("an internal topic", produceRequest(1, part(offsetsTopic, 0, one)))
	c.ask("no topics", produceRequest(1))
	c.ask("no partitions", produceRequest(1, kmsg.ProduceRequestTopic{Topic: topic}))
	c.ask("no timeout", with(produceRequest(1, part(topic, 0, one)), func(r *kmsg.ProduceRequest) { r.TimeoutMillis = 0 }))
	c.ask("an unknown tag", with(produceRequest(1, part(topic, 0, one)), func(r *kmsg.ProduceRequest) { r.UnknownTags.Set(77, []byte("new")) }))
	c.ask("a transactional id on a plain batch", with(produceRequest(1, part(topic, 0, one)), func(r *kmsg.ProduceRequest) { r.TransactionID = new("id") }))
	c.ask("one partition twice", produceRequest(-1, part(topic, 1, one), part(topic, 1, timed(2000).Encode())))
	c.ask("what that stored", fetchRequest(from(topic, 1, 0)))

	c.send(produceRequest(0, part(topic, 2, one)))
	c.ask("after one without acks", produceRequest(-1, part(topic, 2, one)))
	c.ask("a failure without acks", produceRequest(0, part(topic, 9, one)))
	pipelined := []exchange{c.send(produceRequest(-1, part(topic, 3, one))), c.send(produceRequest(1, part(topic, 3, one))), c.send(lookUpRequest(topic, 3, latest))}
	for i, name := range []string{"the first in a pipeline", "the second in a pipeline", "the third in a pipeline"} {
		pipelined[i].answers(name)
	}

	for codec, name := range []string{"no codec", "gzip", "snappy", "lz4", "zstd"} {
		c.ask(name, produceRequest(-1, part(topic, 4, compressed(kgo.CompressionCodecType(codec)))))
	}
	c.ask("zstd", at(6, produceRequest(-1, part(topic, 4, compressed(kgo.CodecZstd)))))
	c.ask("every codec comes back", fetchRequest(from(topic, 4, 0)))
	c.ask("zstd for an old reader", at(9, fetchRequest(from(topic, 4, 8))))
	c.ask("keys and headers", produceRequest(-1, part(topic, 5, kafkawire.Batch{Records: []kafkawire.Record{{Millis: 1000, Key: []byte{}},
		{Millis: 5, Key: []byte("k"), Headers: []kafkawire.Header{{Name: "h"}, {Name: "h", Value: []byte("x")}, {Value: []byte{}}}}}}.Encode())))
	c.ask("keys and headers come back", fetchRequest(from(topic, 5, 0)))

	c.create("produce-stamped", 1, "message.timestamp.type=LogAppendTime")
	c.ask("the broker stamps", produceRequest(-1, part("produce-stamped", 0, timed(5, math.MaxInt64/2).Encode())))
	c.ask("stamped records come back", fetchRequest(from("produce-stamped", 0, 0)))
	c.ask("stamped records are found", lookUpRequest("produce-stamped", 0, 6))

	c.create("produce-strict", 1, forever, "min.insync.replicas=2")
	c.ask("more replicas than there are", produceRequest(-1, part("produce-strict", 0, one)))
	c.create("produce-gzip", 1, forever, "compression.type=gzip")
	c.store("produce-gzip", 0, one)
	c.ask("a topic with a codec of its own", fetchRequest(from("produce-gzip", 0, 0)))
}

// badBatches gives each its own partition, so that one that is taken does not move the others. Null
// records are left out, because Kafka never answers them.
func badBatches(c *client) {
	const topic = "batches"
	good := timed(1000, 1001).Encode()
	flipped := slices.Clone(good)
	flipped[len(flipped)-2]++
	attributes := func(bits int16) []byte { return altered(func(b *kmsg.RecordBatch) { b.Attributes = bits }) }
	cases := []struct {
		name    string
		records []byte
	}{
		{"empty records", []byte{}},
		{"a few bytes", []byte("bad")},
		{"half a header", good[:30]},
		{"a batch that is cut short", good[:len(good)-1]},
		{"a batch and a few bytes", slices.Concat(good, []byte("bad"))},
		{"two batches", slices.Concat(good, good)},
		{"a wrong CRC", flipped},
		{"format 1", oldMessage()},
		{"format 3", altered(func(b *kmsg.RecordBatch) { b.Magic = 3 })},
		{"no records", altered(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil })},
		{"a last offset too far", altered(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 5 })},
		{"more records than it holds", altered(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 })},
		{"fewer records than it holds", altered(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 })},
		{"a record of the wrong length", altered(func(b *kmsg.RecordBatch) { b.Records[0] += 2 })},
		{"records with one offset", altered(func(b *kmsg.RecordBatch) { b.Records = slices.Repeat(timed(1000).Encode()[headerBytes:], 2) })},
		{"a base offset", altered(func(b *kmsg.RecordBatch) { b.FirstOffset = 7 })},
		{"a leader epoch", altered(func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 7 })},
		{"no highest timestamp", altered(func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 })},
		{"a highest timestamp too high", altered(func(b *kmsg.RecordBatch) { b.MaxTimestamp = 9000 })},
		{"no timestamps", timed(-1, -1).Encode()},
		{"negative timestamps", timed(-5, -7).Encode()},
		{"a timestamp far ahead", timed(1000, math.MaxInt64/2).Encode()},
		{"a claim to the broker's time", attributes(0x08)},
		{"a transactional batch without a producer", attributes(0x10)},
		{"a control batch", attributes(0x20)},
		{"an unknown attribute", attributes(0x100)},
		{"false gzip", attributes(1)},
		{"false snappy", attributes(2)},
		{"false lz4", attributes(3)},
		{"false zstd", attributes(4)},
		{"an unknown codec", attributes(5)},
		{"a producer without a sequence", numbered(1, 0, -1)},
		{"a producer without an epoch", numbered(1, -1, 0)},
		{"a sequence without a producer", numbered(-1, 0, 5)},
		{"the largest batch", sized(130)},
		{"a batch too large", sized(131)},
	}
	c.create(topic, int32(len(cases)), forever, "max.message.bytes=200")
	for i, bad := range cases {
		response, answered := c.ask(bad.name, produceRequest(-1, part(topic, int32(i), bad.records))).(*kmsg.ProduceResponse)
		stored := fetchRequest()
		if answered && response.Topics[0].Partitions[0].ErrorCode == 0 {
			stored = fetchRequest(from(topic, int32(i), 0))
		}
		c.ask("what was stored of "+bad.name, stored)
	}
	c.create("batches-recent", 1, "message.timestamp.before.max.ms=60000")
	c.ask("a timestamp far behind", produceRequest(-1, part("batches-recent", 0, good)))
	c.ask("a bad batch for an unknown topic", produceRequest(-1, part("batches-unknown", 0, flipped)))
}

func idempotence(c *client) {
	const topic = "idempotence"
	c.create(topic, 4, forever)
	c.askAt(0, 5, "a new id", producerIDRequest(nil))
	c.ask("an id in place of an old one", with(producerIDRequest(nil), func(r *kmsg.InitProducerIDRequest) { r.ProducerID, r.ProducerEpoch = 1, 3 }))
	c.ask("an old id without its epoch", with(producerIDRequest(nil), func(r *kmsg.InitProducerIDRequest) { r.ProducerID = 1 }))
	c.ask("an old epoch without its id", with(producerIDRequest(nil), func(r *kmsg.InitProducerIDRequest) { r.ProducerEpoch = 1 }))
	c.ask("an empty transactional id", producerIDRequest(new("")))
	c.ask("a transactional id", producerIDRequest(new("idempotence")))

	offer := func(name string, partition int32, id int64, epoch int16, sequence int32) {
		c.ask(name, produceRequest(-1, part(topic, partition, numbered(id, epoch, sequence))))
	}
	offer("the first batch", 0, 7, 0, 0)
	offer("the first batch again", 0, 7, 0, 0)
	offer("a skipped sequence", 0, 7, 0, 4)
	offer("an overlapping sequence", 0, 7, 0, 1)
	c.store(topic, 0, numbered(7, 0, 2), numbered(7, 0, 4), numbered(7, 0, 6), numbered(7, 0, 8), numbered(7, 0, 10))
	offer("the fifth last again", 0, 7, 0, 2)
	offer("the sixth last again", 0, 7, 0, 0)
	offer("a new epoch that does not start at zero", 0, 7, 1, 12)
	offer("a new epoch", 0, 7, 1, 0)
	offer("the old epoch", 0, 7, 0, 12)
	offer("the old epoch's last batch again", 0, 7, 0, 10)
	offer("an unknown producer at the last sequence", 0, 8, 3, math.MaxInt32)
	offer("a sequence that wraps", 0, 8, 3, 1)
	c.ask("what was stored", fetchRequest(from(topic, 0, 10)))
	offer("a later sequence in an unused partition", 1, 7, 0, 4)

	c.store(topic, 2, numbered(7, 0, 0))
	c.must(trimRequest(topic, 2, 2))
	offer("a deleted batch again", 2, 7, 0, 0)
	offer("a skipped sequence after a deletion", 2, 7, 0, 8)
	c.ask("a transactional batch", with(produceRequest(-1, part(topic, 3, altered(func(b *kmsg.RecordBatch) {
		b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = 0x10, 1<<40, 0, 0
	}))), func(r *kmsg.ProduceRequest) { r.TransactionID = new("idempotence-unknown") }))
}
