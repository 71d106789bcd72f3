package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestUploadsOutlastEveryKindOfFailedPut(t *testing.T) {
	for _, fault := range []world.BucketFault{world.FailedRequest, world.LostReply, world.LateWrite} {
		s := newStory(t, withRemoteTier)
		s.create(orders.topic, 1, tiered)
		var values []string
		for range 3 { // Each round ends a segment.
			s.bucket.Inject(fault, "data/")
			s.bucket.Inject(fault, "meta/")
			values = append(values, s.fill(orders, 8)...)
			s.evict()
		}
		require.Equal(t, 6, s.bucket.Fired(fault))
		s.pass(time.Minute)
		s.loseTheArray()
		s.serves(orders, values)
	}
}

func TestAStartAsksTheBucketNothingPerPartition(t *testing.T) {
	s := newStory(t, withRemoteTier)
	for n := range 30 {
		s.create(fmt.Sprint("topic", n), 4, tiered)
		s.fill(place{fmt.Sprint("topic", n), 0}, 2)
	}
	s.evict()
	s.stop()
	before := s.bucket.Stats()
	s.start()
	after := s.bucket.Stats()
	require.LessOrEqual(t, after.Gets+after.Lists+after.Puts-before.Gets-before.Lists-before.Puts, int64(4))
}

func TestStatusShowsWhatAnOutageHoldsUp(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, tiered)
	s.outage()
	s.fill(orders, 10)
	s.pass(time.Minute)
	status := s.tierStatus()
	require.Contains(t, status.Problem, world.ErrUnavailable.Error())
	require.InDelta(t, 60, status.Topics[0].UploadLagSeconds, 2)
	require.Greater(t, status.Topics[0].UploadBacklogBytes, int64(10*bulkBytes))
	require.Less(t, status.Requests.Failures, int64(60), "it backs off")

	s.bucket.Calm()
	s.pass(30 * time.Second)
	status = s.tierStatus()
	require.Empty(t, status.Problem)
	require.Zero(t, status.Topics[0].UploadLagSeconds)
	require.Less(t, status.Topics[0].LocalBytes, int64(2*bulkBytes), "the disk is freed with no restart")
	require.Greater(t, status.Topics[0].CompressionRatio, 10.0)
}

func TestAnOutageFillsTheDiskAndDropsNothing(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, tiered)
	values := s.fill(orders, 10)
	s.evict()
	s.outage()
	values = append(values, s.fillUp()...)
	s.pass(time.Minute)
	s.restart()
	s.offer(orders, acksAll, s.batch(bulk(0))).refused(kerr.NotEnoughReplicas)

	s.bucket.Calm()
	s.pass(30 * time.Second)
	s.serves(orders, append(values, s.fill(orders, 7)...))
	require.Empty(t, s.node.Losses())
}

func TestTotalRetentionFreesTheDiskDuringAnOutage(t *testing.T) {
	for _, limit := range []string{"retention.bytes=500000", "retention.ms=2000"} {
		s := newStory(t, withRemoteTier)
		s.create(orders.topic, 1, tiered)
		s.fill(orders, 10)
		s.evict()
		s.restart()
		s.outage()
		s.alter(orders.topic, limit)
		s.disk.SetCapacity(s.disk.UsedBytes() + 12*segmentBytes)
		for range 25 {
			s.fill(orders, 7)
			s.pass(time.Second)
		}
		s.alter(orders.topic, "retention.ms=-1")
		kept := s.fill(orders, 1)
		s.bucket.Calm()
		s.flushTier()
		require.Equal(t, kept, s.values(s.fetchPatiently(orders, 185)))
		require.Empty(t, s.node.Losses())
	}
}

func TestDiskPressureFreesWhatIsUploadedBeforeAWriteIsRefused(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	s.disk.SetCapacity(s.disk.UsedBytes() + 16*segmentBytes)
	var values []string
	for range 50 {
		values = append(values, s.fill(orders, 7)...)
		s.pass(time.Second)
	}
	require.Greater(t, s.tierStatus().Topics[0].LocalBytes, int64(5*segmentBytes), "the rest stays while there is room")
	s.serves(orders, values)
}

