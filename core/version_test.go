package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/internal/kafkawire"
)

func at[R kmsg.Request](version int16, request R) R {
	request.SetVersion(version)
	return request
}

func (c *client) advertised() []kmsg.ApiVersionsResponseApiKey {
	return ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ApiKeys
}

// exactly also checks that kmsg would have encoded the reply to the very same bytes.
func exactly[R kmsg.Response](c *client, request kmsg.Request) R {
	t := c.story.t
	t.Helper()
	sent := c.send(request)
	response, header := await[R](sent), 4
	if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) {
		header++
	}
	require.Equal(t, response.AppendTo(nil), sent.frame()[header:])
	return response
}

func TestProduceAtEveryVersion(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 2)
	for version := int16(3); version <= 12; version++ {
		request := at(version, produceRequest(orders, 1, s.batch("good").Encode()))
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: 1, Records: []byte("bad")})
		request.Topics = append(request.Topics, produceRequest(place{"unknown", 4}, 1, s.batch("astray").Encode()).Topics...)
		request.Topics[0].Partitions[0].UnknownTags.Set(9, []byte("from the future"))
		topics := exactly[*kmsg.ProduceResponse](s.client, request).Topics

		good, bad, astray := topics[0].Partitions[0], topics[0].Partitions[1], topics[1].Partitions[0]
		s.expect(nil, good.ErrorCode)
		s.expect(kerr.InvalidRecord, bad.ErrorCode)
		s.expect(kerr.UnknownTopicOrPartition, astray.ErrorCode)
		require.Equal(t, []int64{int64(version - 3), -1, -1}, []int64{good.BaseOffset, good.LogAppendTime, bad.BaseOffset})
		require.Equal(t, []string{"orders", "unknown"}, []string{topics[0].Topic, topics[1].Topic})
		require.EqualValues(t, 4, astray.Partition)
		require.Equal(t, version >= 5, good.LogStartOffset == 0)
		require.Equal(t, version >= 8, bad.ErrorMessage != nil)
	}
}

func TestFetchAtEveryVersion(t *testing.T) {
	s := newStory(t)
	id := s.create(orders.topic, 2)
	s.produce(orders, 1, "trimmed")
	s.produce(ordersOnB, 1, "passed")
	s.trim(orders, 1)
	values := s.fill(orders, 2)
	for version := int16(4); version <= 17; version++ {
		request := at(version, fetchRequest(1, orders, ordersOnB, place{"unknown", 4}))
		request.Topics[0].TopicID, request.Topics[1].TopicID = id, id
		topics := exactly[*kmsg.FetchResponse](s.client, request).Topics

		busy, idle, astray := topics[0].Partitions[0], topics[0].Partitions[1], topics[1].Partitions[0]
		require.Equal(t, values, s.values(busy))
		require.Equal(t, []int64{3, 3, 1}, []int64{busy.HighWatermark, busy.LastStableOffset, idle.HighWatermark})
		require.Equal(t, version >= 5, busy.LogStartOffset == 1)
		require.EqualValues(t, -1, busy.PreferredReadReplica)
		require.Equal(t, []byte{}, idle.RecordBatches)
		require.EqualValues(t, 4, astray.Partition)
		require.Equal(t, version < 13, topics[0].Topic == orders.topic && astray.ErrorCode == kerr.UnknownTopicOrPartition.Code)
		require.Equal(t, version >= 13, topics[0].TopicID == id && astray.ErrorCode == kerr.UnknownTopicID.Code)
	}
}

func TestApiVersionsFromTheFutureIsAnsweredInTheOldestForm(t *testing.T) {
	s := newStory(t)
	future := s.send(&kmsg.ApiVersionsRequest{Version: 99})
	answer := new(kmsg.ApiVersionsResponse)
	require.NoError(t, kafkawire.Decode(future.frame(), future.id, answer))
	s.expect(kerr.UnsupportedVersion, answer.ErrorCode)
	require.Equal(t, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 4}}, answer.ApiKeys)
	require.NotEmpty(t, s.advertised(), "the connection stays open")
}

