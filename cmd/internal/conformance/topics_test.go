package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// newTopic takes settings as "name=value", or as a name alone for a null value.
func newTopic(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		name, value := cutSetting(setting)
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return topic
}

func cutSetting(setting string) (name string, value *string) {
	if name, text, found := strings.Cut(setting, "="); found {
		return name, &text
	}
	return setting, nil
}

// createRequest has the last version whose reply does not list every setting.
func createRequest(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 30_000, Topics: topics}
}

func validated(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsRequest {
	request.ValidateOnly = true
	return request
}

func (c *client) create(topic string, partitions int32, settings ...string) (id [16]byte) {
	c.must(createRequest(newTopic(topic, partitions, 1, settings...)))
	described := do[*kmsg.MetadataResponse](c, metadataRequest(topic))
	c.normaliser.flatten(described) // That names the id after its topic.
	return described.Topics[0].TopicID
}

func deleteRequest(names ...string) *kmsg.DeleteTopicsRequest {
	request := &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30_000, TopicNames: names}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return request
}

func growRequest(topic string, total int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	asked := kmsg.CreatePartitionsRequestTopic{Topic: topic, Count: total}
	for _, brokers := range replicas {
		asked.Assignment = append(asked.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30_000, Topics: []kmsg.CreatePartitionsRequestTopic{asked}}
}

func topics(c *client) {
	creations(c)
	growth(c)
	deletions(c)
}

func creations(c *client) {
	for version := range int16(8) {
		request := at(version, createRequest(newTopic(fmt.Sprint("topics-v", version), 2, 1, "retention.ms=5000")))
		response := c.send(request).response()
		if created, ok := response.(*kmsg.CreateTopicsResponse); ok { // The chapter on configs compares the whole list.
			created.Topics[0].Configs = slices.DeleteFunc(created.Topics[0].Configs, func(s kmsg.CreateTopicsResponseTopicConfig) bool {
				return !strings.HasPrefix(s.Name, "retention.")
			})
		}
		c.note("a new topic", request, response)
	}
	assigned := func(name string, replicas map[int32][]int32, order ...int32) kmsg.CreateTopicsRequestTopic {
		topic := newTopic(name, -1, -1)
		for _, partition := range order {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas[partition]})
		}
		return topic
	}
	here := map[int32][]int32{0: {1}, 1: {1}, 2: {1}}
	both := assigned("topics-both", here, 0)
	both.NumPartitions = 1
	c.ask("the defaults, and an assignment", createRequest(newTopic("topics-default", -1, -1), assigned("topics-assigned", here, 1, 0)))
	c.ask("what they made", metadataRequest("topics-default", "topics-assigned"))
	c.ask("a topic that exists", at(7, createRequest(newTopic("topics-v7", 1, 1))))
	c.ask("a topic that exists, with a bad setting", createRequest(newTopic("topics-v7", 1, 1, "retention.ms=soon")))
	c.ask("an internal topic", createRequest(newTopic(offsetsTopic, 1, 1)))
	c.ask("no topics", createRequest())
	c.ask("one name twice", createRequest(newTopic("topics-twice", 1, 1), newTopic("topics-twice", 2, 1), newTopic("topics-once", 1, 1)))
	c.ask("names", validated(createRequest(newTopic("", 1, 1), newTopic(".", 1, 1), newTopic("..", 1, 1), newTopic("...", 1, 1), newTopic("a b", 1, 1),
		newTopic("a/b", 1, 1), newTopic("é", 1, 1), newTopic("__mine", 1, 1), newTopic(strings.Repeat("n", 249), 1, 1), newTopic(strings.Repeat("n", 250), 1, 1))))
	c.create("topics.dotted", 1)
	c.ask("a name that differs only in dots and underscores", validated(createRequest(newTopic("topics_dotted", 1, 1))))
	c.ask("numbers of partitions", validated(createRequest(newTopic("none", 0, 1), newTopic("negative", -2, 1))))
	c.ask("a billion partitions", validated(createRequest(newTopic("billion", 1<<30, 1))))
	c.ask("numbers of replicas", validated(createRequest(newTopic("none", 1, 0), newTopic("negative", 1, -2))))
	c.ask("three replicas", validated(createRequest(newTopic("three", 1, 3))))
	c.ask("bad assignments", validated(createRequest(both, assigned("hole", here, 0, 2), assigned("repeat", here, 0, 0), assigned("nowhere", nil, 0))))
	c.ask("an assignment to other brokers", validated(createRequest(assigned("elsewhere", map[int32][]int32{0: {7, 8}}, 0))))
	c.ask("only validated", validated(createRequest(newTopic("topics-validated", 1, 1))))
	c.ask("what was not made", metadataRequest("topics-validated", "topics-twice"))
}

