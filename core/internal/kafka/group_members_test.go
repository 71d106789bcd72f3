package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

func TestAGroupMemberCanLiveItsLifeInEveryVersion(t *testing.T) {
	for version := range int16(10) {
		r := newGroupRig(t)
		joined := r.join(version, "", nil)
		if version >= 4 {
			require.Equal(t, kerr.MemberIDRequired.Code, joined.ErrorCode)
			require.Equal(t, int32(-1), joined.Generation)
			require.Equal(t, version >= 7, joined.Protocol == nil, "the protocol is null only where it may be")
			joined = r.join(version, joined.MemberID, nil)
		}
		id := joined.MemberID
		require.Zero(t, joined.ErrorCode)
		require.Equal(t, id, joined.LeaderID)
		require.Equal(t, "range", *joined.Protocol)
		require.Equal(t, []kmsg.JoinGroupResponseMember{{MemberID: id, ProtocolMetadata: ordersSubscription()}}, joined.Members)
		require.Equal(t, "all", string(r.sync(min(version, 5), id).MemberAssignment))
		require.Zero(t, r.heartbeat(min(version, 4), id, nil))

		leave := &kmsg.LeaveGroupRequest{Version: min(version, 5), Group: "billing", MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}}
		require.Zero(t, askGroup[*kmsg.LeaveGroupResponse](r, leave).ErrorCode)
		if again := askGroup[*kmsg.LeaveGroupResponse](r, leave); version < 3 {
			require.Equal(t, kerr.UnknownMemberID.Code, again.ErrorCode)
		} else {
			require.Zero(t, again.ErrorCode)
			require.Equal(t, []kmsg.LeaveGroupResponseMember{{MemberID: id, ErrorCode: kerr.UnknownMemberID.Code}}, again.Members)
		}
	}
}

func TestAReturningStaticLeaderIsToldToSkipAssignmentFromVersionNine(t *testing.T) {
	r := newGroupRig(t)
	old := r.form()
	require.Equal(t, old, r.join(8, "", new("ann")).LeaderID)
	joined := r.join(9, "", new("ann"))
	require.True(t, joined.SkipAssignment)
	require.Equal(t, "ann", *joined.Members[0].InstanceID)
	require.Equal(t, kerr.FencedInstanceID.Code, r.heartbeat(4, old, new("ann")))
}

func TestEveryVersionFindsTheGroupsCoordinator(t *testing.T) {
	r := newGroupRig(t)
	for version := range int16(7) {
		request := &kmsg.FindCoordinatorRequest{Version: version, CoordinatorKey: "billing", CoordinatorKeys: []string{"billing", "audit"}}
		if found := askGroup[*kmsg.FindCoordinatorResponse](r, request); version < 4 {
			require.Equal(t, &kmsg.FindCoordinatorResponse{Version: version, NodeID: 1, Host: "broker", Port: 9092}, found)
		} else {
			require.Equal(t, []kmsg.FindCoordinatorResponseCoordinator{
				{Key: "billing", NodeID: 1, Host: "broker", Port: 9092}, {Key: "audit", NodeID: 1, Host: "broker", Port: 9092},
			}, found.Coordinators)
		}
	}
	r.state.GroupOwners = nil
	require.Equal(t, kerr.CoordinatorNotAvailable.Code, askGroup[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{}).ErrorCode)
}

func TestATransactionalProducerIsToldWhyItHasNoCoordinator(t *testing.T) {
	for version, want := range map[int16]*kerr.Error{2: kerr.TransactionalIDAuthorizationFailed, 3: kerr.UnsupportedVersion} {
		found := askGroup[*kmsg.FindCoordinatorResponse](newGroupRig(t), &kmsg.FindCoordinatorRequest{Version: version, CoordinatorType: 1})
		require.Equal(t, want.Code, found.ErrorCode)
		require.Contains(t, *found.ErrorMessage, "does not support transactions")
	}
}

