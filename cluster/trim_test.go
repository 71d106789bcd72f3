package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnOwnerThatHasBeenReplacedDoesNotClaimToDeleteRecords(t *testing.T) {
	s, master, old := newOwner(t, "failover=auto")
	old.isolate()
	s.pass(3 * time.Second)
	deletion := old.send(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "orders",
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}})
	s.until(func() bool { return master.owner(orders) != old })
	s.world.Network().Calm()
	require.Equal(t, kerr.NotLeaderForPartition.Code, await[*kmsg.DeleteRecordsResponse](deletion).Topics[0].Partitions[0].ErrorCode)
}

func TestACommitInAGapIsNotMovedOnWhenTheStartPassesIt(t *testing.T) {
	s, master, old := newOwner(t, "failover=auto")
	old.kill()
	heir := master.awaitOwnerOtherThan(old, orders)
	heir.produce(orders, "kept")
	group := "g"
	for heir.coordinator(group) == heir || heir.coordinator(group) == old {
		group += "g"
	}
	heir.coordinator(group).postCommit(group, 2).committed()
	deleted := ask[*kmsg.DeleteRecordsResponse](heir, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "orders",
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 100}}}}})
	require.EqualValues(t, 100, deleted.Topics[0].Partitions[0].LowWatermark)
	s.pass(2 * time.Second)
	require.EqualValues(t, 2, heir.coordinator(group).offsetOf(group))
}
