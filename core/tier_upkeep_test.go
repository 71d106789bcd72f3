package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestSmallObjectsAreMergedAndThenSplitByTopic(t *testing.T) {
	s := newStory(t, withRemoteTier, littleMemory)
	audit := place{"audit", 0}
	ordersID, auditID := s.create(orders.topic, 1, tiered), s.create(audit.topic, 1, tiered)
	var large, small []string
	for n := range 100 {
		large, small = append(large, s.randomValue(500)), append(small, fmt.Sprint(n))
		s.produce(orders, acksAll, large[n])
		s.produce(audit, acksAll, small[n])
		s.flushTier()
	}
	s.pass(5 * tierInterval)
	require.Less(t, len(s.keysOf(meta.Shared)), 16)
	require.NotEmpty(t, s.catalog().Chain(ordersID).Entries, "it has enough for an object")
	require.Empty(t, s.catalog().Chain(auditID).Entries)

	s.pass(9000 * tierInterval)
	require.NotEmpty(t, s.catalog().Chain(auditID).Entries, "it has waited enough")
	require.Empty(t, s.catalog().Chain(meta.Shared).Entries)
	s.loseTheArray()
	s.serves(orders, large)
	s.serves(audit, small)
}

func TestTheCatalogStaysSmallAsPagesFoldAndUnfold(t *testing.T) {
	const count = 2000
	s := newStory(t, withRemoteTier, littleMemory)
	id := s.create(orders.topic, 1, tiered)
	s.objectEach(orders, count)
	s.pass(5 * tierInterval)
	require.Greater(t, len(s.keysOf(id)), count)
	require.Less(t, len(s.catalog().Chain(id).Entries), 64)
	require.Less(t, s.node.Status().MemoryBytes, s.config.MemoryBytes)
	require.Less(t, len(s.journalKeys()), 200, "the journal is pruned")

	s.restart()
	before := s.bucket.Stats().Gets
	require.Equal(t, bulk(1234), s.values(s.fetchPatiently(orders, 1234))[0])
	require.Less(t, s.bucket.Stats().Gets-before, int64(30), "a search reads few indexes")

	for start := int64(300); start < count; start += 300 {
		s.trim(orders, start)
		s.pass(30 * tierInterval)
		require.Less(t, len(s.catalog().Chain(id).Entries), 64)
		require.Less(t, len(s.keysOf(id)), int(count-start)*3/2)
		require.Equal(t, bulk(int(start)), s.values(s.fetchPatiently(orders, start))[0])
	}
	require.Equal(t, core.Verification{Blocks: 200, Damaged: []core.DamagedRange{}}, s.verify())
}

func TestADeletedTopicLeavesNothingInTheBucket(t *testing.T) {
	s := newStory(t, withRemoteTier, littleMemory)
	id := s.create(orders.topic, 1)
	s.objectEach(orders, 40)
	s.logLines(orders, "billing", 60)
	s.deleteTopic(orders.topic)
	s.create(orders.topic, 1)
	s.pass(20 * tierInterval)
	require.Empty(t, s.keysOf(id))
	require.Empty(t, s.keysOf(meta.Shared))
	require.Empty(t, s.catalog().Chains)
	require.Empty(t, s.catalog().Garbage)
	s.serves(orders, nil)
}

func TestAConsumerBehindExpiredObjectsIsToldWhereTheLogStarts(t *testing.T) {
	s := newStory(t, withRemoteTier, littleMemory)
	id := s.create(orders.topic, 1, tiered)
	s.objectEach(orders, 10)
	s.pass(time.Minute)
	kept := s.objectEach(orders, 3)
	s.alter(orders.topic, "retention.ms=50000")
	s.pass(20 * time.Second)
	require.Len(t, s.keysOf(id), 3)
	s.expect(kerr.OffsetOutOfRange, s.fetch(orders, 0).ErrorCode)
	require.EqualValues(t, 10, s.lookUp(orders, earliest).Offset)
	s.serves(orders, kept)
	require.Empty(t, s.node.Losses())
}

