package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/world"
)

func TestAGroupIsHandedOverWithoutARebalance(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	old := b[0].coordinator("billing")
	old.postCommit("billing", 7).committed()
	joined := ask[*kmsg.JoinGroupResponse](old, &kmsg.JoinGroupRequest{Version: 3, Group: "billing", SessionTimeoutMillis: 30_000,
		RebalanceTimeoutMillis: 30_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}})
	require.Zero(t, ask[*kmsg.SyncGroupResponse](old, &kmsg.SyncGroupRequest{Version: 3, Group: "billing", Generation: joined.Generation,
		MemberID: joined.MemberID}).ErrorCode)
	beat := func(n *node) error {
		return kerr.ErrorForCode(ask[*kmsg.HeartbeatResponse](n, &kmsg.HeartbeatRequest{Version: 3, Group: "billing",
			Generation: joined.Generation, MemberID: joined.MemberID}).ErrorCode)
	}

	require.NoError(t, master.set(old, "draining"))
	s.soon(func() bool { return old.sees(old).GroupPartitions == 0 })
	heir := old.coordinator("billing")
	require.EqualValues(t, 7, heir.offsetOf("billing"))
	require.NoError(t, beat(heir))
	require.ErrorIs(t, beat(old), kerr.NotCoordinator)
	require.Empty(t, master.Losses())
}

func TestAGroupWhoseBrokerDiesIsRewoundAndTheLedgerSaysSo(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	old := b[0].coordinator("billing")
	heir := b[1-slices.Index(b, old)]
	old.postCommit("billing", 5).committed()
	old.isolate()
	old.postCommit("billing", 9).committed()
	master.awaitState(old, "offline")
	require.EqualValues(t, 5, heir.offsetOf("billing"))
	require.Len(t, master.lost("groups_rewound"), 1)

	heir.postCommit("billing", 6).committed()
	s.heal()
	s.soon(func() bool { return heir.sees(old).GroupPartitions == 32 })
	require.EqualValues(t, 6, heir.coordinator("billing").offsetOf("billing"))
}

func TestAReplacedCoordinatorDoesNotSayThatThereIsNoOffset(t *testing.T) {
	_, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	old := b[0].coordinator("billing")
	require.EqualValues(t, -1, old.offsetOf("billing"))
	old.isolate()
	master.awaitState(old, "offline")
	heir := b[1-slices.Index(b, old)]
	require.EqualValues(t, -1, heir.offsetOf("billing"))
	heir.postCommit("billing", 5).committed()

	fetched := ask[*kmsg.OffsetFetchResponse](old, &kmsg.OffsetFetchRequest{Version: 7, Group: "billing",
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: orders.topic, Partitions: []int32{0}}}})
	require.Equal(t, kerr.CoordinatorNotAvailable.Code, fetched.ErrorCode)
}

func TestAFirstCommitAndAResetWaitForTheTier(t *testing.T) {
	s, _, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	n := b[0].coordinator("billing")
	for _, offset := range []int64{5, 2} {
		s.bucket.SetRate(world.FailedRequest, 1)
		commit := n.postCommit("billing", offset)
		s.pass(2 * time.Second)
		require.Nil(t, commit.frame)
		s.bucket.Calm()
		commit.committed()
		s.bucket.SetRate(world.FailedRequest, 1)
		n.postCommit("billing", offset+1).committed()
	}
}

func TestTheOnlyBrokerOnABlankDiskTakesItsGroupsFromTheTier(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	n := b[0]
	n.create("orders", 1)
	n.produce(orders, "read")
	n.postCommit("billing", 1).committed()
	s.do(n.FlushTier)
	n.kill()
	n.replaceDisk()
	n.config.Rejoin = true
	n.start()
	require.EqualValues(t, 1, n.offsetOf("billing"))
	require.Len(t, master.lost("groups_rewound"), 1)
}
