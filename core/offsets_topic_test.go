package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetsTopic = place{"__consumer_offsets", 0}

func TestOffsetsTopicIsListedAsInternalAndReadsAsEmpty(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.commit(orders, 0, 0)
	described := s.describe(offsetsTopic.topic)
	require.True(t, described.IsInternal)
	require.False(t, s.describe(orders.topic).IsInternal)
	require.Contains(t, ask[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: 13}).Topics, described)
	require.EqualValues(t, 1, described.Partitions[0].Leader)
	s.expect(nil, ask[*kmsg.DescribeConfigsResponse](s.client, settingsRequest(offsetsTopic.topic)).Resources[0].ErrorCode)

	require.Empty(t, s.readAll(offsetsTopic))
	require.Zero(t, s.lookUp(offsetsTopic, latest).Offset)
	require.EqualValues(t, -1, s.lookUp(offsetsTopic, 0).Offset)
	s.expect(kerr.OffsetOutOfRange, s.fetch(offsetsTopic, 1).ErrorCode)
	s.expect(kerr.UnknownTopicOrPartition, s.fetch(place{offsetsTopic.topic, 1}, 0).ErrorCode)

	byID := at(13, longPoll(fetchRequest(0, offsetsTopic)))
	byID.Topics[0].TopicID = described.TopicID
	require.True(t, s.send(byID).waits())
}

func TestOffsetsTopicCannotBeChanged(t *testing.T) {
	s, name := newStory(t), offsetsTopic.topic
	s.expect(kerr.TopicAlreadyExists, ask[*kmsg.CreateTopicsResponse](s.client, createRequest(name, 1)).Topics[0].ErrorCode)
	s.offer(offsetsTopic, acksAll, s.batch("record")).refused(kerr.InvalidTopicException)
	for _, code := range []int16{
		ask[*kmsg.DeleteTopicsResponse](s.client, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}}).Topics[0].ErrorCode,
		ask[*kmsg.CreatePartitionsResponse](s.client, growRequest(name, 2)).Topics[0].ErrorCode,
		ask[*kmsg.IncrementalAlterConfigsResponse](s.client, alterRequest(name, "retention.ms=5")).Resources[0].ErrorCode,
		ask[*kmsg.DeleteRecordsResponse](s.client, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: name, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}}).Topics[0].Partitions[0].ErrorCode,
		ask[*kmsg.OffsetCommitResponse](s.client, &kmsg.OffsetCommitRequest{Version: 8, Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: name, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}}).Topics[0].Partitions[0].ErrorCode,
	} {
		s.expect(kerr.InvalidTopicException, code)
	}
}