func TestGroupsAreDescribedOnceEachAndAMissingOneIsDead(t *testing.T) {
	r := newGroupRig(t)
	id := r.form()
	r.deny(kmsg.ACLOperationDelete, auth.Group("billing"))
	described := r.describe("billing", "audit", "billing")
	require.Len(t, described, 2)
	require.Equal(t, kmsg.DescribeGroupsResponseGroup{
		Group: "billing", State: "Stable", ProtocolType: "consumer", Protocol: "range",
		Members: []kmsg.DescribeGroupsResponseGroupMember{{
			MemberID: id, InstanceID: new("ann"), ClientID: described[0].Members[0].ClientID, ClientHost: "/client",
			ProtocolMetadata: ordersSubscription(), MemberAssignment: []byte("all"),
		}},
		AuthorizedOperations: 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDescribe,
	}, described[0])
	require.Equal(t, "Dead", described[1].State)
	require.Zero(t, described[1].ErrorCode)
}

func TestGroupsAreListedByStateByTypeAndByRight(t *testing.T) {
	r := newGroupRig(t)
	r.form()
	r.commit(commitWithoutMember(9, "audit"), groupOffset{topic: "orders"})
	require.Equal(t, []string{"billing"}, r.list([]string{"STABLE", "Dead"}, []string{"Classic"}))
	require.Empty(t, r.list(nil, []string{"consumer"}))

	r.deny(kmsg.ACLOperationDescribe, auth.Group("billing"))
	require.ElementsMatch(t, []string{"billing", "audit"}, r.list(nil, nil), "whoever may describe the cluster sees all")
	r.denied[groupRight{kmsg.ACLOperationDescribe, auth.Cluster()}] = true
	require.Equal(t, []string{"audit"}, r.list(nil, nil))
}

func TestEachGroupIsDeletedOrRefusedOnItsOwn(t *testing.T) {
	r := newGroupRig(t)
	r.form()
	r.commit(commitWithoutMember(9, "audit"), groupOffset{topic: "orders"})
	require.Equal(t, []int16{0, kerr.NonEmptyGroup.Code, kerr.GroupIDNotFound.Code}, r.deleteGroups("audit", "billing", "other", "audit"))
	require.Empty(t, r.deleteGroups())
	require.Equal(t, []string{"billing"}, r.list(nil, nil))
}

func TestEveryGroupRequestNeedsItsRightToTheGroup(t *testing.T) {
	r := newGroupRig(t)
	id, billing := r.form(), auth.Group("billing")
	var codes []int16

	r.deny(kmsg.ACLOperationRead, billing)
	leave := &kmsg.LeaveGroupRequest{Group: "billing", MemberID: id}
	codes = append(codes, r.join(9, "", nil).ErrorCode, r.sync(5, id).ErrorCode, r.heartbeat(4, id, nil),
		askGroup[*kmsg.LeaveGroupResponse](r, leave).ErrorCode, r.commit(commitWithoutMember(9, "billing"), groupOffset{topic: "orders"})[0])

	r.deny(kmsg.ACLOperationDescribe, billing)
	_, fetched := r.fetch(9, nil)
	oldest, _ := r.fetch(1, []string{"orders"})
	codes = append(codes, fetched, oldest[0].code, r.describe("billing")[0].ErrorCode,
		askGroup[*kmsg.FindCoordinatorResponse](r, &kmsg.FindCoordinatorRequest{CoordinatorKey: "billing"}).ErrorCode)

	r.deny(kmsg.ACLOperationDelete, billing)
	_, deleted := r.deleteOffsets("clicks")
	for i, code := range append(codes, deleted, r.deleteGroups("billing")[0]) {
		require.Equal(t, kerr.GroupAuthorizationFailed.Code, code, "request %d", i)
	}
	require.Zero(t, r.heartbeat(4, id, nil), "nothing has changed")
}
