package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/sim/world"
)

// through does what a node's admin port would, for an anonymous caller.
func through[In, Out any](n *node, method func(*admin.Session, *env.Task, In) (Out, error), in In) (out Out, err error) {
	n.story.t.Helper()
	who, _ := n.Identify("", "operator")
	err = n.story.begin(func(done func(error)) {
		n.As(who, func(t *env.Task, s *admin.Session) {
			var err error
			out, err = method(s, t, in)
			done(err)
		})
	})()
	return out, err
}

func must[In, Out any](n *node, method func(*admin.Session, *env.Task, In) (Out, error), in In) Out {
	n.story.t.Helper()
	out, err := through(n, method, in)
	require.NoError(n.story.t, err)
	return out
}

func (n *node) lag(group string) admin.Lag {
	n.story.t.Helper()
	return *must(n, (*admin.Session).Group, group).Lag
}

func (s *story) millis() int64 { return world.Epoch().Add(s.world.Now()).UnixMilli() }

// rewind has a group begin at the start of a topic.
func (n *node) rewind(group, topic string) {
	n.story.t.Helper()
	must(n, (*admin.Session).Reset, admin.Reset{Group: group, Topics: []string{topic}})
}

func TestLagCountsRecordsAndNotTheOffsetsOfAGap(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1, "durability=written")
	owner := master.owner(orders)
	owner.produce(orders, "first")
	s.pass(time.Minute)
	owner.produce(orders, "second")
	owner.kill()
	owner.start()
	require.Greater(t, owner.produce(orders, "third"), int64(2))
	s.pass(time.Second)

	master.rewind("billing", "orders")
	lag := master.lag("billing")
	require.EqualValues(t, 3, lag.Records)
	require.InDelta(t, 62, *lag.Seconds, 2)
	newest := must(master, (*admin.Session).Browse, admin.Browse{Topic: "orders", From: mark.Position{Kind: mark.BeforeEnd, Number: 2}, Limit: 9, FieldBytesMax: 9})
	require.Len(t, newest.Items, 2)
	require.Equal(t, "second", *newest.Items[0].Value.Text)
	moves := must(master, (*admin.Session).Reset, admin.Reset{Group: "billing", To: mark.Position{Kind: mark.BeforeEnd}})
	require.EqualValues(t, 3, moves[0].Records)
	require.Equal(t, admin.Lag{Seconds: new(0.0)}, master.lag("billing"))
}

func TestAPositionGoesFromMemoryToTheDiskAndTheTier(t *testing.T) {
	s, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	b[0].produce(orders, "unread")
	master.rewind("billing", "orders")
	require.Equal(t, "memory", master.lag("billing").Place)
	for range 60 {
		b[0].produce(orders, strings.Repeat("x", 50_000))
	}
	require.Equal(t, "disk", master.lag("billing").Place)
	s.do(master.FlushTier)
	size := *must(master, (*admin.Session).Topic, "orders").Size
	require.True(t, 0 < size.MemoryBytes && size.MemoryBytes < size.DiskBytes && size.DiskBytes == size.TierBytes, "%+v", size)

	must(master, func(s *admin.Session, t *env.Task, name string) (string, error) {
		return name, s.Configure(t, name, map[string]*string{"local.retention.bytes": new("100000")})
	}, "orders")
	s.soon(func() bool { return master.lag("billing").Place == "tier" })
	require.Less(t, must(master, (*admin.Session).Topic, "orders").Size.DiskBytes, size.DiskBytes)

	b[0].stop()
	b[0].start()
	s.bucket.SetRate(world.FailedRequest, 1)
	require.EqualValues(t, 61, master.lag("billing").Records, "the count needs no tier")
}

func TestTheLagInAViewCountsOnlyMatches(t *testing.T) {
	_, master, b := newBrokers(t, 1)
	b[0].create("orders", 1)
	b[0].create("urgent", -1, "view.of=orders", `view.filter=key == "urgent"`)
	batch := kafkawire.Batch{}
	for _, key := range []string{"urgent", "later", "later", "urgent", "later"} {
		batch.Records = append(batch.Records, kafkawire.Record{Key: []byte(key), Value: []byte("order")})
	}
	require.NoError(t, master.store(orders, batch)().Err)
	master.rewind("billing", "urgent")
	require.EqualValues(t, 2, master.lag("billing").Records)
	require.Equal(t, []string{"urgent"}, must(master, (*admin.Session).Consumers, "orders").Views)
}

