package conformance

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func offsetAt(topic string, partition int32, offset int64) kmsg.OffsetCommitRequestTopic {
	return kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}}}
}

func commitRequest(group string, m caller, offsets ...kmsg.OffsetCommitRequestTopic) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1, Topics: offsets}
}

// committedRequest asks for the first two partitions of each topic, or with none for all offsets.
func committedRequest(group string, topics ...string) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Version: 9, Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: []int32{0, 1}})
		request.Groups[0].Topics = append(request.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: []int32{0, 1}})
	}
	return request
}

func forgetRequest(group, topic string, partitions ...int32) *kmsg.OffsetDeleteRequest {
	asked := kmsg.OffsetDeleteRequestTopic{Topic: topic}
	for _, partition := range partitions {
		asked.Partitions = append(asked.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: partition})
	}
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{asked}}
}

func offsets(c *client) {
	const group, topic, other = "offsets", "offsets", "offsets-other"
	type fetching = kmsg.OffsetFetchRequest
	c.create(topic, 2, forever)
	c.create(other, 2)
	c.store(topic, 0, timed(1000, 1001, 1002).Encode())
	noted := func(metadata string) kmsg.OffsetCommitRequestTopic {
		offset := offsetAt(topic, 0, 2)
		offset.Partitions[0].LeaderEpoch, offset.Partitions[0].Metadata = 0, &metadata
		return offset
	}
	c.askAt(2, 9, "a partition and an unknown topic", commitRequest(group, outsider, noted("note"), offsetAt("offsets-unknown", 0, 1)))
	c.askAt(1, 9, "a topic and an unknown one", committedRequest(group, topic, "offsets-unknown"))
	c.askAt(7, 8, "all offsets", committedRequest(group))
	c.askAt(7, 8, "an unknown group", committedRequest("offsets-unknown", topic))
	c.ask("all offsets of an unknown group", committedRequest("offsets-unknown"))
	c.ask("no topics", with(committedRequest(group), func(r *fetching) { r.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{} }))
	c.ask("no groups", &fetching{Version: 9})
	c.ask("only stable offsets", with(committedRequest(group), func(r *fetching) { r.RequireStable = true }))
	c.ask("two groups", with(committedRequest(group), func(r *fetching) { r.Groups = append(r.Groups, committedRequest("offsets-unknown").Groups...) }))
	c.ask("one group twice", with(committedRequest(group), func(r *fetching) { r.Groups = append(r.Groups, r.Groups...) }))
	c.ask("one topic twice", committedRequest(group, topic, topic))
	c.ask("unknown partitions", with(committedRequest(group, topic), func(r *fetching) { r.Groups[0].Topics[0].Partitions = []int32{-1, 9} }))
	c.ask("a bad name", committedRequest(group, "a/b"))
	c.ask("a group of offsets alone", describeRequest(group))

	stored := func(name string, offsets ...kmsg.OffsetCommitRequestTopic) {
		c.ask(name, commitRequest("offsets: "+name, outsider, offsets...))
		c.ask("what was stored of "+name, committedRequest("offsets: "+name))
	}
	stored("null metadata", offsetAt(topic, 0, 1))
	stored("the longest metadata", noted(strings.Repeat("m", 4096)))
	stored("metadata too long", noted(strings.Repeat("m", 4097)), offsetAt(other, 0, 0))
	stored("an offset past the end", offsetAt(topic, 0, 1000))
	stored("negative offsets", offsetAt(topic, 0, -1), offsetAt(other, 0, -7))
	stored("unknown partitions", offsetAt(topic, 9, 0), offsetAt(other, -1, 0))
	stored("one partition twice", offsetAt(topic, 0, 2), offsetAt(topic, 0, 1))
	stored("an internal topic", offsetAt(offsetsTopic, 0, 0))
	stored("nothing")
	stranger := caller{id: "stranger", generation: 1}
	c.askAt(8, 9, "a member of an unknown group", commitRequest("offsets-unknown", stranger, offsetAt(topic, 0, 1)))
	c.ask("a member of an empty group", commitRequest(group, stranger, offsetAt(topic, 0, 1)))
	c.ask("a name but no generation", commitRequest(group, stranger.in(-1), offsetAt(other, 0, 0)))

	const live = "offsets-live"
	m := c.stable(live, topic)
	c.ask("a member", commitRequest(live, m, offsetAt(topic, 0, 1), offsetAt(other, 0, 0)))
	c.ask("an outsider in a live group", commitRequest(live, outsider, offsetAt(topic, 0, 2)))
	c.ask("a stranger", commitRequest(live, stranger, offsetAt(topic, 0, 2), offsetAt("offsets-unknown", 0, 0)))
	c.ask("a member without a generation", commitRequest(live, m.in(-1), offsetAt(topic, 0, 2)))
	c.ask("a future generation", commitRequest(live, m.in(2), offsetAt(topic, 0, 2)))
	c.ask("a subscribed topic", forgetRequest(live, topic, 0, 1))
	c.ask("another topic", forgetRequest(live, other, 0, 1))
	c.ask("what a live group has left", committedRequest(live))

	c.ask("an unknown group", forgetRequest("offsets-unknown", topic, 0))
	c.ask("an unknown topic", forgetRequest(group, "offsets-unknown", 0))
	c.ask("a partition twice, and unknown ones", forgetRequest(group, topic, 0, 0, 9, -1))
	c.ask("what is left", committedRequest(group))
	do[kmsg.Response](c, at(3, with(joinRequest("offsets-connect", caller{}, protocol("any")), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" })))
	c.ask("a live group that is not of consumers", forgetRequest("offsets-connect", topic, 0))
	c.ask("a group of offsets alone", dissolveRequest(group))
	c.ask("a deleted group", committedRequest(group))
}
