package core_test

// Each of these stories was first a failing seed of the simulator.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestAColdFetchThatWantsMoreThanThereIsWaitsQuietly(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create("orders", 1)
	s.produce(orders, acksAll, "only")
	s.flushTier()
	s.loseTheArray()

	request, before := fetchRequest(0, orders), s.world.Events()
	request.MinBytes, request.MaxWaitMillis = units.KiB, 500
	waiting := s.send(request)
	s.until(func() bool { return waiting.arrived() || s.world.Events() > before+1000 })
	require.True(t, waiting.arrived(), "the fetch spins")
	require.Equal(t, []string{"only"}, s.values(waiting.fetched()))
}

func TestASmallCacheDirectoryWaitsForItsOwnWrites(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) {
		s.cache, s.config.CacheBytes = s.machine.AddDisk("cache", world.DiskConfig{Profile: world.FixedLatency(time.Second, time.Second)}), 128*units.KiB
	})
	s.create("orders", 1)
	values := s.noise(orders, 20)
	s.flushTier()
	s.loseTheArray()
	require.Equal(t, values, s.readAll(orders))
}

func TestAMoveKeepsTheProducersOfBatchesThatNeverReachedTheTier(t *testing.T) {
	s := newStory(t, withDefaultTier)
	s.create("orders", 1, "retention.ms=2000")
	offer := func(sequence int32) {
		batch := s.batch("numbered")
		batch.Producer = &kafkawire.Producer{ID: 7, Sequence: sequence}
		s.offer(orders, acksAll, batch).acked()
	}
	offer(0)
	s.flushTier()
	offer(1)
	s.pass(10 * time.Second)

	require.NoError(t, s.begin(func(done func(error)) { s.node.AddDirectory(s.process.Disk(s.addDisk("b")), done) })())
	require.NoError(t, s.begin(func(done func(error)) { s.node.Drain("a", false, done) })())
	s.until(func() bool { return s.node.Status().Directories[0].Stores[0].Partitions == 0 })
	offer(2)
}

func TestARestoredNodeStartsThoughTheCopyOfItsGroupsIsCutShort(t *testing.T) {
	const beforeFirstChunk = 14
	s := newStory(t, withRemoteTier)
	s.create("orders", 1)
	s.produce(orders, acksAll, "kept")
	s.commit(orders, 1, 0)
	s.flushTier()
	key := keyOf(meta.Shared, s.catalog().GroupCopies()[0])
	s.bucket.WriteObject(key, s.bucket.ReadObject(key)[:beforeFirstChunk])

	s.loseTheArray()
	require.Contains(t, s.log.String(), "the consumer groups begin without their offsets")
	require.Equal(t, []string{"kept"}, s.readAll(orders))
}

func TestAProducerMayStillJumpAGapThatExpiredBeforeAMove(t *testing.T) {
	s := newStory(t, withDefaultTier)
	s.create("orders", 1, "retention.ms=2000")
	offer := func(sequence int32, acks int16) {
		batch := s.batch("numbered")
		batch.Producer = &kafkawire.Producer{ID: 7, Sequence: sequence}
		s.offer(orders, acks, batch).acked()
	}
	offer(0, 1)
	s.pass(time.Second)
	offer(1, 1)
	offer(2, 1)
	s.cutPower()
	s.start()
	s.produce(orders, acksAll, "beyond the gap")
	s.pass(10 * time.Second)

	require.NoError(t, s.begin(func(done func(error)) { s.node.AddDirectory(s.process.Disk(s.addDisk("b")), done) })())
	require.NoError(t, s.begin(func(done func(error)) { s.node.Drain("a", false, done) })())
	s.until(func() bool { return s.node.Status().Directories[0].Stores[0].Partitions == 0 })
	s.produce(orders, acksAll, "in the next epoch")
	s.pass(10 * time.Second)
	offer(3, acksAll)
}

// holedDisk stops a node whose tier has count records, a second apart, and whose disk lacks the second.
func holedDisk(t *testing.T, count int) (s *story, times []int64) {
	s = newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	for n := range count {
		s.pass(time.Second)
		times = append(times, s.millis())
		s.produce(orders, acksAll, bulk(n))
	}
	s.flushTier()
	s.stop()
	file, offset := s.locate(s.disk, bulk(1))
	data := s.disk.ReadFile(file)
	clear(data[offset-150 : offset])
	s.disk.WriteFile(file, data)
	return s, times
}

func TestALookupByTimeFindsInTheTierWhatTheDiskHasLost(t *testing.T) {
	s, times := holedDisk(t, 3)
	s.start()
	require.EqualValues(t, 1, s.lookUp(orders, times[1]).Offset)
}

func TestAMergeUnderAColdReadIsNoErrorToTheConsumer(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) { s.config.ColdBytesPerSecond = 4 })
	s.create("orders", 1)
	s.create("others", 1)
	for _, value := range []string{"first", "second"} {
		s.produce(orders, acksAll, value)
		s.flushTier()
	}
	s.loseTheArray()
	require.Equal(t, []string{"first"}, s.values(s.fetchPatiently(orders, 0)))

	request := fetchRequest(1, orders)
	request.MaxWaitMillis = int32(patience.Milliseconds())
	waiting := s.send(request) // The rate limit holds its load back.
	writer := s.connect()
	for range 8 {
		writer.produce(place{"others", 0}, acksAll, "more")
		s.flushTier()
	}
	require.Equal(t, []string{"second"}, s.values(waiting.fetched()))
}

