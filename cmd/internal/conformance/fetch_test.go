package conformance

import (
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
)

// What ListOffsets can ask for, beside a time.
const latest, earliest, highestTime, earliestLocal = -1, -2, -3, -4

var unknownID = [16]byte{0: 0xab, 15: 0xcd}

func from(topic string, partition int32, offset int64) kmsg.FetchRequestTopic {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, units.MiB
	return kmsg.FetchRequestTopic{Topic: topic, TopicID: unknownID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}
}

// fetchRequest has no session, and does not wait.
func fetchRequest(topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxBytes, request.Topics = 12, 1, units.MiB, topics
	return request
}

func lookUpRequest(topic string, partition int32, millis int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: millis}}}}}
}

func trimRequest(topic string, partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: topic,
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}}}}
}

func epochRequest(topic string, partition, current, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: epoch}}}}}
}

func fetch(c *client) {
	const topic = "fetch"
	id := c.create(topic, 5, forever)
	c.store(topic, 0, timed(1000, 1001, 1002).Encode(), timed(2000).Encode())
	c.store(topic, 2, sized(100), sized(100))
	c.store(topic, 3, sized(100))
	each := fetchRequest(from(topic, 0, 3), from(topic, 1, 0), from(topic, 9, 0), from("fetch-unknown", 0, 0))
	for i := range 3 {
		each.Topics[i].TopicID = id
	}
	c.askAt(4, 17, "a busy, an empty and two unknown partitions", each)

	first := func(change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) *kmsg.FetchRequest {
		request := fetchRequest(from(topic, 0, 3))
		change(request, &request.Topics[0].Partitions[0])
		return request
	}
	type request = kmsg.FetchRequest
	type partition = kmsg.FetchRequestTopicPartition
	c.ask("from the start", fetchRequest(from(topic, 0, 0)))
	c.ask("from within a batch", fetchRequest(from(topic, 0, 2)))
	c.ask("at the end", fetchRequest(from(topic, 0, 4)))
	c.ask("past the end", fetchRequest(from(topic, 0, 5)))
	c.ask("a negative offset", fetchRequest(from(topic, 0, -1)))
	c.ask("a negative partition", fetchRequest(from(topic, -1, 0)))
	c.ask("a bad name", fetchRequest(from("a/b", 0, 0)))
	c.ask("no topics", fetchRequest())
	c.ask("no partitions", fetchRequest(kmsg.FetchRequestTopic{Topic: topic}))
	c.ask("one partition twice", fetchRequest(from(topic, 0, 0), from(topic, 0, 3)))
	c.ask("the zero id", at(13, first(func(r *request, _ *partition) { r.Topics[0].TopicID = [16]byte{} })))
	c.ask("read committed", first(func(r *request, _ *partition) { r.IsolationLevel = 1 }))
	c.ask("read committed at the end", first(func(r *request, p *partition) { r.IsolationLevel, p.FetchOffset = 1, 4 }))
	c.ask("from a rack", first(func(r *request, _ *partition) { r.Rack = "east" }))
	c.ask("as a replica", first(func(r *request, _ *partition) { r.ReplicaID = 2 }))
	c.ask("the current leader epoch", first(func(_ *request, p *partition) { p.CurrentLeaderEpoch = 0 }))
	c.ask("a future leader epoch", first(func(_ *request, p *partition) { p.CurrentLeaderEpoch = 1 }))
	c.ask("a past leader epoch", first(func(_ *request, p *partition) { p.CurrentLeaderEpoch = -2 }))
	c.ask("the last epoch fetched", first(func(_ *request, p *partition) { p.LastFetchedEpoch = 0 }))
	c.ask("past the end of the last epoch fetched", first(func(_ *request, p *partition) { p.LastFetchedEpoch, p.FetchOffset = 0, 9 }))
	c.ask("too little within the wait", first(func(r *request, _ *partition) { r.MinBytes, r.MaxWaitMillis = 10_000, 20 }))
	c.ask("a negative wait", first(func(r *request, p *partition) { r.MaxWaitMillis, p.FetchOffset = -1, 4 }))
	c.ask("no least size", first(func(r *request, p *partition) { r.MinBytes, r.MaxWaitMillis, p.FetchOffset = 0, 600_000, 4 }))
	c.ask("an error does not wait", first(func(r *request, p *partition) { r.MaxWaitMillis, p.FetchOffset = 600_000, 9 }))

	limited := func(name string, replyBytes, partitionBytes int32) {
		both := fetchRequest(from(topic, 1, 0), from(topic, 2, 0), from(topic, 3, 0))
		both.MaxBytes = replyBytes
		for _, wanted := range both.Topics {
			wanted.Partitions[0].PartitionMaxBytes = partitionBytes
		}
		c.ask(name, both)
	}
	batchBytes := int32(len(sized(100)))
	limited("a reply smaller than a batch", 10, units.MiB)
	limited("a reply of no bytes", 0, units.MiB)
	limited("a reply of two batches", 2*batchBytes, units.MiB)
	limited("partitions smaller than a batch", units.MiB, 10)
	limited("partitions of no bytes", units.MiB, 0)
	limited("partitions of one batch", units.MiB, batchBytes)
	limited("partitions of a batch and a half", units.MiB, batchBytes*3/2)

	poll := c.connect().send(with(fetchRequest(from(topic, 4, 0)), func(r *request) { r.MaxWaitMillis = 600_000 }))
	c.store(topic, 4, timed(1000).Encode())
	poll.answers("a wait that a record ends")
}