func TestASlowTopicPinsNoDiskBesideAFastOne(t *testing.T) {
	for _, tier := range []func(*story){withDefaultTier, withRemoteTier} {
		s := newStory(t, tier)
		audit := place{"audit", 0}
		s.create(audit.topic, 1, "retention.ms=-1")
		s.create(orders.topic, 1, "retention.ms=2000")
		var values []string
		var used []int64
		for n := range 60 {
			values = append(values, fmt.Sprint("login ", n))
			s.produce(audit, acksAll, values[n])
			s.fill(orders, 7)
			s.pass(time.Second)
			used = append(used, s.disk.UsedBytes())
		}
		require.LessOrEqual(t, slices.Max(used[30:]), slices.Max(used[:30])+segmentBytes)
		require.Less(t, s.bucketBytes(), int64(segmentBytes))
		s.serves(audit, values)
	}
}

func TestATierThatIsTurnedOnLaterGetsAllThatIsThere(t *testing.T) {
	s := newStory(t, withDefaultTier)
	s.create(orders.topic, 1, "local.retention.bytes=1000000")
	values := s.noise(orders, 100)
	s.pass(5 * time.Second)
	s.stop()
	s.bucket = s.world.AddBucket("bucket", world.BucketConfig{BytesPerSecond: units.MiB})
	s.start()
	s.pass(tierInterval + 200*time.Millisecond)
	status := s.tierStatus()
	require.Positive(t, status.MovingBytes)
	require.Positive(t, status.Topics[0].UploadBacklogBytes)
	s.serves(orders, values)

	s.pass(20 * time.Second)
	status = s.tierStatus()
	require.Zero(t, status.MovingBytes+status.Topics[0].UploadBacklogBytes)
	require.Empty(t, s.folder.Objects(""))
	s.loseTheArray()
	s.serves(orders, values)
}

// An object is a sixteenth of this node's memory. At the full size, two puts for each are 64 a GiB.
func TestPutsGrowWithBytesAndNotWithTopics(t *testing.T) {
	const objects = 20
	for _, topics := range []int{1, 5, 200} {
		s := newStory(t, withRemoteTier, func(s *story) { s.config.TierInterval = 10 * time.Second })
		for n := range topics {
			s.create(fmt.Sprint("topic", n), 1)
		}
		s.flushTier()
		before := s.bucket.Stats().Puts
		for n := range objects * units.MiB / bulkBytes {
			s.noise(place{fmt.Sprint("topic", n%topics), 0}, 1)
		}
		s.flushTier()
		s.pass(time.Minute)
		require.LessOrEqual(t, s.bucket.Stats().Puts-before, int64(2*objects), "%d topics", topics)
	}
}

func TestAnIdleNodeMakesAlmostNoRequests(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	s.fill(orders, 5)
	s.pass(time.Minute)
	before := s.bucket.Stats()
	s.pass(10 * time.Minute)
	after := s.bucket.Stats()
	require.LessOrEqual(t, after.Gets+after.Lists+after.Puts-before.Gets-before.Lists-before.Puts, int64(5))
}

func TestVisibilityTierShowsOnlyWhatTheBucketHas(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, "visibility=tier")
	s.outage()
	values := s.fill(orders, 100)
	s.pass(10 * time.Second)
	require.Zero(t, s.lookUp(orders, latest).Offset)
	s.restart()
	require.Empty(t, s.fetch(orders, 0).RecordBatches)

	s.bucket.Calm()
	for began := s.world.Now(); s.fetch(orders, 0).HighWatermark < 100; s.pass(moment) {
		require.Less(t, s.world.Now()-began, patience)
	}
	s.loseTheArray()
	s.serves(orders, values)
}

func TestTheLevelTierIsRefusedWithoutASecondCopy(t *testing.T) {
	s := newStory(t, withDefaultTier)
	for _, level := range []string{"durability=tier", "visibility=tier"} {
		s.expect(kerr.InvalidConfig, ask[*kmsg.CreateTopicsResponse](s.client, createRequest(orders.topic, 1, level)).Topics[0].ErrorCode)
	}
}

