package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// archive is a story in which orders is copied from another cluster.
type archive struct {
	*story
	source    *world.Upstream
	broker    *node
	archivers []*node
}

func newArchive(t *testing.T, archivers, partitions int) archive {
	s, _, b := newBrokers(t, 1)
	a := archive{s, s.world.AddUpstream("kafka:9092"), b[0], s.addNodes(archivers, cluster.ArchiverRole)}
	s.startAll(a.archivers)
	a.source.CreateTopic("orders", partitions)
	a.broker.create("orders", int32(partitions), "archive.source=kafka:9092")
	return a
}

func (a archive) add(index int32) {
	a.source.Append("orders", index, world.UpstreamRecord{Millis: world.Epoch().Add(a.world.Now()).UnixMilli(), Value: []byte(a.world.Now().String())})
}

// expectCopy waits for all that the source holds, and compares the partition from the first of that on.
func (a archive) expectCopy(index int32) {
	a.t.Helper()
	var want []kafkawire.Record
	for _, r := range a.source.Records("orders", index) {
		want = append(want, kafkawire.Record{Offset: r.Offset, Millis: r.Millis, Value: r.Value})
	}
	a.soon(func() bool { return a.broker.TierEndOf("orders", index) > want[len(want)-1].Offset })
	require.Equal(a.t, want, a.broker.read(place{"orders", index}, want[0].Offset))
}

func TestAnArchiveKeepsOffsetsAndHolesAndIsReadOnlyUntilPromoted(t *testing.T) {
	a := newArchive(t, 1, 1)
	a.add(0)
	a.source.Skip("orders", 0, 5)
	a.add(0)
	a.source.Skip("orders", 0, 2)
	a.pass(3 * time.Second)
	a.add(0)
	a.expectCopy(0)
	require.Len(t, a.broker.read(orders, 2), 2, "a reader in a hole goes on after it")
	require.Error(t, a.broker.offer(orders, "refused"))

	promoted := ask[*kmsg.IncrementalAlterConfigsResponse](a.broker, &kmsg.IncrementalAlterConfigsRequest{Version: 1,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "archive.source", Op: kmsg.IncrementalAlterConfigOpDelete}}}}})
	require.Zero(t, promoted.Resources[0].ErrorCode)
	a.add(0)
	require.EqualValues(t, 10, a.broker.produce(orders, "own"))
	a.do(a.broker.FlushTier)
	a.broker.stop()
	a.broker.start()
	require.Equal(t, []string{"own"}, a.broker.readAll(orders)[3:])
	require.Empty(t, a.broker.Losses())
}

func TestArchiversResumeExactlyThroughCrashesAndFailures(t *testing.T) {
	const partitions = 4
	a := newArchive(t, 2, partitions)
	a.source.SetFailureRate(0.1)
	a.bucket.SetRate(world.LostReply, 0.1)
	for step := range 60 {
		for index := range int32(partitions) {
			a.add(index)
		}
		switch a.pass(310 * time.Millisecond); step {
		case 5, 9, 14:
			a.archivers[0].kill()
			a.archivers[0].start()
		case 20:
			a.archivers[1].isolate()
		case 45:
			a.heal()
		case 55:
			a.archivers[0].kill()
		}
	}
	for index := range int32(partitions) {
		a.expectCopy(index)
	}
	require.Empty(t, a.broker.Losses())
}

func TestWhatTheSourceDeletesUncopiedIsInTheLedger(t *testing.T) {
	for _, hole := range []int64{0, 3} {
		a := newArchive(t, 1, 1)
		a.add(0)
		a.source.Skip("orders", 0, hole)
		a.expectCopy(0)
		a.source.SetOffline("orders", 0, true)
		a.add(0)
		a.add(0)
		a.source.Trim("orders", 0, hole+2)
		a.source.SetOffline("orders", 0, false)
		a.expectCopy(0)
		missed := a.broker.lost("source_expired")
		require.Len(t, missed, 1)
		require.Equal(t, []int64{1, hole + 1, 1}, []int64{missed[0].FirstOffset, missed[0].LastOffset, missed[0].RecordsMax})
		require.Len(t, a.broker.readAll(orders), 2)
	}
}

func TestAnArchiveBeginsAtTheSourcesStartAndGrowsWithIt(t *testing.T) {
	a := newArchive(t, 1, 1)
	a.source.AddPartitions("orders", 1)
	a.add(1)
	a.add(1)
	a.source.Trim("orders", 1, 1)
	a.soon(func() bool { return a.broker.owner(place{"orders", 1}) != nil })
	a.expectCopy(1)
	require.Empty(t, a.broker.Losses())
}

func TestASourceThatIsCreatedAnewIsNotMixedIn(t *testing.T) {
	a := newArchive(t, 1, 1)
	a.add(0)
	a.expectCopy(0)
	a.source.DeleteTopic("orders")
	a.pass(2 * time.Second)
	a.source.CreateTopic("orders", 1)
	a.add(0)
	a.add(0)
	a.pass(40 * time.Second)
	require.Len(t, a.broker.readAll(orders), 1)
	require.Contains(t, a.log.String(), "created anew")
}

func TestASourceThatIsCreatedAnewWhileNoArchiverRunsIsNotMixedIn(t *testing.T) {
	a := newArchive(t, 1, 1)
	a.add(0)
	a.expectCopy(0)
	a.archivers[0].kill()
	a.source.DeleteTopic("orders")
	a.source.CreateTopic("orders", 1)
	a.add(0)
	a.add(0)
	a.archivers[0].start()
	a.pass(5 * time.Second)
	require.Len(t, a.broker.readAll(orders), 1)
	require.Contains(t, a.log.String(), "created anew")
}
