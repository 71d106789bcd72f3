package core_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

// spoilable is a partition of 20 objects with a record each. The second eight are under a page.
func spoilable(t *testing.T, settings ...string) (s *story, values []string, keys []string) {
	s = newStory(t, withRemoteTier, littleMemory, func(s *story) { s.config.ColdLagBytes = 0 })
	id := s.create(orders.topic, 1, settings...)
	values = s.objectEach(orders, 20)
	s.evict()
	for _, entry := range s.catalog().Chain(id).Entries {
		keys = append(keys, keyOf(id, entry.ID))
	}
	require.Len(t, keys, 13)
	return s, values, keys
}

var tierDamages = []struct {
	name        string
	strike      func(s *story, keys []string)
	first, last int64
}{
	{"block", func(s *story, keys []string) { s.spoil(keys[3], inBlock) }, 3, 3},
	{"index", func(s *story, keys []string) { s.spoil(keys[3], inIndex) }, 3, 3},
	{"page", func(s *story, keys []string) { s.spoil(keys[8], inIndex) }, 8, 15},
	{"missing object", func(s *story, keys []string) { s.bucket.RemoveObject(keys[0]) }, 0, 0},
	{"another object's bytes", func(s *story, keys []string) { s.bucket.WriteObject(keys[3], s.bucket.ReadObject(keys[4])) }, 3, 3},
}

func TestDamageInTheTierIsLedgeredExactlyAndNeverServed(t *testing.T) {
	for _, damage := range tierDamages {
		t.Log(damage.name)
		s, values, keys := spoilable(t, tiered)
		damage.strike(s, keys)
		s.restart()
		s.serves(orders, slices.Delete(values, int(damage.first), int(damage.last+1)))
		loss := s.onlyLoss()
		require.Equal(t, []any{"tier_damage", damage.first, damage.last}, []any{loss.Cause, loss.FirstOffset, loss.LastOffset})
	}
}

func TestTheLocalCopyStandsInForDamageInTheTier(t *testing.T) {
	for _, damage := range tierDamages {
		t.Log(damage.name)
		s, values, keys := spoilable(t)
		damage.strike(s, keys)
		s.restart()
		s.serves(orders, values)
		require.Empty(t, s.node.Losses())
	}
}

func TestDamageThatVerifyFindsIsMendedBeforeTheLocalCopyGoes(t *testing.T) {
	for _, damage := range tierDamages {
		t.Log(damage.name)
		s, values, keys := spoilable(t)
		damage.strike(s, keys)
		s.restart()
		require.Equal(t, []core.DamagedRange{{Topic: orders.topic, FirstOffset: damage.first, LastOffset: damage.last}}, s.verify().Damaged)
		s.pass(2 * tierInterval)
		require.Empty(t, s.verify().Damaged)

		s.loseTheArray()
		s.serves(orders, values)
		require.Equal(t, "restore", s.onlyLoss().Cause)
		s.deleteTopic(orders.topic)
		s.pass(10 * tierInterval)
		require.Empty(t, s.catalog().Chains)
	}
}

func TestADamagedDictionaryIsLedgeredAndThenDoneWithout(t *testing.T) {
	for _, local := range []bool{true, false} {
		s := newStory(t, withRemoteTier, littleMemory)
		id := s.create(orders.topic, 1)
		values := s.logLines(orders, "billing", 60)
		if !local {
			s.alter(orders.topic, tiered)
		}
		s.evict()
		require.Len(t, s.catalog().Chain(id).Dictionaries, 1)
		s.spoil(keyOf(id, s.catalog().Chain(id).Dictionaries[0].ID), inBlock)
		s.restart()
		values = append(values, s.logLines(orders, "billing", 2)...)
		damaged := s.verify().Damaged
		require.NotEmpty(t, damaged)
		require.Less(t, damaged[len(damaged)-1].LastOffset, int64(len(values)-8), "later blocks do without it")
		require.Equal(t, local, len(s.node.Losses()) == 0)
		for _, loss := range slices.Backward(s.node.Losses()) {
			values = slices.Delete(values, int(loss.FirstOffset), int(loss.LastOffset+1))
		}
		s.serves(orders, values)
	}
}

func TestAnOutageOrAnEmptyMountPointIsNoLoss(t *testing.T) {
	s, values, _ := spoilable(t, tiered)
	s.outage()
	require.True(t, kerr.IsRetriable(kerr.ErrorForCode(s.fetchPatiently(orders, 0).ErrorCode)))
	s.bucket.Calm()
	mount := s.unmount()
	require.True(t, kerr.IsRetriable(kerr.ErrorForCode(s.fetchPatiently(orders, 0).ErrorCode)))
	mount()
	s.serves(orders, values)
	require.Empty(t, s.node.Losses())
}

// unmount empties the bucket, and gives a way to put everything back.
func (s *story) unmount() (mount func()) {
	saved := map[string][]byte{}
	for _, object := range s.bucket.Objects("") {
		saved[object.Key] = s.bucket.ReadObject(object.Key)
		s.bucket.RemoveObject(object.Key)
	}
	return func() {
		for _, key := range slices.Sorted(maps.Keys(saved)) {
			s.bucket.WriteObject(key, saved[key])
		}
	}
}

func TestALaggingReaderIsServedFromTheDiskDuringAnOutage(t *testing.T) {
	s, values, _ := spoilable(t)
	s.restart()
	s.outage()
	s.serves(orders, values)
}

