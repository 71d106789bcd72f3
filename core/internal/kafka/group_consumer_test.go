package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// subscribe makes "ann" the one member of "billing", under the consumer protocol and to every topic.
func (r *groupRig) subscribe() *kmsg.ConsumerGroupHeartbeatResponse {
	request := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "billing", MemberID: "ann", RebalanceTimeoutMillis: 10_000,
		SubscribedTopicRegex: new(".*")}
	request.MemberEpoch = askGroup[*kmsg.ConsumerGroupHeartbeatResponse](r, request).MemberEpoch
	r.world.RunFor(time.Second)
	return askGroup[*kmsg.ConsumerGroupHeartbeatResponse](r, request)
}

func (r *groupRig) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return askGroup[*kmsg.ConsumerGroupDescribeResponse](r, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"billing"}}).Groups[0]
}

func TestAPatternMatchesOnlyWhatItsMemberMayDescribeAndRead(t *testing.T) {
	for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationDescribe, kmsg.ACLOperationRead} {
		r := newGroupRig(t)
		r.deny(operation, auth.Topic("clicks"))
		require.Equal(t, []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: r.state.TopicNamed("orders").ID, Partitions: []int32{0, 1}}},
			r.subscribe().Assignment.Topics)
	}
}

func TestOffsetsOfAConsumerGroupNeedTheMembersEpoch(t *testing.T) {
	r := newGroupRig(t)
	epoch := r.subscribe().MemberEpoch
	commit := func(version int16, epoch int32) int16 {
		return r.commit(kmsg.OffsetCommitRequest{Version: version, Group: "billing", MemberID: "ann", Generation: epoch}, groupOffset{topic: "orders"})[0]
	}
	fetch := func(member *string, epoch int32) int16 {
		asked := []kmsg.OffsetFetchRequestGroup{{Group: "billing", MemberID: member, MemberEpoch: epoch}}
		return askGroup[*kmsg.OffsetFetchResponse](r, &kmsg.OffsetFetchRequest{Version: 9, Groups: asked}).Groups[0].ErrorCode
	}
	require.Equal(t, []int16{0, kerr.StaleMemberEpoch.Code, kerr.IllegalGeneration.Code}, []int16{commit(9, epoch), commit(9, epoch+1), commit(8, epoch+1)})
	require.Equal(t, []int16{0, 0, kerr.StaleMemberEpoch.Code, kerr.UnknownMemberID.Code},
		[]int16{fetch(new("ann"), epoch), fetch(nil, -1), fetch(new("ann"), epoch+1), fetch(new("bob"), epoch)})
}

func TestAConsumerGroupIsListedByTypeAndShownToOldToolsToo(t *testing.T) {
	r := newGroupRig(t)
	require.Equal(t, kerr.GroupIDNotFound.Code, r.describeConsumers().ErrorCode)
	r.subscribe()
	require.Equal(t, []string{"billing"}, r.list([]string{"stable"}, []string{"Consumer"}))
	require.Empty(t, r.list(nil, []string{"classic"}))
	require.Len(t, r.describeConsumers().Members[0].Assignment.TopicPartitions, 2)

	r.deny(kmsg.ACLOperationDescribe, auth.Topic("clicks"))
	require.Equal(t, kerr.TopicAuthorizationFailed.Code, r.describeConsumers().ErrorCode)
	var assignment kmsg.ConsumerMemberAssignment
	require.NoError(t, assignment.ReadFrom(r.describe("billing")[0].Members[0].MemberAssignment))
	require.Equal(t, []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1}}}, assignment.Topics)
}

func TestTheGateRefusesAGroupTheOffsetsOfATopic(t *testing.T) {
	r := newGroupRig(t)
	both := []groupOffset{{topic: "orders"}, {topic: "clicks"}}
	r.commit(commitWithoutMember(9, "billing"), both...)
	r.groups.UseGate(func(_, topic string) bool { return topic != "clicks" })
	require.Equal(t, []int16{0, kerr.TopicAuthorizationFailed.Code}, r.commit(commitWithoutMember(9, "billing"), both...))
	named, _ := r.fetch(9, []string{"clicks"})
	require.Equal(t, kerr.TopicAuthorizationFailed.Code, named[0].code)
	all, _ := r.fetch(9, nil)
	require.Len(t, all, 2, "a tool that lists the offsets still sees them all")
}
