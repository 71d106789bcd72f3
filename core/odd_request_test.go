package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
)

// The answers in this file are Apache Kafka's, as cmd/internal/conformance has recorded them.

func TestATopicThatExistsIsSaidToWhateverSettingsAreAskedFor(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	again := createRequest(orders.topic, 1, "cleanup.policy=compact")
	s.expect(kerr.TopicAlreadyExists, ask[*kmsg.CreateTopicsResponse](s.client, again).Topics[0].ErrorCode)
}

func TestAnAssignmentMustGiveReplicasToEachPartitionOnce(t *testing.T) {
	s := newStory(t)
	type assignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment
	create := func(assigned assignment) int16 {
		request := createRequest(orders.topic, -1)
		request.Topics[0].ReplicaAssignment = assigned
		return ask[*kmsg.CreateTopicsResponse](s.client, request).Topics[0].ErrorCode
	}
	here := []int32{1}
	for _, second := range []int32{-1, 0, 2} {
		s.expect(kerr.InvalidReplicaAssignment, create(assignment{{Replicas: here}, {Partition: second, Replicas: here}}))
	}
	s.expect(kerr.InvalidReplicaAssignment, create(assignment{{}}))
	s.expect(nil, create(assignment{{Partition: 1, Replicas: here}, {Replicas: here}}))
	require.Len(t, s.describe(orders.topic).Partitions, 2)
}

func TestSettingsAreShownAndChangedOnlyWithTheRightTo(t *testing.T) {
	s := newGuardedStory(t)
	s.addUser("ann")
	s.grant(allowing("ann", kmsg.ACLOperationCreate, core.Resource{Type: kmsg.ACLResourceTypeTopic, Name: orders.topic}))
	ann := s.as("ann")
	created := ask[*kmsg.CreateTopicsResponse](ann, createRequest(orders.topic, 1)).Topics[0]
	s.expect(nil, created.ErrorCode)
	s.expect(kerr.TopicAuthorizationFailed, created.ConfigErrorCode)
	require.Empty(t, created.Configs)

	ofBroker := alterRequest("1", "log.retention.ms=5")
	ofBroker.Resources[0].ResourceType = kmsg.ConfigResourceTypeBroker
	s.expect(kerr.ClusterAuthorizationFailed, ask[*kmsg.IncrementalAlterConfigsResponse](ann, ofBroker).Resources[0].ErrorCode)
}

func TestSettingsAreShownInTheSpellingThatToolsParse(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "min.insync.replicas= +2 ", "preallocate=TRUE", "cleanup.policy= delete ")
	for name, want := range map[string]string{"min.insync.replicas": "2", "preallocate": "true", "cleanup.policy": "delete"} {
		require.Equal(t, want, *s.setting(orders.topic, name).Value)
	}
}

func TestAnEditThatIsTrueAlreadyChangesNothing(t *testing.T) {
	const list = "leader.replication.throttled.replicas"
	s := newStory(t)
	s.create(orders.topic, 1, list+"=0:1,1:1")
	request := alterRequest(orders.topic, "message.format.version", list+"=0:1")
	edits := request.Resources[0].Configs
	edits[0].Op, edits[1].Op = kmsg.IncrementalAlterConfigOpDelete, kmsg.IncrementalAlterConfigOpAppend
	s.expect(nil, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, request).Resources[0].ErrorCode)
	require.Equal(t, "0:1,1:1", *s.setting(orders.topic, list).Value)
}

func TestAnUnclearReplacementOfSettingsChangesNone(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "retention.ms=-1")
	replace := func(topic string, settings ...kmsg.AlterConfigsRequestResourceConfig) int16 {
		return ask[*kmsg.AlterConfigsResponse](s.client, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, Configs: settings}}}).Resources[0].ErrorCode
	}
	brief := kmsg.AlterConfigsRequestResourceConfig{Name: "retention.ms", Value: new("5")}
	s.expect(kerr.InvalidRequest, replace(orders.topic, kmsg.AlterConfigsRequestResourceConfig{Name: "retention.ms"}))
	s.expect(kerr.InvalidRequest, replace(orders.topic, brief, brief))
	s.expect(kerr.InvalidTopicException, replace("a/b", brief))
	require.Equal(t, "-1", *s.setting(orders.topic, "retention.ms").Value)
}

func TestASessionCannotChangeFromNamesToIDs(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	named := &session{client: s.client}
	named.fetch(fetchRequest(0, orders))
	s.expect(kerr.FetchSessionTopicIDError, named.fetch(at(13, fetchRequest(0))).ErrorCode)
}

func TestOnlyAReaderOfCommittedRecordsGetsAListOfAbortedTransactions(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for _, version := range []int16{4, 12} {
		request := at(version, fetchRequest(0, orders))
		require.Nil(t, s.send(request).fetched().AbortedTransactions)
		request.IsolationLevel = 1
		require.NotNil(t, s.send(request).fetched().AbortedTransactions)
	}
}

func TestEveryNegativeLeaderEpochMeansThatTheClientKnowsNone(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	request := fetchRequest(0, orders)
	request.Topics[0].Partitions[0].CurrentLeaderEpoch = -2
	s.expect(nil, s.send(request).fetched().ErrorCode)
}

func TestRequestsThatMakeNoSenseGetKafkasErrors(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for _, request := range []*kmsg.InitProducerIDRequest{{Version: 5, ProducerID: -1}, {Version: 5, ProducerEpoch: -1}, {TransactionalID: new("")}} {
		s.expect(kerr.InvalidRequest, ask[*kmsg.InitProducerIDResponse](s.client, request).ErrorCode)
	}
	s.offer(place{"unknown", 0}, 2, s.batch("astray")).refused(kerr.UnknownTopicOrPartition)
	lookUps := lookUpRequest(place{orders.topic, 9}, latest)
	lookUps.Topics = append(lookUps.Topics, lookUps.Topics...)
	s.expect(kerr.InvalidRequest, ask[*kmsg.ListOffsetsResponse](s.client, lookUps).Topics[0].Partitions[0].ErrorCode)
	deletions := &kmsg.DeleteTopicsRequest{TopicNames: []string{"unknown", "unknown"}}
	s.expect(kerr.InvalidRequest, ask[*kmsg.DeleteTopicsResponse](s.client, deletions).Topics[0].ErrorCode)
	s.expect(kerr.UnsupportedEndpointType, ask[*kmsg.DescribeClusterResponse](s.client, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 9}).ErrorCode)

	blank, nowhere := at(1, consumerJoinRequest()), at(1, consumerJoinRequest())
	blank.MemberID, nowhere.Group = " ", ""
	for _, join := range []kmsg.Request{blank, nowhere} {
		s.expect(kerr.InvalidRequest, ask[*kmsg.ConsumerGroupHeartbeatResponse](s.client, join).ErrorCode)
	}
	s.expect(kerr.InvalidGroupID, ask[*kmsg.ConsumerGroupDescribeResponse](s.client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{""}}).Groups[0].ErrorCode)
}