func TestTheLagOfADeadBrokersPartitionIsUnknownAndNotZero(t *testing.T) {
	_, master, b := newBrokers(t, 2)
	b[0].create("orders", 2)
	for index := range int32(2) {
		master.owner(place{"orders", index}).produce(place{"orders", index}, "unread")
	}
	master.rewind("billing", "orders")
	b[1].kill()
	master.awaitState(b[1], "offline")
	lag := master.lag("billing")
	require.Equal(t, []int64{1, 1}, []int64{lag.Records, int64(lag.Unknown)})
	require.Len(t, must(master, (*admin.Session).Browse, admin.Browse{Topic: "orders", Limit: 9}).Unserved, 1)

	_, err := through(master, (*admin.Session).Reset, admin.Reset{Group: "billing", To: mark.Position{Kind: mark.BeforeEnd}})
	require.ErrorIs(t, err, admin.ErrNotBegun)
	require.EqualValues(t, 1, master.lag("billing").Records, "a reset is made whole or not at all")
}

func TestAResetFindsATimeAndADryRunChangesNothing(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	owner, coordinator := master.owner(orders), b[0].coordinator("billing")
	owner.produce(orders, "old")
	s.pass(time.Minute)
	reset := admin.Reset{Group: "billing", To: mark.Position{Kind: mark.AtTime, Number: s.millis()}, DryRun: true}
	owner.produce(orders, "new")
	owner.produce(orders, "newer")
	coordinator.postCommit("billing", 3).committed()

	want := []admin.Move{{Topic: "orders", From: new(int64(3)), To: 1, Records: -2}}
	require.Equal(t, want, must(master, (*admin.Session).Reset, reset))
	require.EqualValues(t, 3, coordinator.offsetOf("billing"))
	reset.DryRun = false
	require.Equal(t, want, must(master, (*admin.Session).Reset, reset))
	require.EqualValues(t, 1, coordinator.offsetOf("billing"))

	reset.To.Number = s.millis() + 1
	require.EqualValues(t, 3, must(master, (*admin.Session).Reset, reset)[0].To, "a time after the last record is the end")
	reset.To = mark.Position{Number: 4}
	_, err := through(master, (*admin.Session).Reset, reset)
	require.ErrorContains(t, err, "ends at offset 3")
}

func TestAGroupWithMembersCanBeClonedButNotReset(t *testing.T) {
	_, master, b := newBrokers(t, 2)
	b[0].create("orders", 1)
	master.owner(orders).produce(orders, "read")
	coordinator := b[0].coordinator("billing")
	coordinator.postCommit("billing", 1).committed()
	ask[*kmsg.JoinGroupResponse](coordinator, &kmsg.JoinGroupRequest{Version: 3, Group: "billing", SessionTimeoutMillis: 30_000,
		RebalanceTimeoutMillis: 30_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}})
	_, err := through(master, (*admin.Session).Reset, admin.Reset{Group: "billing"})
	require.ErrorIs(t, err, admin.ErrActive)

	master.rewind("audit", "orders")
	clone := admin.Clone{From: "billing", To: "audit"}
	_, err = through(master, (*admin.Session).Clone, clone)
	require.ErrorIs(t, err, admin.ErrExists)
	clone.Overwrite, clone.DryRun = true, true
	must(master, (*admin.Session).Clone, clone)
	require.Zero(t, b[0].coordinator("audit").offsetOf("audit"))
	clone.DryRun = false
	must(master, (*admin.Session).Clone, clone)
	require.EqualValues(t, 1, b[0].coordinator("audit").offsetOf("audit"))
}

func TestAReaderThatAssignsItsOwnPartitionsIsSeenWithWhatHoldsItBack(t *testing.T) {
	s, master, b := newBrokers(t, 2)
	b[0].create("orders", 2)
	for index := range int32(2) {
		at := place{"orders", index}
		master.owner(at).produce(at, strings.Repeat("x", 4000))
		master.owner(at).reread(at)
	}
	s.pass(time.Second)
	alone := must(master, (*admin.Session).Consumers, "orders")
	require.Empty(t, alone.Groups)
	require.Len(t, alone.Readers, 1, "what two brokers have seen is one reader")
	require.Equal(t, 2, alone.Readers[0].Partitions)
	require.Empty(t, alone.Readers[0].Groups)
	require.Nil(t, alone.Readers[0].Held)

	b[0].coordinator("billing").postCommit("billing", 0).committed()
	s.do(func(done func(error)) {
		master.SetRule(cluster.Rule{Name: "backfill", Group: "billing", ReadRate: new(int64(10_000))}, nil, done)
	})
	s.pass(5 * time.Second)
	group := must(master, (*admin.Session).Group, "billing")
	require.Equal(t, "committer", group.Members[0].Kind)
	require.Equal(t, "backfill", group.Readers[0].Held.Rule)
	require.Equal(t, []string{"billing"}, must(master, (*admin.Session).Consumers, "orders").Readers[0].Groups)
}