func fetchSessions(c *client) {
	const topic = "sessions"
	c.create(topic, 3, forever)
	var id int32
	in := func(epoch int32, topics ...kmsg.FetchRequestTopic) *kmsg.FetchRequest {
		return with(fetchRequest(topics...), func(r *kmsg.FetchRequest) { r.SessionID, r.SessionEpoch = id, epoch })
	}
	id = c.ask("a new session", in(0, from(topic, 0, 0), from(topic, 1, 0))).(*kmsg.FetchResponse).SessionID
	c.ask("no news", in(1))
	c.store(topic, 1, timed(1000).Encode())
	c.ask("news in one partition", in(2))
	c.ask("a reader that has not moved on", in(3))
	c.ask("a reader that has moved on", in(4, from(topic, 1, 1)))
	c.ask("another partition", in(5, from(topic, 2, 0)))
	c.store(topic, 0, timed(1000).Encode())
	c.ask("a forgotten partition", with(in(6), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, Partitions: []int32{0, 7}}, {Topic: "sessions-unknown", Partitions: []int32{0}}}
	}))
	c.must(trimRequest(topic, 1, 1))
	c.ask("a new start", in(7))
	c.ask("an unknown partition", in(8, from(topic, 9, 0)))
	c.ask("the unknown partition stays", in(9))
	c.ask("an old epoch", in(9))
	c.ask("a future epoch", in(20))
	c.ask("ids in a session of names", at(13, in(10)))
	c.ask("closing", in(-1, from(topic, 2, 0)))
	c.ask("a closed session", in(10))
	c.ask("a session of nothing", in(0))
	id = c.ask("another session", in(0, from(topic, 2, 0))).(*kmsg.FetchResponse).SessionID
	c.ask("forgetting the last partition", with(in(1), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, Partitions: []int32{2}}}
	}))
	id = c.ask("a third session", in(0, from(topic, 2, 0))).(*kmsg.FetchResponse).SessionID
	c.connect().ask("from another connection", in(1))
}

