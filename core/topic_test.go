package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func settingsRequest(topic string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}}
}

func (s *story) setting(topic, name string) kmsg.DescribeConfigsResponseResourceConfig {
	s.t.Helper()
	request := settingsRequest(topic)
	request.Resources[0].ConfigNames = []string{name}
	configs := ask[*kmsg.DescribeConfigsResponse](s.client, request).Resources[0].Configs
	require.Len(s.t, configs, 1)
	return configs[0]
}

func TestTopicIsCreatedOnFirstUseOnlyIfBothSidesAllow(t *testing.T) {
	s := newStory(t, func(s *story) { s.config.DefaultPartitions = 3 })
	use := func(topic string) kmsg.MetadataResponseTopic {
		return ask[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: 9, AllowAutoTopicCreation: true,
			Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).Topics[0]
	}
	s.expect(kerr.UnknownTopicOrPartition, s.describe("wanted").ErrorCode)
	require.Len(t, use("wanted").Partitions, 3)
	s.expect(kerr.InvalidTopicException, use("a/b").ErrorCode)
	s.config.AutoCreateTopics = false
	s.restart()
	s.expect(kerr.UnknownTopicOrPartition, use("other").ErrorCode)
}

func TestBadTopicIsRefusedWithItsReason(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for _, c := range []struct {
		request *kmsg.CreateTopicsRequest
		want    *kerr.Error
		reason  string
	}{
		{createRequest("orders", 1), kerr.TopicAlreadyExists, "exists"},
		{createRequest("a b", 1), kerr.InvalidTopicException, "letters"},
		{createRequest("..", 1), kerr.InvalidTopicException, "letters"},
		{createRequest(strings.Repeat("n", 250), 1), kerr.InvalidTopicException, "249"},
		{createRequest("new", 0), kerr.InvalidPartitions, "at least one"},
		{createRequest("new", 1<<30), kerr.InvalidPartitions, "at most"},
		{createRequest("new", 1, "stores=2"), kerr.InvalidPartitions, "stores"},
		{createRequest("new", 1, "cleanup.policy=compact"), kerr.InvalidConfig, "compaction"},
		{createRequest("new", 1, "retention=1"), kerr.InvalidConfig, "not a topic setting"},
		{createRequest("new", 1, "max.exposed=records=5"), kerr.InvalidConfig, "stores=1"},
	} {
		answer := ask[*kmsg.CreateTopicsResponse](s.client, c.request).Topics[0]
		s.expect(c.want, answer.ErrorCode)
		require.Contains(t, *answer.ErrorMessage, c.reason)
	}
}

func TestThreeReplicasAreAcceptedAndOneIsReported(t *testing.T) {
	s := newStory(t)
	request := createRequest(orders.topic, 1, "min.insync.replicas=2")
	request.Topics[0].ReplicationFactor = 3
	require.EqualValues(t, 1, ask[*kmsg.CreateTopicsResponse](s.client, request).Topics[0].ReplicationFactor)
	require.Equal(t, []int32{1}, s.describe(orders.topic).Partitions[0].Replicas)
	require.Contains(t, s.log.String(), "keeps no replicas")
	s.produce(orders, acksAll, "record")
}

func TestValidateOnlyChangesNothing(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	create, alter, grow := createRequest("new", 1), alterRequest(orders.topic, "retention.ms=5"), growRequest(orders.topic, 2)
	create.ValidateOnly, alter.ValidateOnly, grow.ValidateOnly = true, true, true
	s.expect(nil, ask[*kmsg.CreateTopicsResponse](s.client, create).Topics[0].ErrorCode)
	s.expect(nil, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, alter).Resources[0].ErrorCode)
	s.expect(nil, ask[*kmsg.CreatePartitionsResponse](s.client, grow).Topics[0].ErrorCode)
	s.expect(kerr.UnknownTopicOrPartition, s.describe("new").ErrorCode)
	require.Len(t, s.describe(orders.topic).Partitions, 1)
	require.Equal(t, kmsg.ConfigSourceDefaultConfig, s.setting(orders.topic, "retention.ms").Source)
}

func growRequest(topic string, total int32) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: total}}}
}

func TestPartitionsOnlyGrow(t *testing.T) {
	s := newStory(t)
	s.reserved()
	for _, want := range []*kerr.Error{nil, kerr.InvalidPartitions} {
		s.expect(want, ask[*kmsg.CreatePartitionsResponse](s.client, growRequest(orders.topic, 3)).Topics[0].ErrorCode)
	}
	require.Zero(t, s.produce(place{orders.topic, 2}, 1, "new"))
}

