package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

var ads = place{"ads", 0}

// newViewed has three brokers, and ads, which takes the records of orders that produceAd marks.
func newViewed(t *testing.T, settings ...string) (s *story, master, owner *node) {
	s, master, b := newBrokers(t, 3)
	b[0].create(orders.topic, 1, settings...)
	b[1].createAds()
	return s, master, master.owner(orders)
}

func (n *node) createAds() {
	n.create(ads.topic, -1, "view.of=orders", `view.filter=headers.kind == "ad"`)
}

// produceAd stores the value between two records that the view leaves out.
func (n *node) produceAd(value string) {
	n.story.t.Helper()
	now := world.Epoch().Add(n.story.world.Now()).UnixMilli()
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Millis: now},
		{Millis: now, Value: []byte(value), Headers: []kafkawire.Header{{Name: "kind", Value: []byte("ad")}}}, {Millis: now}}}
	_, err := n.send(&kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: orders.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Encode()}}}}}).receipt()
	require.NoError(n.story.t, err)
}

func (n *node) leaderOf(of place) int32 {
	return ask[*kmsg.MetadataResponse](n, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &of.topic}}}).Topics[0].Partitions[of.index].Leader
}

func TestAViewFollowsItsBaseAwayAndBack(t *testing.T) {
	s, master, first := newViewed(t)
	first.produceAd("one")
	require.Equal(t, []string{"one"}, first.readAll(ads))
	require.NoError(t, master.set(first, "draining"))
	second := master.awaitOwnerOtherThan(first, orders)
	require.ErrorIs(t, kerr.ErrorForCode(first.fetch(ads, 0).ErrorCode), kerr.NotLeaderForPartition)
	require.EqualValues(t, second.id(), first.leaderOf(ads))
	second.produceAd("two")
	require.Equal(t, []string{"one", "two"}, second.readAll(ads))

	require.NoError(t, master.set(first, "online"))
	for _, other := range s.nodes[1:] {
		if other != first {
			require.NoError(t, master.set(other, "draining"))
		}
	}
	s.soon(func() bool { return master.owner(orders) == first })
	s.pass(moment)
	first.produceAd("three")
	require.Equal(t, []string{"one", "two", "three"}, first.readAll(ads))
}

func TestAViewCrossesTheGapOfAFailover(t *testing.T) {
	s, master, old := newViewed(t, "failover=auto")
	old.produceAd("saved")
	s.do(old.FlushTier)
	require.NoError(t, master.tune(0, "tier-interval", "1h"))
	s.pass(2 * time.Second)
	old.produceAd("lost")
	read := old.read(ads, 0)
	require.Len(t, read, 2)
	old.kill()
	heir := master.awaitOwnerOtherThan(old, orders)
	require.Empty(t, heir.read(ads, read[1].Offset+1))
	heir.produceAd("later")
	require.Len(t, heir.read(ads, read[1].Offset+1), 1)
	require.Equal(t, []string{"saved", "later"}, heir.readAll(ads))
}

func TestAViewOutlastsSnapshotsOfTheMetadata(t *testing.T) {
	s, master, owner := newViewed(t)
	adopted := hits(t, "agent: takes a whole state in place of changes")
	other := s.nodes[1+int(owner.id())%3]
	if other == owner {
		other = s.nodes[1+int(owner.id()+1)%3]
	}
	owner.produceAd("one")
	require.Equal(t, []string{"one"}, owner.readAll(ads))
	owner.isolate()
	s.pass(10 * time.Second)
	other.create("all", -1, "view.of=orders", "view.filter=true")
	grown := ask[*kmsg.CreatePartitionsResponse](other, &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: orders.topic, Count: 2}}})
	require.Zero(t, grown.Topics[0].ErrorCode)
	for step := range 90 {
		require.NoError(t, master.tune(0, "fence-share", fmt.Sprintf("0.%050000d", step)))
	}
	s.heal()
	s.soon(func() bool { return adopted() > 0 })
	master.kill()
	master.start()
	s.pass(5 * time.Second)
	owner.produceAd("two")
	require.Equal(t, []string{"one", "two"}, owner.readAll(ads))
	require.Len(t, owner.readAll(place{"all", 0}), 6)
	require.EqualValues(t, master.owner(place{orders.topic, 1}).id(), owner.leaderOf(place{ads.topic, 1}))
}