func TestBothRetentionsCanChangeWhileTheNodeRuns(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	values := s.noise(orders, 100)
	s.evict()
	require.Greater(t, s.tierStatus().Topics[0].LocalBytes, int64(100*bulkBytes))
	used := s.disk.UsedBytes()

	s.alter(orders.topic, "local.retention.bytes=1000000")
	s.pass(5 * time.Second)
	require.InDelta(t, 1000000, s.tierStatus().Topics[0].LocalBytes, 2*bulkBytes)
	require.Less(t, s.disk.UsedBytes(), used)
	s.alter(orders.topic, "local.retention.ms=1000")
	s.pass(5 * time.Second)
	require.Zero(t, s.tierStatus().Topics[0].LocalBytes)
	s.serves(orders, values)

	s.alter(orders.topic, "retention.bytes=1000000")
	s.pass(20 * time.Second)
	start := s.lookUp(orders, earliest).Offset
	require.InDelta(t, 67, start, 2)
	require.Less(t, s.bucketBytes(), int64(2*units.MiB))
	s.serves(orders, values[start:])
}

func TestOrphansAreSweptAndStrangersAreNot(t *testing.T) {
	s := newStory(t, withRemoteTier, littleMemory)
	id := s.create(orders.topic, 1, tiered)
	values := s.objectEach(orders, 30)
	orphans := []string{keyOf(id, meta.ObjectID{Random: 7}), keyOf(meta.Shared, meta.ObjectID{Random: 9}), keyOf(meta.TopicID{1}, meta.ObjectID{Random: 3})}
	for _, key := range append(orphans, "data/notes.txt") {
		s.bucket.WriteObject(key, []byte("never committed"))
	}
	s.bucket.SetRate(world.ShortPage, 0.5)
	s.pass(800 * tierInterval)
	for _, key := range orphans {
		require.Nil(t, s.bucket.ReadObject(key))
	}
	require.NotNil(t, s.bucket.ReadObject("data/notes.txt"))
	s.loseTheArray()
	s.serves(orders, values)
}

func TestDictionariesAreRetrainedAndKeptWhileNeeded(t *testing.T) {
	s := newStory(t, withRemoteTier, littleMemory)
	id := s.create(orders.topic, 1, tiered)
	old := s.logLines(orders, "billing", 60)
	require.Len(t, s.catalog().Chain(id).Dictionaries, 1)
	first := keyOf(id, s.catalog().Chain(id).Dictionaries[0].ID)
	drifted := s.logLines(orders, "shipping", 200)
	require.Greater(t, len(s.catalog().Chain(id).Dictionaries), 1)
	s.restart()
	s.serves(orders, slices.Concat(old, drifted))

	kept := s.logLines(orders, "shipping", 2)
	s.trim(orders, int64(len(old)+len(drifted)))
	s.pass(20 * tierInterval)
	require.Nil(t, s.bucket.ReadObject(first))
	s.loseTheArray()
	s.serves(orders, kept)
}

func TestALongRetentionDoesNotKeepItsNeighboursInTheBucket(t *testing.T) {
	s := newStory(t, withRemoteTier)
	audit := place{"audit", 0}
	s.create(orders.topic, 1, "retention.ms=20000")
	s.create(audit.topic, 1, tiered, "retention.ms=-1")
	var values []string
	for range 24 { // Enough shared objects for a page.
		s.noise(orders, 5)
		values = append(values, s.noise(audit, 1)...)
		s.flushTier()
	}
	require.Greater(t, s.bucketBytes(), int64(6*len(values)*bulkBytes))
	s.pass(time.Minute)
	require.Less(t, s.bucketBytes(), int64(2*len(values)*bulkBytes))
	s.restart()
	s.serves(audit, values)
}

func TestAMergeLeavesADamagedObjectAndGoesOn(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, tiered)
	values := s.objectEach(orders, 2)
	key := keyOf(meta.Shared, s.catalog().Chain(meta.Shared).Entries[1].ID)
	s.spoil(key, inBlock)
	values = append(values, s.objectEach(orders, 16)...)
	s.pass(5 * tierInterval)
	require.Less(t, len(s.keysOf(meta.Shared)), 8)
	require.Contains(t, s.keysOf(meta.Shared), key)
	s.serves(orders, slices.Delete(values, 1, 2))
	require.EqualValues(t, 1, s.onlyLoss().FirstOffset)
}