func TestReadingAheadOverSeveralDamagedBlocksFallsBackOnTheDisk(t *testing.T) {
	s := newStory(t, withRemoteTier, withCache, func(s *story) {
		s.config.ColdLagBytes, s.bucket = 0, s.world.AddBucket("slow", world.BucketConfig{BytesPerSecond: 10_000})
	})
	id := s.create(orders.topic, 1)
	values := s.logLines(orders, "billing", 60)
	slow := int64(len(values))
	values = append(values, s.noise(orders, 1)...)
	s.flushTier()
	values = append(values, s.logLines(orders, "billing", 3)...)
	values = append(values, s.objectEach(orders, 20)...)
	dictionaries := s.catalog().Chain(id).Dictionaries
	require.NotEmpty(t, dictionaries)
	s.bucket.RemoveObject(keyOf(id, dictionaries[0].ID))
	s.restart()

	// While the reader's own block is on its way, those after it fail, and then fail in no time.
	const eventsMax = 100_000
	waiting, before := s.send(longPoll(fetchRequest(slow, orders))), s.world.Events()
	s.until(func() bool { return waiting.arrived() || s.world.Events() > before+eventsMax })
	require.True(t, waiting.arrived(), "the broker goes round in circles")
	s.serves(orders, values)
	require.Empty(t, s.node.Losses())
}

func TestFillingTheCacheFromTheDiskGetsPastDamageThatTheTierMakesGood(t *testing.T) {
	s := newStory(t, withDefaultTier, func(s *story) {
		s.cache, s.config.ColdLagBytes = s.machine.AddDisk("cache", world.DiskConfig{}), 0
	})
	s.create(orders.topic, 1)
	values := s.fill(orders, 30)
	s.flushTier()
	s.restart()
	file, offset := s.locate(s.disk, bulk(1))
	data := s.disk.ReadFile(file)
	data[offset] ^= 1
	s.disk.WriteFile(file, data)
	s.serves(orders, values)
}

// A fetch that waits gives up what it has read. In a crowded cache each partition's block would
// then push out the other's, for as long as the fetch went on.
func TestAFetchBelowItsMinimumDoesNotDropOnePartitionsBlockToWaitForAnothers(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) {
		s.bucket = s.world.AddBucket("slow", world.BucketConfig{BytesPerSecond: 10_000})
	})
	s.create(orders.topic, 2, tiered)
	both := partitionsOf(orders.topic, 2)
	values := s.objectEach(both[0], 1)
	s.noise(both[1], 1)
	s.evict()
	s.restart()
	require.Equal(t, values, s.values(s.fetchPatiently(both[0], 0)))

	request := longPoll(fetchRequest(0, both...))
	request.MinBytes = units.MiB
	poll := s.send(request)
	require.False(t, poll.waits())
	require.Equal(t, values, s.values(poll.fetched()))
}

func TestABatchMayNotOvertakeOneThatAFullDiskRefusedBeforeAMove(t *testing.T) {
	s := newStory(t, withDefaultTier)
	s.create(orders.topic, 1)
	s.fillUp()
	s.offer(orders, 1, s.numbered(0, 0, bulk(0))).refused(kerr.NotEnoughReplicas)
	s.disk.SetCapacity(1 << 30)

	require.NoError(t, s.begin(func(done func(error)) { s.node.AddDirectory(s.process.Disk(s.addDisk("b")), done) })())
	require.NoError(t, s.begin(func(done func(error)) { s.node.Drain("a", false, done) })())
	s.until(func() bool { return s.node.Status().Directories[0].Stores[0].Partitions == 0 })
	s.pass(time.Second)
	s.offer(orders, 1, s.numbered(0, 1, "second")).refused(kerr.NotEnoughReplicas)
	s.offer(orders, 1, s.numbered(0, 0, bulk(0))).acked()
	s.offer(orders, 1, s.numbered(0, 1, "second")).acked()
}

// The local index has a hole, so only the tier can be searched, and the tier's index is damaged too.
func TestALookupWaitsForTheMendWhenBothIndexesAreDamaged(t *testing.T) {
	s, times := holedDisk(t, 4)
	for _, object := range s.bucket.Objects(meta.DataFolder) {
		s.spoil(object.Key, inIndex)
	}

	s.start()
	s.expect(kerr.KafkaStorageError, ask[*kmsg.ListOffsetsResponse](s.client, lookUpRequest(orders, times[0])).Topics[0].Partitions[0].ErrorCode)
	for at, want := range []int64{0, 2, 2, 3} {
		var found kmsg.ListOffsetsResponseTopicPartition
		for range 5 {
			s.pass(time.Second)
			if found = ask[*kmsg.ListOffsetsResponse](s.client, lookUpRequest(orders, times[at])).Topics[0].Partitions[0]; found.ErrorCode == 0 {
				break
			}
		}
		s.expect(nil, found.ErrorCode)
		require.Equal(t, want, found.Offset)
	}
	s.serves(orders, []string{bulk(0), bulk(2), bulk(3)})
	losses := s.node.Losses()
	require.Len(t, losses, 2, "the first is the jump to the ceiling")
	require.Equal(t, []int64{1, 1}, []int64{losses[1].FirstOffset, losses[1].LastOffset})
}
