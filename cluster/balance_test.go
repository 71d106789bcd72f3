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

// subscriber is a member of "billing" under the consumer protocol. It gives partitions up at once.
type subscriber struct {
	id    string
	epoch int32
	owned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (m *subscriber) beat(n *node) error {
	answer := ask[*kmsg.ConsumerGroupHeartbeatResponse](n, &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "billing", MemberID: m.id,
		MemberEpoch: m.epoch, RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: []string{"orders"},
		Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.owned...)})
	if answer.ErrorCode == 0 {
		m.epoch = answer.MemberEpoch
	}
	if answer.Assignment != nil {
		m.owned = nil
		for _, topic := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
		}
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}

// balance has the members send heartbeats for a while, and gives how many partitions each then owns.
func (n *node) balance(members ...*subscriber) (counts []int) {
	for range 6 {
		n.story.pass(200 * time.Millisecond)
		for _, m := range members {
			_ = m.beat(n)
		}
	}
	for _, m := range members {
		if counts = append(counts, 0); len(m.owned) > 0 {
			counts[len(counts)-1] = len(m.owned[0].Partitions)
		}
	}
	return counts
}

func TestAFailoverForgetsNoOwnerAndTheOldCoordinatorConfirmsNone(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 4)
	old, ann, bob := b[0].coordinator("billing"), &subscriber{id: "ann"}, &subscriber{id: "bob"}
	heir := b[1-slices.Index(b, old)]
	require.Equal(t, []int{4}, old.balance(ann))
	old.isolate()
	master.awaitState(old, "offline")
	require.ErrorIs(t, ann.beat(old), kerr.CoordinatorNotAvailable)
	require.Equal(t, []int{0}, heir.balance(bob), "ann may still be reading")
	require.Equal(t, []int{2, 2}, heir.balance(ann, bob))
	s.heal()
}

func TestWithoutTheTierMembersKeepWhatTheyHaveAndGetNoMore(t *testing.T) {
	s, _, b := newBrokers(t, 2)
	b[0].create("orders", 4)
	n, ann, bob := b[0].coordinator("billing"), &subscriber{id: "ann"}, &subscriber{id: "bob"}
	n.balance(ann)
	s.bucket.SetRate(world.FailedRequest, 1)
	require.Equal(t, []int{4, 0}, n.balance(ann, bob))
	require.NoError(t, ann.beat(n))
	require.ErrorIs(t, bob.beat(n), kerr.CoordinatorLoadInProgress)
	s.bucket.Calm()
	s.pass(10 * time.Second)
	require.Equal(t, []int{2, 2}, n.balance(ann, bob))
}

func TestAFreezeIsSetOnAnyNodeAndMovesWithItsGroup(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 4)
	old, ann, bob := b[0].coordinator("billing"), &subscriber{id: "ann"}, &subscriber{id: "bob"}
	old.balance(ann)
	s.do(func(done func(error)) { master.FreezeGroup("billing", true, done) })
	require.NoError(t, master.set(old, "draining"))
	s.soon(func() bool { return old.sees(old).GroupPartitions == 0 })
	heir, epoch := old.coordinator("billing"), ann.epoch
	require.Equal(t, []int{4, 0}, heir.balance(ann, bob))
	require.Equal(t, epoch, ann.epoch)
	s.do(func(done func(error)) { old.RebalanceGroup("billing", done) })
	require.Equal(t, []int{2, 2}, heir.balance(ann, bob))
}
