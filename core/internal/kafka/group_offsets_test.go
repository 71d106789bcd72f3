package kafka_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

func uncommitted(topic string, index int32) groupOffset {
	return groupOffset{topic: topic, index: index, offset: -1, epoch: -1, metadata: new("")}
}

func TestCommittedOffsetsComeBackInEveryVersionAndNeverWithNullMetadata(t *testing.T) {
	r := newGroupRig(t)
	for version := int16(1); version <= 9; version++ {
		offset := groupOffset{topic: "orders", offset: int64(version), epoch: 7}
		require.Equal(t, []int16{0}, r.commit(commitWithoutMember(max(version, 2), "billing"), offset))
		if offset.metadata = new(""); version < 6 {
			offset.epoch = -1
		}
		offsets, code := r.fetch(version, []string{"orders", "missing"})
		require.Zero(t, code)
		require.Equal(t, []groupOffset{offset, uncommitted("orders", 1), uncommitted("missing", 0), uncommitted("missing", 1)}, offsets)
	}
}

func TestANullListOfTopicsFetchesEveryOffsetAndAnEmptyOneNone(t *testing.T) {
	r := newGroupRig(t)
	all := []groupOffset{{"orders", 0, 1, -1, new("a"), 0}, {"orders", 1, 2, -1, new("b"), 0}, {"clicks", 1, 3, -1, new("c"), 0}}
	r.commit(commitWithoutMember(9, "billing"), all...)
	for version := int16(2); version <= 9; version++ {
		offsets, _ := r.fetch(version, nil)
		require.ElementsMatch(t, all, offsets)
		offsets, _ = r.fetch(version, []string{})
		require.Empty(t, offsets)
	}
	offsets, _ := r.fetch(9, []string{"orders", "orders"})
	require.Equal(t, all[:2], offsets, "asking twice does not double the reply")
}

func TestPartitionsOfAnOffsetCommitSucceedOrFailSeparately(t *testing.T) {
	r := newGroupRig(t)
	r.deny(kmsg.ACLOperationRead, auth.Topic("clicks"))
	good := groupOffset{topic: "orders", offset: 5, metadata: new(strings.Repeat("x", 4096))}
	codes := r.commit(commitWithoutMember(9, "billing"),
		groupOffset{topic: "missing"}, groupOffset{topic: "orders", index: 2}, groupOffset{topic: "orders", index: -1}, good,
		groupOffset{topic: "orders", index: 1, metadata: new(*good.metadata + "x")}, groupOffset{topic: "clicks"})
	unknown := kerr.UnknownTopicOrPartition.Code
	require.Equal(t, []int16{unknown, unknown, unknown, 0, kerr.OffsetMetadataTooLarge.Code, kerr.TopicAuthorizationFailed.Code}, codes)
	offsets, _ := r.fetch(9, nil)
	require.Equal(t, []groupOffset{good}, offsets)
}

func TestAMemberOfAForgottenGroupGetsTheErrorThatItsVersionKnows(t *testing.T) {
	r := newGroupRig(t)
	for version, want := range map[int16]*kerr.Error{8: kerr.IllegalGeneration, 9: kerr.GroupIDNotFound} {
		request := kmsg.OffsetCommitRequest{Version: version, Group: "billing", MemberID: "ann", Generation: 3}
		require.Equal(t, []int16{want.Code}, r.commit(request, groupOffset{topic: "orders"}))
	}
}

func TestOffsetsOfAHiddenTopicAreNotShown(t *testing.T) {
	r := newGroupRig(t)
	r.commit(commitWithoutMember(9, "billing"), groupOffset{topic: "clicks", offset: 5})
	r.deny(kmsg.ACLOperationDescribe, auth.Topic("clicks"))
	offsets, _ := r.fetch(9, nil)
	require.Empty(t, offsets)
	offsets, _ = r.fetch(9, []string{"clicks"})
	require.Equal(t, groupOffset{"clicks", 0, -1, -1, new(""), kerr.TopicAuthorizationFailed.Code}, offsets[0])
}

func TestOffsetDeleteSparesWhatTheGroupReads(t *testing.T) {
	r := newGroupRig(t)
	_, code := r.deleteOffsets("orders")
	require.Equal(t, kerr.GroupIDNotFound.Code, code)

	kept := groupOffset{topic: "orders", offset: 1, metadata: new("")}
	r.commit(commitWithoutMember(9, "billing"), kept, groupOffset{topic: "clicks", offset: 2})
	r.form()
	codes, code := r.deleteOffsets("missing", "orders", "clicks")
	require.Zero(t, code)
	require.Equal(t, []int16{kerr.UnknownTopicOrPartition.Code, kerr.GroupSubscribedToTopic.Code, 0}, codes)
	offsets, _ := r.fetch(9, nil)
	require.Equal(t, []groupOffset{kept}, offsets)
}

func TestAGroupThatReadLostRecordsResumesAtTheEndOfTheLog(t *testing.T) {
	r := &groupRig{t: t, world: world.New(1)}
	t.Cleanup(r.world.Close)
	machine := r.world.AddMachine("broker")
	disk := machine.AddDisk("data", world.DiskConfig{})
	boot := func() {
		config, process, started := cluster.DefaultConfig(), machine.Start(), false
		config.Listen, config.SegmentBytes, config.JournalBytes = groupBrokerAddress, 1<<20, 1<<20
		node, err := cluster.NewNode(process.Env, config)
		require.NoError(t, err)
		node.Start([]env.Disk{process.Disk(disk)}, func(err error) { require.NoError(t, err); started = true })
		require.True(t, r.world.RunUntil(func() bool { return started }, time.Minute))
	}
	produce := func() {
		batch := kafkawire.Batch{Records: make([]kafkawire.Record, 10)}.Encode()
		request := &kmsg.ProduceRequest{Version: 9, Acks: 1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
		}}
		require.Zero(t, askGroup[*kmsg.ProduceResponse](r, request).Topics[0].Partitions[0].ErrorCode)
	}

	boot()
	askGroup[*kmsg.CreateTopicsResponse](r, &kmsg.CreateTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: "orders", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "durability", Value: new("memory")}}},
	}})
	produce()
	r.world.RunFor(time.Second)
	produce()
	require.Equal(t, []int16{0}, r.commit(commitWithoutMember(9, "billing"), groupOffset{topic: "orders", offset: 20}))
	machine.CutPower(world.LoseUnsynced)

	boot()
	offsets, _ := r.fetch(9, nil)
	require.Equal(t, int64(10), offsets[0].offset)
}
