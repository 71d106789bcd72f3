package core_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

func TestARestoreBringsBackSettingsAndGroupOffsets(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 2, "stores=1", "retention.ms=123456789")
	values := s.fill(orders, 3)
	s.commit(orders, 2, 0)
	s.flushTier()
	s.outage()
	s.produce(orders, acksAll, "never uploaded")
	s.kill()
	s.bucket.Calm()
	s.loseTheArray()

	s.serves(orders, values)
	require.Equal(t, "123456789", *s.setting(orders.topic, "retention.ms").Value)
	require.EqualValues(t, 2, s.committed(orders).Offset)
	loss, resume := s.node.Losses()[0], s.produce(orders, acksAll, "later")
	require.Equal(t, []any{"restore", int64(3), resume - 1}, []any{loss.Cause, loss.FirstOffset, loss.LastOffset})
	s.flushTier()
	s.loseTheArray()
	s.serves(orders, append(values, "later"))
	require.Greater(t, s.produce(orders, acksAll, "later still"), resume+1)
}

func TestARetryIsKnownAfterARestore(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, "durability=tier")
	s.offer(orders, acksAll, s.numbered(0, 0, "a", "b")).acked()
	s.offer(orders, acksAll, s.numbered(0, 2, "c")).acked()
	s.loseTheArray()
	require.EqualValues(t, 2, s.offer(orders, acksAll, s.numbered(0, 2, "c")).acked())
	s.offer(orders, acksAll, s.numbered(0, 3, "d")).acked()
	s.serves(orders, []string{"a", "b", "c", "d"})
}

func TestADrainMovesPartitionsWithTheirProducers(t *testing.T) {
	for _, tier := range []func(*story){withDefaultTier, withRemoteTier} {
		for _, stores := range []string{"stores=0", "stores=1"} {
			s := newStory(t, tier)
			s.create(orders.topic, 1, stores)
			values := append(s.fill(orders, 20), "a")
			s.offer(orders, acksAll, s.numbered(0, 0, "a")).acked()
			drain := func(done func(error)) { s.node.Drain(s.disk.Name(), false, done) }
			require.ErrorContains(t, s.begin(drain)(), "add another first")
			added := s.process.Disk(s.addDisk("b"))
			require.NoError(t, s.begin(func(done func(error)) { s.node.AddDirectory(added, done) })())
			require.NoError(t, s.begin(drain)())
			s.pass(5 * time.Second)
			for _, store := range s.node.Status().Directories[0].Stores {
				require.Zero(t, store.Partitions)
			}

			require.EqualValues(t, 20, s.offer(orders, acksAll, s.numbered(0, 0, "a")).acked())
			require.EqualValues(t, 21, s.offer(orders, acksAll, s.numbered(0, 1, "b")).acked())
			s.restart()
			s.serves(orders, append(values, "b"))
			require.Empty(t, s.node.Losses())
		}
	}
}

func TestARestoreFencesTheClusterThatStillRuns(t *testing.T) {
	old := newStory(t, withRemoteTier)
	old.create(orders.topic, 1, "durability=tier")
	values := old.fill(orders, 3)
	heir := &story{t: t, world: old.world, machine: old.world.AddMachine("heir"), bucket: old.bucket, config: old.config}
	heir.config.Listen = "heir:9092"
	heir.loseTheArray()

	require.NotZero(t, old.offer(orders, acksAll, old.batch("too late")).receipt().ErrorCode)
	require.ErrorContains(t, old.begin(old.node.FlushTier)(), "another cluster has been restored")
	old.deleteTopic(orders.topic)
	old.pass(time.Minute)
	heir.serves(orders, values)

	heir.objectEach(orders, 200) // The old generation's entries are pruned, but not its seal.
	old.stop()
	require.ErrorContains(t, old.refusedStart(), "another cluster has been restored")
}