func TestTenThousandSlowPartitionsMakeLessThanAPutASecond(t *testing.T) {
	const topics, partitions, rounds, pause = 100, 100, 9, 10 * time.Second
	s := newStory(t, withRemoteTier, func(s *story) {
		s.config = cluster.DefaultConfig()
		s.config.Listen, s.config.SegmentBytes, s.config.JournalBytes = "broker:9092", 4*units.MiB, 4*units.MiB
	})
	request := &kmsg.ProduceRequest{Version: 12, Acks: acksAll}
	for n := range topics {
		topic := kmsg.ProduceRequestTopic{Topic: fmt.Sprint("topic", n)}
		s.create(topic.Topic, partitions)
		for index := range int32(partitions) {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: s.batch("heartbeat").Encode()})
		}
		request.Topics = append(request.Topics, topic)
	}
	before := s.bucket.Stats().Puts
	for range rounds {
		s.send(request).acked()
		s.pass(pause)
	}
	s.pass(pause / 2) // The last round of upkeep has only just begun.
	require.Less(t, s.bucket.Stats().Puts-before, int64(rounds*pause/time.Second))
	require.Len(t, s.catalog().Chain(meta.Shared).Entries, 2, "eight have been merged")
}

func TestABatchLargerThanEveryShareOfMemoryGoesThroughTheTier(t *testing.T) {
	s := newStory(t, withRemoteTier, withCache, func(s *story) { s.config.SegmentBytes = 4 * units.MiB })
	s.create(orders.topic, 1, tiered, "max.message.bytes=3000000")
	values := []string{"before", s.randomValue(2500000), "after"}
	for _, value := range values {
		s.produce(orders, acksAll, value)
	}
	s.flushTier()
	s.loseTheArray()
	s.serves(orders, values)
}

func TestAGapInTheLedgerIsAGapInTheTier(t *testing.T) {
	s := newStory(t, withRemoteTier, lazy)
	resume := s.loseTwo()
	want := s.readAll(orders)
	want = append(want, s.objectEach(orders, 10)...) // Enough for a merge.
	s.pass(5 * tierInterval)
	s.loseTheArray()
	s.serves(orders, want)
	require.Equal(t, resume, s.records(s.fetchPatiently(orders, resume-1))[0].Offset)
	require.Len(t, s.node.Losses(), 2, "the crash and the restore")
}

func TestANodeThatCannotRecordChangesLeavesNoTrailOfOrphans(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	values := s.objectEach(orders, 1)
	s.disk.Inject(world.FailedWrite, world.Target{File: "raft-*"})
	values = append(values, s.fill(orders, 1)...)
	s.pass(5 * time.Minute)
	require.Len(t, s.keysOf(meta.Shared), 2, "the second is the one whose commit failed")
	require.ErrorIs(t, s.begin(s.node.FlushTier)(), meta.ErrUnavailable)

	values = append(values, s.fill(orders, 1)...)
	s.restart()
	s.flushTier()
	s.loseTheArray()
	s.serves(orders, values)
}

func TestAFlushEndsWhenTheMetadataCanNoLongerReachTheBucket(t *testing.T) {
	for _, begunBefore := range []bool{false, true} {
		s := newStory(t, withRemoteTier)
		s.flushTier()
		s.outage()
		s.create(orders.topic, 1)
		flush := func() error { return s.begin(s.node.FlushTier)() }
		if begunBefore {
			flush = s.begin(s.node.FlushTier)
		}
		s.disk.Inject(world.FailedWrite, world.Target{File: "raft-*"})
		require.NotZero(t, ask[*kmsg.CreateTopicsResponse](s.client, createRequest("other", 1)).Topics[0].ErrorCode)
		require.ErrorIs(t, flush(), meta.ErrUnavailable)
		s.produce(orders, acksAll, "writes go on")
	}
}