// positions has the requests that find an offset, and the one that moves the start.
func positions(c *client) {
	const topic = "positions"
	c.create(topic, 3, forever)
	packed := timed(4000, 9000, 9000)
	packed.Codec = kgo.CodecLz4
	c.store(topic, 0, timed(1000, 3000, 2000).Encode(), timed(500).Encode(), packed.Encode(), timed(5000).Encode())
	c.store(topic, 2, timed(-1).Encode())
	c.askAt(1, 7, "the end", lookUpRequest(topic, 0, latest))
	c.askAt(6, 7, "the highest time", lookUpRequest(topic, 0, highestTime))
	for _, q := range []struct {
		name   string
		millis int64
	}{{"the start", earliest}, {"time zero", 0}, {"a record's time", 3000}, {"between two times", 1500}, {"within a compressed batch", 4500},
		{"after all times", 9001}, {"the local start", earliestLocal}, {"a negative time", -100}} {
		c.ask(q.name, lookUpRequest(topic, 0, q.millis))
	}
	for millis, name := range []string{"time zero", "the end", "the start", "the highest time"} {
		c.ask(name+" of an empty partition", lookUpRequest(topic, 1, int64(-millis)))
		c.ask(name+" of records without times", lookUpRequest(topic, 2, int64(-millis)))
	}
	type listing = kmsg.ListOffsetsRequest
	c.ask("an unknown topic", lookUpRequest("positions-unknown", 0, latest))
	c.ask("an unknown partition", lookUpRequest(topic, 9, latest))
	c.ask("an unknown time in an unknown partition", lookUpRequest(topic, 9, -100))
	c.ask("no topics", &listing{Version: 7, ReplicaID: -1})
	c.ask("read committed", with(lookUpRequest(topic, 0, latest), func(r *listing) { r.IsolationLevel = 1 }))
	c.ask("a future leader epoch", with(lookUpRequest(topic, 0, latest), func(r *listing) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 1 }))
	c.ask("one partition twice", with(lookUpRequest(topic, 0, latest), func(r *listing) { r.Topics = append(r.Topics, r.Topics...) }))
	c.ask("an unknown partition twice", with(lookUpRequest(topic, 9, latest), func(r *listing) { r.Topics = append(r.Topics, r.Topics...) }))

	c.askAt(2, 4, "the current epoch", epochRequest(topic, 0, 0, 0))
	c.ask("a future epoch", epochRequest(topic, 0, -1, 1))
	c.ask("no epoch", epochRequest(topic, 0, -1, -1))
	c.ask("a future leader", epochRequest(topic, 0, 1, 0))
	c.ask("an empty partition", epochRequest(topic, 1, -1, 0))
	c.ask("an unknown partition", epochRequest(topic, 9, -1, 0))
	c.ask("an unknown topic", epochRequest("positions-unknown", 0, -1, 0))

	c.askAt(0, 2, "into a batch", trimRequest(topic, 0, 2))
	c.ask("backwards", trimRequest(topic, 0, 1))
	c.ask("past the end", trimRequest(topic, 0, 9))
	c.ask("a negative offset", trimRequest(topic, 0, -2))
	c.ask("an empty partition", trimRequest(topic, 1, 0))
	c.ask("an unknown partition", trimRequest(topic, 9, 0))
	c.ask("an unknown topic", trimRequest("positions-unknown", 0, 0))
	c.ask("an internal topic", trimRequest(offsetsTopic, 0, 0))
	c.ask("the start after a deletion", lookUpRequest(topic, 0, earliest))
	c.ask("time zero after a deletion", lookUpRequest(topic, 0, 0))
	c.ask("before the start", fetchRequest(from(topic, 0, 1)))
	c.ask("from a start within a batch", with(fetchRequest(from(topic, 0, 2)), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
	c.ask("one partition twice", with(trimRequest(topic, 0, 3), func(r *kmsg.DeleteRecordsRequest) { r.Topics = append(r.Topics, trimRequest(topic, 0, 4).Topics...) }))
	c.ask("everything", trimRequest(topic, 0, -1))
	for millis, name := range []string{"time zero", "the end", "the start", "the highest time"} {
		c.ask(name+" when all is deleted", lookUpRequest(topic, 0, int64(-millis)))
	}
	c.ask("the epoch when all is deleted", epochRequest(topic, 0, 0, 0))
	c.ask("after all is deleted", produceRequest(-1, part(topic, 0, timed(1000).Encode())))
}
