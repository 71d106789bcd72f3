package conformance

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of coordinator.
const groupKind, transactionKind = 0, 1

// metadataRequest creates no topic, from version 4.
func metadataRequest(names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func findRequest(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: kind, CoordinatorKey: strings.Join(keys, ""), CoordinatorKeys: keys}
}

func versionsRequest(version int16, software string) *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: software, ClientSoftwareVersion: "1.0", NodeID: -1}
}

// listings runs while the broker has nothing else.
func listings(c *client) {
	c.ask("no groups", &kmsg.ListGroupsRequest{Version: 5})
	c.create("listed", 1, forever)
	c.store("listed", 0, timed(1000).Encode())
	c.ask("all topics", &kmsg.MetadataRequest{Version: 13})
	c.ask("an empty list, which means all", at(0, metadataRequest()))
	c.ask("all partitions", &kmsg.DescribeLogDirsRequest{Version: 4})

	c.must(commitRequest("listed-offsets", outsider, offsetAt("listed", 0, 1)))
	c.stable("listed-classic", "listed")
	c.subscriber("listed-consumer", "ann", "listed").settle(1)
	c.askAt(0, 5, "all groups", &kmsg.ListGroupsRequest{})
	c.ask("by state", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"Stable"}})
	c.ask("by state in another case", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{" EMPTY", "Dead"}})
	c.ask("by an unknown state", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"Asleep"}})
	c.ask("by type", &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"Consumer"}})
	c.ask("by an unknown type", &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"modern"}})
	c.ask("by state and type", &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"stable"}, TypesFilter: []string{"classic"}})
}

func discovery(c *client) {
	const topic = "discovery"
	id := c.create(topic, 2)
	c.ask("every request and its versions", versionsRequest(4, "script"))
	for version := range int16(4) {
		// The step above has compared the lists.
		request := versionsRequest(version, "script")
		response := do[*kmsg.ApiVersionsResponse](c, request)
		c.note("the first request", request, &kmsg.ApiVersionsResponse{ErrorCode: response.ErrorCode, ThrottleMillis: response.ThrottleMillis,
			ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: response.ApiKeys[0].ApiKey, MinVersion: response.ApiKeys[0].MinVersion}}})
	}
	c.ask("a version from the future", versionsRequest(99, "script"))
	c.ask("a version from the future", at(99, metadataRequest()))
	c.ask("a version that is too old", at(3, fetchRequest()))
	c.ask("a version that is too old", at(0, lookUpRequest(topic, 0, latest)))
	c.ask("a request between controllers", kmsg.NewPtrVoteRequest())
	c.ask("a request that is not advertised", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 30_000})

	c.askAt(0, 13, "one topic", metadataRequest(topic))
	type metadata = kmsg.MetadataRequest
	byID := func(id [16]byte, name *string) *metadata {
		return &metadata{Version: 13, Topics: []kmsg.MetadataRequestTopic{{TopicID: id, Topic: name}}}
	}
	creating := func(names ...string) *metadata {
		return with(metadataRequest(names...), func(r *metadata) { r.AllowAutoTopicCreation = true })
	}
	c.ask("no topics", metadataRequest())
	c.ask("an unknown topic", metadataRequest("discovery-unknown"))
	c.ask("one topic twice", metadataRequest(topic, topic))
	c.ask("bad names", metadataRequest("a/b", "", "..", strings.Repeat("n", 250)))
	c.ask("bad names to create", creating("a/b", ""))
	c.ask("an internal topic", metadataRequest(offsetsTopic))
	c.askAt(11, 13, "by id", byID(id, nil))
	c.ask("by an unknown id", byID(unknownID, nil))
	c.ask("by id and another name", byID(id, new("discovery-unknown")))
	c.ask("by neither id nor name", byID([16]byte{}, nil))
	c.ask("one by id and one by name", with(byID(id, nil), func(r *metadata) { r.Topics = append(r.Topics, metadataRequest("listed").Topics...) }))
	c.askAt(10, 11, "with rights", with(metadataRequest(topic, "discovery-unknown"), func(r *metadata) {
		r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
	}))
	c.ask("first use", creating("discovery-new"))
	c.ask("first use by an old client", at(3, metadataRequest("discovery-old")))
	c.until(func() bool {
		created := do[*kmsg.MetadataResponse](c, metadataRequest("discovery-new", "discovery-old")).Topics
		return created[0].ErrorCode == 0 && created[1].ErrorCode == 0
	})
	c.ask("second use", metadataRequest("discovery-new", "discovery-old"))

	c.askAt(0, 2, "the cluster", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true})
	c.ask("with rights", &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeClusterAuthorizedOperations: true})
	c.ask("the controllers", &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 2})
	c.ask("an unknown kind of endpoint", &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 9})

	c.askAt(0, 6, "a group's coordinator", findRequest(groupKind, "discovery"))
	c.ask("several groups", findRequest(groupKind, "a", "b", "a", ""))
	c.ask("no groups", findRequest(groupKind))
	c.askAt(2, 4, "a transaction's coordinator", findRequest(transactionKind, "discovery"))
	c.askAt(3, 4, "an unknown kind of coordinator", findRequest(9, "discovery"))

	logDirs := func(topic string, partitions ...int32) *kmsg.DescribeLogDirsRequest {
		return &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic, Partitions: partitions}}}
	}
	c.askAt(1, 4, "a partition's size", logDirs("listed", 0, 9))
	c.ask("an empty partition", logDirs(topic, 1))
	c.ask("an unknown topic", logDirs("discovery-unknown", 0))
	c.ask("no topics", &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{}})

	c.askAt(0, 1, "all quotas", &kmsg.DescribeClientQuotasRequest{})
	c.ask("a user's quotas", &kmsg.DescribeClientQuotasRequest{Version: 1, Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: new("ann")}}})
	c.ask("an unknown kind of quota", &kmsg.DescribeClientQuotasRequest{Version: 1, Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "pet", MatchType: 2}}})
}