func TestTheTierStandsInForADamagedDisk(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	values := s.fill(orders, 30)
	s.flushTier()
	s.restart()
	file, offset := s.locate(s.disk, bulk(3))
	data := s.disk.ReadFile(file)
	data[offset] ^= 1
	s.disk.WriteFile(file, data)
	s.serves(orders, values)
	s.disk.SetRate(world.FailedRead, 1)
	s.serves(orders, values)
	require.Positive(t, s.disk.Fired(world.FailedRead))
	require.Empty(t, s.node.Losses())
}

func TestARecordIsLostOnlyIfBothCopiesAre(t *testing.T) {
	s, values, keys := spoilable(t)
	s.restart()
	for _, n := range []int{3, 5} {
		file, offset := s.locate(s.disk, bulk(n))
		data := s.disk.ReadFile(file)
		data[offset] ^= 1
		s.disk.WriteFile(file, data)
	}
	s.spoil(keys[2], inBlock)
	s.spoil(keys[3], inBlock)
	s.serves(orders, slices.Delete(values, 3, 4))
	require.Equal(t, []int64{3, 3}, []int64{s.onlyLoss().FirstOffset, s.onlyLoss().LastOffset})
}

func TestADamagedSharedObjectIsNotTakenForAnExpiredOne(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, tiered)
	s.create("other", 1)
	values := s.objectEach(orders, 3)
	s.evict()
	key := keyOf(meta.Shared, s.catalog().Chain(meta.Shared).Entries[0].ID)
	mend := s.spoil(key, inIndex)
	s.restart()
	s.deleteTopic("other")
	s.pass(20 * tierInterval)
	require.NotNil(t, s.bucket.ReadObject(key))
	mend()
	s.restart()
	s.serves(orders, values)
}

func TestADamagedObjectGoesOnceAllThatItCanHoldHasExpired(t *testing.T) {
	for _, damage := range tierDamages {
		s, _, keys := spoilable(t, tiered)
		id := s.describe(orders.topic).TopicID
		damage.strike(s, keys)
		s.restart()
		s.trim(orders, 19)
		s.pass(5 * tierInterval)
		if damage.name != "block" { // A sound index says what its object holds.
			require.Len(t, s.catalog().Chain(id).Entries, 2, damage.name)
		}

		kept := s.objectEach(orders, 3)
		s.trim(orders, 20)
		s.pass(800 * tierInterval)
		require.Len(t, s.catalog().Chain(id).Entries, 3, damage.name)
		require.Len(t, s.keysOf(id), 3+len(s.catalog().Chain(id).Dictionaries), damage.name)
		s.loseTheArray()
		s.serves(orders, kept)
	}
}

func TestADamagedSharedObjectStaysWhileAnyTopicMayNeedIt(t *testing.T) {
	s, audit := newStory(t, withRemoteTier), place{"audit", 0}
	s.create(orders.topic, 1)
	s.create(audit.topic, 1)
	s.produce(audit, acksAll, "kept for longer")
	s.objectEach(orders, 1)
	key := keyOf(meta.Shared, s.catalog().Chain(meta.Shared).Entries[0].ID)
	s.spoil(key, inIndex)
	s.restart()
	s.trim(orders, 1)
	s.pass(20 * tierInterval)
	require.Contains(t, s.keysOf(meta.Shared), key)
	s.trim(audit, 1)
	s.pass(20 * tierInterval)
	require.NotContains(t, s.keysOf(meta.Shared), key)
}

func TestALaggingReaderIsServedFromTheDiskWhileTheTierIsNotMounted(t *testing.T) {
	for _, indexes := range []func(*story){(*story).restart, func(*story) {}} {
		s, values, _ := spoilable(t)
		values = append(values, s.fill(orders, 20)...)
		s.flushTier()
		indexes(s)
		s.unmount()
		s.serves(orders, values)
	}
}

func TestNeitherALookupNorRetentionPassesOverDamageInSilence(t *testing.T) {
	for _, search := range []func(s *story, since int64){
		func(s *story, since int64) { require.EqualValues(t, 4, s.lookUp(orders, since).Offset) },
		func(s *story, _ int64) { s.alter(orders.topic, "retention.ms=50000"); s.pass(15 * time.Second) },
	} {
		s := newStory(t, withRemoteTier, littleMemory)
		id := s.create(orders.topic, 1, tiered)
		s.objectEach(orders, 3)
		s.pass(time.Minute)
		since := s.millis()
		s.objectEach(orders, 4)
		s.evict()
		s.spoil(keyOf(id, s.catalog().Chain(id).Entries[3].ID), inIndex)
		s.restart()
		search(s, since)
		require.Equal(t, []int64{3, 3}, []int64{s.onlyLoss().FirstOffset, s.onlyLoss().LastOffset})
	}
}

func TestVerifyDoesNotTrustWhatIsInMemory(t *testing.T) {
	for _, damage := range tierDamages {
		s, _, keys := spoilable(t, tiered)
		require.Empty(t, s.verify().Damaged)
		damage.strike(s, keys)
		require.Equal(t, []core.DamagedRange{{Topic: orders.topic, FirstOffset: damage.first, LastOffset: damage.last}}, s.verify().Damaged, damage.name)
	}
}
