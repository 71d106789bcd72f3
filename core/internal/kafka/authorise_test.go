package kafka_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// codesIn gathers the error codes from anywhere in a response.
func codesIn(value reflect.Value) (codes []int16) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			codes = append(codes, codesIn(value.Index(i))...)
		}
	case reflect.Struct:
		if code := value.FieldByName("ErrorCode"); code.IsValid() {
			codes = append(codes, int16(code.Int()))
		}
		for _, field := range value.Fields() {
			codes = append(codes, codesIn(field)...)
		}
	}
	return codes
}

// guarded is a request, and the rights of which it needs one.
type guarded struct {
	request   kmsg.Request
	operation kmsg.ACLOperation
	resources []auth.Resource
}

func needs(operation kmsg.ACLOperation, resource auth.Resource, request kmsg.Request) guarded {
	return guarded{request, operation, []auth.Resource{resource}}
}

func topicRequests(id [16]byte) []guarded {
	const name, kind = "orders", kmsg.ConfigResourceTypeTopic
	topic := auth.Topic(name)
	fetched := []kmsg.FetchRequestTopic{{Topic: name, TopicID: id, Partitions: make([]kmsg.FetchRequestTopicPartition, 1)}}
	return []guarded{
		needs(kmsg.ACLOperationWrite, topic, &kmsg.ProduceRequest{Version: 9, Acks: 1,
			Topics: []kmsg.ProduceRequestTopic{{Topic: name, Partitions: make([]kmsg.ProduceRequestTopicPartition, 1)}}}),
		needs(kmsg.ACLOperationRead, topic, &kmsg.FetchRequest{Version: 12, Topics: fetched}),
		needs(kmsg.ACLOperationRead, topic, &kmsg.FetchRequest{Version: 13, Topics: fetched}),
		needs(kmsg.ACLOperationDescribe, topic, &kmsg.ListOffsetsRequest{Version: 1,
			Topics: []kmsg.ListOffsetsRequestTopic{{Topic: name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, 1)}}}),
		needs(kmsg.ACLOperationDescribe, topic, &kmsg.OffsetForLeaderEpochRequest{Version: 2,
			Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: name, Partitions: make([]kmsg.OffsetForLeaderEpochRequestTopicPartition, 1)}}}),
		needs(kmsg.ACLOperationDescribe, topic, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(name)}}}),
		needs(kmsg.ACLOperationDescribe, topic, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}),
		needs(kmsg.ACLOperationDescribe, auth.Topic("absent"), &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("absent")}}}),
		needs(kmsg.ACLOperationDelete, topic, &kmsg.DeleteTopicsRequest{TopicNames: []string{name}}),
		needs(kmsg.ACLOperationDelete, topic, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}}),
		needs(kmsg.ACLOperationDelete, topic, &kmsg.DeleteRecordsRequest{
			Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}}),
		needs(kmsg.ACLOperationAlter, topic, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 5}}}),
		needs(kmsg.ACLOperationDescribeConfigs, topic, &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}),
		needs(kmsg.ACLOperationAlterConfigs, topic, &kmsg.AlterConfigsRequest{
			Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}),
		needs(kmsg.ACLOperationAlterConfigs, topic, &kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}),
		{&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "new", NumPartitions: 1, ReplicationFactor: 1}}},
			kmsg.ACLOperationCreate, []auth.Resource{auth.Topic("new"), auth.Cluster()}},
	}
}