func TestAWrongBucketIsRefusedAtTheStart(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.stop()
	ours, disks := s.bucket, s.disks
	s.bucket = s.world.AddBucket("empty", world.BucketConfig{})
	require.ErrorContains(t, s.refusedStart(), "has no cluster.json")
	require.ErrorContains(t, s.tryRestore(false), "holds no cluster")
	require.Empty(t, s.bucket.Objects(""))

	s.bucket = ours
	require.ErrorContains(t, s.refusedStart(), "belongs to cluster")
	s.bucket, s.disks = nil, disks
	withDefaultTier(s)
	require.ErrorContains(t, s.refusedStart(), "give it with --tier")
}

func TestADamagedJournalIsRestoredFromOnlyOnRequest(t *testing.T) {
	for _, strike := range []func(*story, string){func(s *story, key string) { s.spoil(key, inBlock) }, func(s *story, key string) { s.bucket.RemoveObject(key) }} {
		s := newStory(t, withRemoteTier)
		s.create(orders.topic, 1)
		values := s.objectEach(orders, 3)
		known := len(s.journalKeys())
		s.objectEach(orders, 2)
		s.kill()
		strike(s, s.journalKeys()[known])
		before := s.bucket.Objects("")
		require.ErrorIs(t, s.tryRestore(false), cluster.ErrJournalDamaged)
		require.Equal(t, before, s.bucket.Objects(""), "nobody is fenced")

		require.NoError(t, s.tryRestore(true))
		s.start()
		s.serves(orders, values)
		require.EqualValues(t, 3, s.onlyLoss().FirstOffset)
	}
}

func TestARestartMendsADamagedJournal(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	values := s.objectEach(orders, 3)
	for _, key := range s.journalKeys() {
		s.spoil(key, inBlock)
	}
	s.restart()
	s.flushTier()
	s.loseTheArray()
	s.serves(orders, values)
}

func TestANewerBucketIsRefusedUntouched(t *testing.T) {
	for _, renew := range []func(*story){
		func(s *story) { s.bucket.WriteObject("cluster.json", []byte(`{"version":2}`)) },
		func(s *story) {
			var data bytes.Buffer
			w := gzip.NewWriter(&data)
			_, err := w.Write([]byte(`{"version":2}`))
			require.NoError(t, errors.Join(err, w.Close()))
			s.bucket.WriteObject(slices.Max(s.journalKeys()), data.Bytes())
		},
	} {
		s := newStory(t, withRemoteTier)
		s.flushTier()
		s.stop()
		renew(s)
		before := s.bucket.Objects("")
		require.ErrorContains(t, s.refusedStart(), "run a newer Sluice")
		require.ErrorContains(t, s.tryRestore(true), "run a newer Sluice")
		require.Equal(t, before, s.bucket.Objects(""))
	}
}

func TestANewerObjectIsNeitherLostNorDeleted(t *testing.T) {
	s, _, keys := spoilable(t, tiered)
	index := []byte{4} // Version 2, as a signed varint.
	sum := crc32.Checksum(append([]byte(keys[3][strings.LastIndex(keys[3], "/")+1:]), index...), crc32.MakeTable(crc32.Castagnoli))
	footer := append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(index, sum), 1), "SLT1"...)
	s.bucket.WriteObject(keys[3], append(s.bucket.ReadObject(keys[3]), footer...))
	s.restart()
	require.NotZero(t, s.fetchPatiently(orders, 3).ErrorCode)
	s.trim(orders, 5)
	s.pass(10 * tierInterval)
	require.NotNil(t, s.bucket.ReadObject(keys[3]))
	require.Empty(t, s.node.Losses())
}

// readTier gives the offsets of the selected records, and runs on a machine that has only the bucket.
func (s *story) readTier(selection core.Selection, each func()) (offsets []int64, err error) {
	process := s.world.AddMachine(fmt.Sprint("reader at ", s.world.Now())).Start()
	err = s.begin(func(done func(error)) {
		cluster.ReadTier(process.Env, process.Objects(s.bucket), selection, func(record core.Record) error {
			each()
			offsets = append(offsets, record.Offset)
			return nil
		}, done)
	})()
	return offsets, err
}