func TestRangesReachDownToWhatOldClientsLookFor(t *testing.T) {
	floors := map[kmsg.Key]int16{}
	for _, api := range newStory(t).advertised() {
		floors[kmsg.Key(api.ApiKey)] = api.MinVersion
	}
	require.Subset(t, floors, map[kmsg.Key]int16{kmsg.Produce: 0, kmsg.Fetch: 4, kmsg.ListOffsets: 1, kmsg.Metadata: 0, kmsg.OffsetCommit: 2,
		kmsg.OffsetFetch: 1, kmsg.FindCoordinator: 0, kmsg.JoinGroup: 0, kmsg.InitProducerID: 0, kmsg.CreateTopics: 0, kmsg.OffsetForLeaderEpoch: 2})
}

// sarama before 1.46 sends what the release that it is set to would take, whatever is advertised.
func TestRangesHoldWhatAClientSetToAnOldReleaseSends(t *testing.T) {
	advertised := newStory(t).advertised()
	for _, release := range []*kversion.Versions{kversion.V2_1_0(), kversion.V2_4_0(), kversion.V2_6_0(), kversion.V2_8_0()} {
		for _, api := range advertised {
			if version, sent := release.LookupMaxKeyVersion(api.ApiKey); sent {
				require.True(t, api.MinVersion <= version && version <= api.MaxVersion, "%s %d", kmsg.NameForKey(api.ApiKey), version)
			}
		}
	}
}

// member joins the group "members" alone, and takes its assignment.
func (s *story) member() (id string, generation int32) {
	joined := ask[*kmsg.JoinGroupResponse](s.client, joinRequest())
	s.expect(nil, ask[*kmsg.SyncGroupResponse](s.client, syncRequest(joined.MemberID, joined.Generation)).ErrorCode)
	return joined.MemberID, joined.Generation
}

func joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{Group: "members", SessionTimeoutMillis: 30000, RebalanceTimeoutMillis: 30000, InstanceID: new("only"),
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}}
}

func consumerJoinRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Group: "members", MemberID: "only", RebalanceTimeoutMillis: 30000, SubscribedTopicNames: []string{orders.topic}}
}

func syncRequest(id string, generation int32) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{Group: "members", MemberID: id, Generation: generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: id, MemberAssignment: []byte("share")}}}
}