func growth(c *client) {
	const topic = "topics-growing"
	c.create(topic, 1)
	for version := range int16(4) {
		c.ask("one more", at(version, growRequest(topic, int32(version)+2)))
	}
	type growing = kmsg.CreatePartitionsRequest
	dry := func(r *growing) { r.ValidateOnly = true }
	c.ask("as many", growRequest(topic, 5))
	c.ask("fewer", growRequest(topic, 1))
	c.ask("a negative number", growRequest(topic, -1))
	c.ask("an unknown topic", growRequest("topics-unknown", 2))
	c.ask("a bad name", growRequest("a/b", 2))
	c.ask("an assignment", growRequest(topic, 6, []int32{1}))
	c.ask("too short an assignment", growRequest(topic, 8, []int32{1}))
	c.ask("an empty assignment", with(with(growRequest(topic, 7), dry), func(r *growing) { r.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{} }))
	c.ask("an assignment to nobody", with(growRequest(topic, 7, []int32{}), dry))
	c.ask("an assignment to another broker", with(growRequest(topic, 7, []int32{7}), dry))
	c.ask("an internal topic", with(growRequest(offsetsTopic, 99), dry))
	c.ask("only validated", with(growRequest(topic, 9), dry))
	c.ask("one topic twice", with(growRequest(topic, 9), func(r *growing) { r.Topics = append(r.Topics, r.Topics...) }))
	c.ask("what it has grown to", metadataRequest(topic))
}

func deletions(c *client) {
	for version := range int16(7) {
		name := fmt.Sprint("topics-doomed-", version)
		c.create(name, 1)
		c.ask("a topic and an unknown one", at(version, deleteRequest(name, "topics-unknown")))
	}
	const topic = "topics-reborn"
	id := c.create(topic, 1, forever)
	c.store(topic, 0, timed(1000).Encode())
	c.must(commitRequest("topics", outsider, offsetAt(topic, 0, 1)))
	deleting := func(topics ...kmsg.DeleteTopicsRequestTopic) *kmsg.DeleteTopicsRequest {
		return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30_000, Topics: topics}
	}
	type named = kmsg.DeleteTopicsRequestTopic
	c.ask("no topics", deleting())
	c.ask("bad names", deleteRequest("a/b", ""))
	c.ask("an unknown id", deleting(named{TopicID: unknownID}))
	c.ask("neither name nor id", deleting(named{}))
	c.ask("both name and id", deleting(named{Topic: new(topic), TopicID: id}))
	c.ask("one name twice", deleteRequest(topic, topic))
	c.ask("an unknown name twice", deleteRequest("topics-unknown", "topics-unknown"))
	c.ask("one id twice", deleting(named{TopicID: id}, named{TopicID: id}))
	other := c.create("topics-other", 1)
	c.ask("one topic by name and by id", deleting(named{Topic: new("topics-other")}, named{TopicID: other}))
	c.ask("by id", deleting(named{TopicID: id}))
	c.ask("a deleted topic", metadataRequest(topic))
	c.ask("a deleted topic", produceRequest(1, part(topic, 0, timed(1000).Encode())))
	c.create(topic, 1, forever)
	c.ask("its namesake", metadataRequest(topic))
	c.ask("its namesake", lookUpRequest(topic, 0, latest))
	c.ask("its namesake", committedRequest("topics", topic))
	c.ask("the old id", at(13, with(fetchRequest(from(topic, 0, 0)), func(r *kmsg.FetchRequest) { r.Topics[0].TopicID = id })))
}
