package kafka_test

import "github.com/twmb/franz-go/pkg/kmsg"

// samples are what the fuzzer of the decoder begins with.
func samples() []kmsg.Request {
	const name, kind = "orders", kmsg.ConfigResourceTypeTopic
	id := [16]byte{1}
	fetched := []kmsg.FetchRequestTopic{{Topic: name, TopicID: id, Partitions: make([]kmsg.FetchRequestTopicPartition, 1)}}
	return []kmsg.Request{
		&kmsg.ProduceRequest{Version: 9, Acks: 1,
			Topics: []kmsg.ProduceRequestTopic{{Topic: name, Partitions: make([]kmsg.ProduceRequestTopicPartition, 1)}}},
		&kmsg.FetchRequest{Version: 12, Topics: fetched},
		&kmsg.FetchRequest{Version: 13, Topics: fetched},
		&kmsg.ListOffsetsRequest{Version: 1,
			Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 1)}}},
		&kmsg.OffsetForLeaderEpochRequest{Version: 2,
			Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: name, Partitions: make([]kmsg.OffsetForLeaderEpochRequestTopicPartition, 1)}}},
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(name)}}},
		&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}},
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("absent")}}},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{name}},
		&kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}},
		&kmsg.DeleteRecordsRequest{
			Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}},
		&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 5}}},
		&kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}},
		&kmsg.AlterConfigsRequest{
			Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}},
		&kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}},
		&kmsg.InitProducerIDRequest{},
		&kmsg.DescribeACLsRequest{},
		&kmsg.CreateACLsRequest{Creations: make([]kmsg.CreateACLsRequestCreation, 1)},
		&kmsg.DeleteACLsRequest{Filters: make([]kmsg.DeleteACLsRequestFilter, 1)},
		&kmsg.DescribeUserSCRAMCredentialsRequest{},
		&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: make([]kmsg.AlterUserSCRAMCredentialsRequestDeletion, 1)},
		&kmsg.DescribeLogDirsRequest{Version: 4},
		&kmsg.DescribeClientQuotasRequest{},
		&kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}},
		&kmsg.FindCoordinatorRequest{CoordinatorKey: name},
		&kmsg.JoinGroupRequest{Group: name},
		&kmsg.SyncGroupRequest{Group: name},
		&kmsg.HeartbeatRequest{Group: name},
		&kmsg.LeaveGroupRequest{Group: name},
		&kmsg.OffsetCommitRequest{Version: 2, Group: name,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}},
		&kmsg.OffsetFetchRequest{Version: 2, Group: name},
		&kmsg.DescribeGroupsRequest{Groups: []string{name}},
		&kmsg.ConsumerGroupHeartbeatRequest{Group: name},
		&kmsg.ConsumerGroupHeartbeatRequest{Group: name, SubscribedTopicNames: []string{"orders"}},
		&kmsg.ConsumerGroupDescribeRequest{Groups: []string{name}},
		&kmsg.DeleteGroupsRequest{Groups: []string{name}},
		&kmsg.OffsetDeleteRequest{Group: name},
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "new", NumPartitions: 1, ReplicationFactor: 1}}},
		&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=ann,r=abc")},
	}
}