// uses has one successful use of each request, on a node where orders has one committed record.
var uses = map[kmsg.Key]func(s *story, version int16){
	kmsg.Produce: func(s *story, v int16) {
		require.EqualValues(s.t, 1, s.send(at(max(v, 3), produceRequest(orders, 1, s.batch("second").Encode()))).acked())
	},
	kmsg.Fetch: func(s *story, v int16) {
		request := at(v, fetchRequest(0, orders))
		request.Topics[0].TopicID = s.describe(orders.topic).TopicID
		require.Equal(s.t, []string{"first"}, s.values(s.send(request).fetched()))
	},
	kmsg.ListOffsets: func(s *story, v int16) {
		require.EqualValues(s.t, 1, exactly[*kmsg.ListOffsetsResponse](s.client, at(v, lookUpRequest(orders, latest))).Topics[0].Partitions[0].Offset)
	},
	kmsg.Metadata: func(s *story, v int16) {
		all := exactly[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: v})
		require.Equal(s.t, kmsg.MetadataResponseBroker{NodeID: 1, Host: "broker", Port: 9092}, all.Brokers[0])
		require.EqualValues(s.t, 1, all.Topics[0].Partitions[0].Leader)
		none := exactly[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: v, Topics: []kmsg.MetadataRequestTopic{}})
		require.Equal(s.t, v > 0, len(none.Topics) == 0)
	},
	kmsg.OffsetCommit: func(s *story, v int16) {
		exactly[*kmsg.OffsetCommitResponse](s.client, at(v, commitRequest(orders, 0, 0)))
		require.Zero(s.t, s.committed(orders).Offset)
	},
	kmsg.OffsetFetch: func(s *story, v int16) {
		fetched := exactly[*kmsg.OffsetFetchResponse](s.client, &kmsg.OffsetFetchRequest{Version: v, Group: "readers",
			Topics: []kmsg.OffsetFetchRequestTopic{{Topic: orders.topic, Partitions: []int32{0}}}, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "readers"}}})
		require.True(s.t, v < 8 && fetched.Topics[0].Partitions[0].Offset == 1 || fetched.Groups[0].Topics[0].Partitions[0].Offset == 1)
	},
	kmsg.FindCoordinator: func(s *story, v int16) {
		found := exactly[*kmsg.FindCoordinatorResponse](s.client, &kmsg.FindCoordinatorRequest{Version: v, CoordinatorKey: "g", CoordinatorKeys: []string{"g"}})
		require.True(s.t, found.Port == 9092 || found.Coordinators[0].Port == 9092)
	},
	kmsg.JoinGroup: func(s *story, v int16) {
		require.Len(s.t, exactly[*kmsg.JoinGroupResponse](s.client, at(v, joinRequest())).Members, 1)
	},
	kmsg.SyncGroup: func(s *story, v int16) {
		require.Equal(s.t, "share", string(exactly[*kmsg.SyncGroupResponse](s.client, at(v, syncRequest(s.member()))).MemberAssignment))
	},
	kmsg.Heartbeat: func(s *story, v int16) {
		id, generation := s.member()
		s.expect(nil, exactly[*kmsg.HeartbeatResponse](s.client, &kmsg.HeartbeatRequest{Version: v, Group: "members", MemberID: id, Generation: generation}).ErrorCode)
	},
	kmsg.LeaveGroup: func(s *story, v int16) {
		id, generation := s.member()
		exactly[*kmsg.LeaveGroupResponse](s.client, &kmsg.LeaveGroupRequest{Version: v, Group: "members", MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}})
		s.expect(kerr.UnknownMemberID, ask[*kmsg.SyncGroupResponse](s.client, syncRequest(id, generation)).ErrorCode)
	},
	kmsg.DescribeGroups: func(s *story, v int16) {
		s.member()
		require.Equal(s.t, "Stable", exactly[*kmsg.DescribeGroupsResponse](s.client, &kmsg.DescribeGroupsRequest{Version: v, Groups: []string{"members"}}).Groups[0].State)
	},
	kmsg.ConsumerGroupHeartbeat: func(s *story, v int16) {
		require.Positive(s.t, exactly[*kmsg.ConsumerGroupHeartbeatResponse](s.client, at(v, consumerJoinRequest())).MemberEpoch)
	},
	kmsg.ConsumerGroupDescribe: func(s *story, v int16) {
		ask[*kmsg.ConsumerGroupHeartbeatResponse](s.client, consumerJoinRequest())
		described := exactly[*kmsg.ConsumerGroupDescribeResponse](s.client, &kmsg.ConsumerGroupDescribeRequest{Version: v, Groups: []string{"members"}})
		require.Equal(s.t, "only", described.Groups[0].Members[0].MemberID)
	},
	kmsg.ListGroups: func(s *story, v int16) {
		require.Equal(s.t, "readers", exactly[*kmsg.ListGroupsResponse](s.client, &kmsg.ListGroupsRequest{Version: v}).Groups[0].Group)
	},
	kmsg.DeleteGroups: func(s *story, v int16) {
		exactly[*kmsg.DeleteGroupsResponse](s.client, &kmsg.DeleteGroupsRequest{Version: v, Groups: []string{"readers"}})
		require.EqualValues(s.t, -1, s.committed(orders).Offset)
	},
	kmsg.OffsetDelete: func(s *story, v int16) {
		exactly[*kmsg.OffsetDeleteResponse](s.client, &kmsg.OffsetDeleteRequest{Version: v, Group: "readers",
			Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: orders.topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}})
		require.EqualValues(s.t, -1, s.committed(orders).Offset)
	},
	kmsg.ApiVersions: func(s *story, v int16) {
		require.Equal(s.t, s.advertised(), exactly[*kmsg.ApiVersionsResponse](s.client, &kmsg.ApiVersionsRequest{Version: v}).ApiKeys)
	},
	kmsg.CreateTopics: func(s *story, v int16) {
		exactly[*kmsg.CreateTopicsResponse](s.client, at(v, createRequest("new", 2)))
		require.Len(s.t, s.describe("new").Partitions, 2)
	},
	kmsg.DeleteTopics: func(s *story, v int16) {
		deleted := exactly[*kmsg.DeleteTopicsResponse](s.client, &kmsg.DeleteTopicsRequest{Version: v, TopicNames: []string{orders.topic},
			Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.describe(orders.topic).TopicID}}})
		require.Equal(s.t, orders.topic, *deleted.Topics[0].Topic)
		s.expect(kerr.UnknownTopicOrPartition, s.describe(orders.topic).ErrorCode)
	},
	kmsg.DeleteRecords: func(s *story, v int16) {
		require.EqualValues(s.t, 1, exactly[*kmsg.DeleteRecordsResponse](s.client, at(v, trimRequest(orders, 1))).Topics[0].Partitions[0].LowWatermark)
	},
	kmsg.InitProducerID: func(s *story, v int16) {
		require.GreaterOrEqual(s.t, exactly[*kmsg.InitProducerIDResponse](s.client, &kmsg.InitProducerIDRequest{Version: v}).ProducerID, int64(0))
	},
	kmsg.OffsetForLeaderEpoch: func(s *story, v int16) {
		require.EqualValues(s.t, 1, exactly[*kmsg.OffsetForLeaderEpochResponse](s.client, at(v, epochRequest(orders, 0))).Topics[0].Partitions[0].EndOffset)
	},
	kmsg.DescribeConfigs: func(s *story, v int16) {
		request := at(v, settingsRequest(orders.topic))
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"})
		described := exactly[*kmsg.DescribeConfigsResponse](s.client, request).Resources
		require.Equal(s.t, []string{"archive.source", "auto.create.topics.enable"}, []string{described[0].Configs[0].Name, described[1].Configs[0].Name})
	},
	kmsg.AlterConfigs: func(s *story, v int16) {
		exactly[*kmsg.AlterConfigsResponse](s.client, &kmsg.AlterConfigsRequest{Version: v, Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: orders.topic, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "flush.ms", Value: new("5")}}}}})
		require.Equal(s.t, "5", *s.setting(orders.topic, "flush.ms").Value)
	},
	kmsg.IncrementalAlterConfigs: func(s *story, v int16) {
		exactly[*kmsg.IncrementalAlterConfigsResponse](s.client, at(v, alterRequest(orders.topic, "flush.ms=5")))
		require.Equal(s.t, "5", *s.setting(orders.topic, "flush.ms").Value)
	},
	kmsg.DescribeLogDirs: func(s *story, v int16) {
		directory := exactly[*kmsg.DescribeLogDirsResponse](s.client, &kmsg.DescribeLogDirsRequest{Version: v}).Dirs[0]
		require.Equal(s.t, s.disk.Name(), directory.Dir)
		require.EqualValues(s.t, len(s.batch("first").Encode()), directory.Topics[0].Partitions[0].Size)
	},
	kmsg.CreatePartitions: func(s *story, v int16) {
		exactly[*kmsg.CreatePartitionsResponse](s.client, at(v, growRequest(orders.topic, 2)))
		require.Len(s.t, s.describe(orders.topic).Partitions, 2)
	},
	kmsg.DescribeClientQuotas: func(s *story, v int16) {
		s.expect(nil, exactly[*kmsg.DescribeClientQuotasResponse](s.client, &kmsg.DescribeClientQuotasRequest{Version: v}).ErrorCode)
	},
	kmsg.DescribeCluster: func(s *story, v int16) {
		require.Len(s.t, exactly[*kmsg.DescribeClusterResponse](s.client, at(v, kmsg.NewPtrDescribeClusterRequest())).Brokers, 1)
	},
}

func TestEachAdvertisedRequestWorksAtBothEndsOfItsRange(t *testing.T) {
	for _, api := range newStory(t).advertised() {
		key := kmsg.Key(api.ApiKey)
		t.Run(key.Name(), func(t *testing.T) {
			require.Contains(t, uses, key)
			for _, version := range []int16{api.MinVersion, api.MaxVersion} {
				s := newStory(t)
				s.reserved()
				s.commit(orders, 1, 0)
				uses[key](s, version)
			}
		})
	}
}