func TestSettingsComeWithDefaultsSynonymsAndTypes(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "retention.ms=5000")
	s.restart()
	set, unset := s.setting(orders.topic, "retention.ms"), s.setting(orders.topic, "min.insync.replicas")
	require.Equal(t, "5000", *set.Value)
	require.Equal(t, kmsg.ConfigTypeLong, set.ConfigType)
	require.Equal(t, kmsg.ConfigSourceDynamicTopicConfig, set.Source)
	require.Equal(t, "604800000", *set.ConfigSynonyms[1].Value)
	require.Equal(t, "1", *unset.Value)
	require.Equal(t, kmsg.ConfigSourceDefaultConfig, unset.Source)
}

func TestAlterConfigsReplacesAllButWhatIsFixed(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "retention.ms=5000", "stores=1")
	s.expect(nil, ask[*kmsg.AlterConfigsResponse](s.client, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: orders.topic}}}).Resources[0].ErrorCode)
	require.Equal(t, "604800000", *s.setting(orders.topic, "retention.ms").Value)
	require.Equal(t, "1", *s.setting(orders.topic, "stores").Value)
	s.expect(kerr.InvalidConfig, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, alterRequest(orders.topic, "stores=2")).Resources[0].ErrorCode)
}

func TestListSettingIsEditedItemByItem(t *testing.T) {
	s := newStory(t)
	const name = "leader.replication.throttled.replicas"
	s.create(orders.topic, 1, name+"=a,b")
	edit := func(operation kmsg.IncrementalAlterConfigOp, items string) string {
		request := alterRequest(orders.topic, name+"="+items)
		request.Resources[0].Configs[0].Op = operation
		s.expect(nil, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, request).Resources[0].ErrorCode)
		return *s.setting(orders.topic, name).Value
	}
	require.Equal(t, "a,b,c", edit(kmsg.IncrementalAlterConfigOpAppend, "b, c"))
	require.Equal(t, "b", edit(kmsg.IncrementalAlterConfigOpSubtract, "a,c"))
	require.Empty(t, edit(kmsg.IncrementalAlterConfigOpDelete, ""))
}

func TestRecreatedTopicKeepsNothingOfTheOld(t *testing.T) {
	s := newStory(t)
	old := s.create(orders.topic, 1, "retention.ms=900000")
	s.offer(orders, 1, s.numbered(0, 0, "old", "old")).acked()
	s.commit(orders, 2, 0)
	s.deleteTopic(orders.topic)
	require.NotEqual(t, old, s.create(orders.topic, 1))
	require.Zero(t, s.offer(orders, acksAll, s.numbered(0, 0, "new", "new")).acked())
	s.cutPower()
	s.start()
	require.Equal(t, []string{"new", "new"}, s.readAll(orders))
	require.EqualValues(t, -1, s.committed(orders).Offset)
	require.Empty(t, s.node.Losses())

	byID := at(13, fetchRequest(0, orders))
	byID.Topics[0].TopicID = old
	s.expect(kerr.UnknownTopicID, s.send(byID).fetched().ErrorCode)
}

func TestDeletionAnswersThoseWhoWait(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.disk.HoldSyncs(dataFiles)
	poll, offer := s.connect().send(longPoll(fetchRequest(1, orders))), s.connect().offer(orders, acksAll, s.batch("late"))
	require.True(t, poll.waits())
	s.deleteTopic(orders.topic)
	require.False(t, poll.waits())
	s.expect(kerr.UnknownTopicOrPartition, poll.fetched().ErrorCode)
	offer.refused(kerr.NotLeaderForPartition)
}

// A request that has no reply makes way for the next at once, while the topic is still closing.
func TestDeletionThatLetsARollInKeepsTheCheckpointSound(t *testing.T) {
	s := newStory(t)
	doomed, places := s.create("doomed", 2, "durability=synced"), partitionsOf(orders.topic, 3)
	for id := s.create(orders.topic, 3); id[0] >= doomed[0]; id = s.create(orders.topic, 3) {
		s.deleteTopic(orders.topic) // A checkpoint sorts by id, and must have something to move.
	}
	for _, to := range slices.Concat(partitionsOf("doomed", 2), places) {
		s.fill(to, 1)
	}
	s.disk.HoldSyncs(dataFiles)
	hasty := s.connect()
	for range 128 {
		hasty.post(produceRequest(place{"doomed", 1}, 0, s.batch("late").Encode()))
	}
	hasty.post(produceRequest(orders, 0, s.batch(bulk(1), bulk(2), bulk(3)).Encode()))
	s.pass(moment)
	s.deleteTopic("doomed")
	s.disk.ReleaseSyncs()
	s.fill(places[2], 10)
	s.restart()
	require.Equal(t, 4, len(s.readAll(orders)))
	require.Empty(t, s.node.Losses())
}

func TestDeletionFreesTheDisk(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.fill(orders, 100)
	s.deleteTopic(orders.topic)
	s.pass(2 * time.Second)
	require.Less(t, s.disk.UsedBytes(), int64(9*segmentBytes))
}