func TestTheBucketAloneGivesTheRecordsOfATimeRange(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 2, "retention.ms=-1")
	s.createView(ads.topic, byKey)
	for _, millis := range [][]int64{{10, 20}, {30, 40}, {90}, {50, 35}, {15}} {
		s.offer(orders, acksAll, timed(millis...)).acked()
		s.flushTier()
	}
	s.trim(orders, 1)
	s.flushTier()
	s.kill()
	puts := s.bucket.Stats().Puts
	for _, asked := range []struct {
		selection core.Selection
		want      []int64
		complaint string
	}{
		{core.Selection{Topic: orders.topic}, []int64{1, 2, 3, 4, 5, 6, 7}, ""},
		{core.Selection{Topic: orders.topic, From: time.UnixMilli(35), To: time.UnixMilli(90)}, []int64{3, 5, 6}, ""},
		{core.Selection{Topic: orders.topic, From: time.UnixMilli(91)}, nil, ""},
		{core.Selection{Topic: orders.topic, Partitions: []int32{1}}, nil, ""},
		{core.Selection{Topic: orders.topic, Partitions: []int32{0, 2}}, nil, "has no partition 2"},
		{core.Selection{Topic: "other"}, nil, `has no topic "other"`},
		{core.Selection{Topic: ads.topic}, nil, `is a view, which stores nothing: read its topic, "orders"`},
	} {
		offsets, err := s.readTier(asked.selection, func() {})
		require.Equal(t, asked.want, offsets)
		if asked.complaint == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, asked.complaint)
		}
	}
	require.Equal(t, puts, s.bucket.Stats().Puts)
}

func TestReadingTheBucketPassesOverDamageAndNamesIt(t *testing.T) {
	for _, damage := range tierDamages {
		s, values, keys := spoilable(t)
		damage.strike(s, keys)
		offsets, err := s.readTier(core.Selection{Topic: orders.topic}, func() {})
		require.ErrorIs(t, err, core.ErrDamaged)
		require.ErrorContains(t, err, fmt.Sprintf("offsets %d to %d of", damage.first, damage.last))
		require.Len(t, offsets, len(values)-int(damage.last-damage.first+1))
	}
}

func TestReadingTheBucketFollowsAMerge(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) { s.config.TierInterval = time.Minute })
	s.create(orders.topic, 1)
	s.objectEach(orders, 16)
	s.pass(time.Minute - s.world.Now() - 300*time.Millisecond)
	offsets, err := s.readTier(core.Selection{Topic: orders.topic}, func() {})
	require.NoError(t, err)
	require.Len(t, offsets, 16)
	require.Positive(t, s.bucket.Stats().Deletes)
}

func TestADrainWaitsOutAnOutageWhileWritesGoOn(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) { s.addDisk("b") })
	s.create(orders.topic, 2)
	s.outage()
	values := s.fill(orders, 3)
	require.NoError(t, s.begin(func(done func(error)) { s.node.Drain(s.disk.Name(), false, done) })())
	s.pass(2 * time.Minute)
	values = append(values, s.fill(orders, 3)...)
	s.restart()
	s.bucket.Calm()
	s.pass(time.Minute)
	require.Zero(t, s.node.Status().Directories[0].Stores[0].Partitions)
	s.serves(orders, values)
}

func TestARestoreGoesOnWithoutDamagedGroupOffsetsAndSaysSo(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	values := s.fill(orders, 3)
	s.commit(orders, 2, 0)
	s.spoil(keyOf(meta.Shared, s.catalog().GroupCopies()[0]), -1)
	s.loseTheArray()
	require.Contains(t, s.log.String(), "begin without their offsets")
	require.EqualValues(t, -1, s.committed(orders).Offset)
	s.serves(orders, values)
}

func TestARolledBackDataDirectoryIsRefused(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	s.stop()
	backup := s.machine.AddDisk("backup", world.DiskConfig{})
	copyFiles(backup, s.disk)
	s.start()
	s.objectEach(orders, 10)
	s.stop()
	s.disks = []*world.Disk{backup}
	require.ErrorContains(t, s.refusedStart(), "has been rolled back")
}