func otherRequests() []guarded {
	const name = "billing"
	group, cluster := auth.Group(name), auth.Cluster()
	return []guarded{
		needs(kmsg.ACLOperationIdempotentWrite, cluster, &kmsg.InitProducerIDRequest{}),
		needs(kmsg.ACLOperationDescribe, cluster, &kmsg.DescribeACLsRequest{}),
		needs(kmsg.ACLOperationAlter, cluster, &kmsg.CreateACLsRequest{Creations: make([]kmsg.CreateACLsRequestCreation, 1)}),
		needs(kmsg.ACLOperationAlter, cluster, &kmsg.DeleteACLsRequest{Filters: make([]kmsg.DeleteACLsRequestFilter, 1)}),
		needs(kmsg.ACLOperationDescribe, cluster, &kmsg.DescribeUserSCRAMCredentialsRequest{}),
		needs(kmsg.ACLOperationAlter, cluster, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: make([]kmsg.AlterUserSCRAMCredentialsRequestDeletion, 1)}),
		needs(kmsg.ACLOperationDescribe, cluster, &kmsg.DescribeLogDirsRequest{Version: 4}),
		needs(kmsg.ACLOperationDescribeConfigs, cluster, &kmsg.DescribeClientQuotasRequest{}),
		needs(kmsg.ACLOperationDescribeConfigs, cluster, &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}}),
		needs(kmsg.ACLOperationDescribe, group, &kmsg.FindCoordinatorRequest{CoordinatorKey: name}),
		needs(kmsg.ACLOperationRead, group, &kmsg.JoinGroupRequest{Group: name}),
		needs(kmsg.ACLOperationRead, group, &kmsg.SyncGroupRequest{Group: name}),
		needs(kmsg.ACLOperationRead, group, &kmsg.HeartbeatRequest{Group: name}),
		needs(kmsg.ACLOperationRead, group, &kmsg.LeaveGroupRequest{Group: name}),
		needs(kmsg.ACLOperationRead, group, &kmsg.OffsetCommitRequest{Version: 2, Group: name,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders", Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}}),
		needs(kmsg.ACLOperationDescribe, group, &kmsg.OffsetFetchRequest{Version: 2, Group: name}),
		needs(kmsg.ACLOperationDescribe, group, &kmsg.DescribeGroupsRequest{Groups: []string{name}}),
		needs(kmsg.ACLOperationRead, group, &kmsg.ConsumerGroupHeartbeatRequest{Group: name}),
		needs(kmsg.ACLOperationDescribe, auth.Topic("orders"), &kmsg.ConsumerGroupHeartbeatRequest{Group: name, SubscribedTopicNames: []string{"orders"}}),
		needs(kmsg.ACLOperationDescribe, group, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{name}}),
		needs(kmsg.ACLOperationDelete, group, &kmsg.DeleteGroupsRequest{Groups: []string{name}}),
		needs(kmsg.ACLOperationDelete, group, &kmsg.OffsetDeleteRequest{Group: name}),
	}
}

// The rig's master takes no proposals, so a handler that went on in spite of a refusal would panic.
func TestEveryRequestIsRefusedWithoutItsRight(t *testing.T) {
	r := newGroupRig(t)
	refusals := map[kmsg.ACLResourceType]*kerr.Error{kmsg.ACLResourceTypeTopic: kerr.TopicAuthorizationFailed,
		kmsg.ACLResourceTypeGroup: kerr.GroupAuthorizationFailed, kmsg.ACLResourceTypeCluster: kerr.ClusterAuthorizationFailed}
	// The first four need no right in Kafka either, and a listing only leaves things out.
	checked := []int16{kmsg.SASLHandshake.Int16(), kmsg.SASLAuthenticate.Int16(), kmsg.ApiVersions.Int16(), kmsg.DescribeCluster.Int16(), kmsg.ListGroups.Int16()}
	for _, g := range slices.Concat(topicRequests(r.state.TopicNamed("orders").ID), otherRequests()) {
		clear(r.denied)
		for _, resource := range g.resources {
			r.denied[groupRight{g.operation, resource}] = true
		}
		codes := codesIn(reflect.ValueOf(askGroup[kmsg.Response](r, g.request)))
		require.Contains(t, codes, refusals[g.resources[0].Type].Code, kmsg.NameForKey(g.request.Key()))
		checked = append(checked, g.request.Key())
	}
	for _, api := range askGroup[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{}).ApiKeys {
		require.Contains(t, checked, api.ApiKey, kmsg.NameForKey(api.ApiKey))
	}
}

func TestMetadataLeavesOutWhatMayNotBeDescribed(t *testing.T) {
	r := newGroupRig(t)
	r.deny(kmsg.ACLOperationDescribe, auth.Topic("clicks"))
	r.denied[groupRight{kmsg.ACLOperationDescribe, auth.Topic("__consumer_offsets")}] = true
	r.denied[groupRight{kmsg.ACLOperationWrite, auth.Topic("orders")}] = true
	topics := askGroup[*kmsg.MetadataResponse](r, &kmsg.MetadataRequest{Version: 8, IncludeTopicAuthorizedOperations: true}).Topics
	require.Len(t, topics, 1)
	require.Equal(t, "orders", *topics[0].Topic)
	require.EqualValues(t, 1<<kmsg.ACLOperationRead, topics[0].AuthorizedOperations&(1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationWrite))
}
