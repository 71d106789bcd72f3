package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/sim/world"
)

// fillUp produces until the disk is full, leaves it with no free byte, and returns what it took.
func (s *story) fillUp() (values []string) {
	s.t.Helper()
	s.disk.SetCapacity(s.disk.UsedBytes() + 4*segmentBytes)
	for n := 0; ; n++ {
		offer := s.offer(orders, acksAll, s.batch(bulk(n)))
		if offer.receipt().ErrorCode != 0 {
			offer.refused(kerr.NotEnoughReplicas)
			require.Contains(s.t, *offer.receipt().ErrorMessage, "the disk is full")
			s.disk.SetCapacity(s.disk.UsedBytes())
			return values
		}
		values = append(values, bulk(n))
	}
}

func TestFullDiskRefusesWritesAndServesTheRest(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	values := s.fillUp()
	for _, end := range []func(){s.stop, s.cutPower, s.kill} {
		require.Equal(t, values, s.readAll(orders))
		s.commit(orders, 3, 0)
		end()
		s.disk.SetCapacity(0)
		s.start()
		s.offer(orders, 1, s.batch(bulk(0))).refused(kerr.NotEnoughReplicas)
		require.True(t, s.node.Status().Directories[0].Stores[0].Full)
	}
	require.EqualValues(t, 3, s.committed(orders).Offset)
	require.Empty(t, s.node.Losses())
}

func TestFullDiskTakesWritesAgainOnceSpaceIsFreed(t *testing.T) {
	for name, free := range map[string]func(*story){
		"retention":       func(s *story) { s.alter(orders.topic, "retention.ms=1") },
		"deleted records": func(s *story) { s.trim(orders, latest) },
		"deleted topic":   func(s *story) { s.deleteTopic(orders.topic) },
		"deleted store":   func(s *story) { s.deleteTopic("own") },
		"larger disk":     func(s *story) { s.disk.SetCapacity(1 << 30) },
	} {
		t.Log(name)
		s := newStory(t)
		s.create(orders.topic, 1)
		s.create("other", 1)
		s.create("own", 1, "stores=1")
		s.fill(place{"own", 0}, 10)
		s.fillUp()
		s.restart()
		free(s)
		s.pass(5 * time.Second)
		require.Equal(t, s.fill(place{"other", 0}, 7), s.readAll(place{"other", 0}))
	}
}

func TestOwnStoreWaitsForRoomOnAFullDisk(t *testing.T) {
	s := newStory(t)
	s.disk.SetCapacity(0)
	s.create(orders.topic, 1, "stores=1")
	s.offer(orders, 1, s.batch("early")).refused(kerr.NotLeaderForPartition)
	s.restart()
	s.disk.SetCapacity(1 << 30)
	s.pass(6 * time.Second)
	require.Zero(t, s.produce(orders, 1, "first"))
	require.Empty(t, s.node.Losses())
}

func TestLaterBatchMayNotOvertakeOneThatAFullDiskRefused(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.fillUp()
	s.offer(orders, 1, s.numbered(0, 0, bulk(0))).refused(kerr.NotEnoughReplicas)
	s.disk.SetCapacity(1 << 30)
	s.pass(2 * time.Second)
	s.offer(orders, 1, s.numbered(0, 1, "second")).refused(kerr.NotEnoughReplicas)
	s.offer(orders, 1, s.numbered(0, 0, bulk(0))).acked()
	s.offer(orders, 1, s.numbered(0, 1, "second")).acked()
}

// fence fails the next write to the second directory.
func (s *story) fence(b *world.Disk) {
	s.t.Helper()
	b.SetRate(world.FailedWrite, 1)
	s.offer(ordersOnB, acksAll, s.batch(bulk(0))).refused(kerr.RequestTimedOut)
}

func TestFailedWriteFencesOneDirectoryUntilItIsReleased(t *testing.T) {
	s, b := twoDisks(t)
	s.fence(b)
	require.Error(t, s.release(b), "the disk still fails")
	b.Calm()
	require.NoError(t, s.release(b))
	s.fence(b)
	b.Calm()
	s.pass(time.Minute)

	s.offer(ordersOnB, 1, s.batch("refused")).refused(kerr.NotLeaderForPartition)
	require.Equal(t, "on b", s.readAll(ordersOnB)[0])
	s.produce(orders, acksAll, "goes on")
	status := s.node.Status().Directories
	require.NoError(t, status[0].WriteFence)
	require.ErrorIs(t, status[1].WriteFence, world.ErrIO)

	require.NoError(t, s.release(b))
	require.NoError(t, s.node.Status().Directories[1].WriteFence)
	require.Equal(t, []string{"again"}, s.values(s.fetch(ordersOnB, s.produce(ordersOnB, 1, "again"))))
}

func TestFailedSyncIsNeverAcknowledgedAndReleaseReportsItsLoss(t *testing.T) {
	s := newStory(t, lazy)
	s.reserved()
	s.produce(orders, 1, "exposed")
	s.disk.Inject(world.FailedSync, world.Target{File: dataFiles})
	s.offer(orders, acksAll, s.batch("uncertain")).refused(kerr.RequestTimedOut)
	require.NoError(t, s.release(s.disk))
	require.Equal(t, []string{"first"}, s.readAll(orders))
	require.EqualValues(t, 1, s.onlyLoss().FirstOffset)
	require.Equal(t, s.onlyLoss().LastOffset+1, s.produce(orders, 1, "next"))
}

func TestNewPartitionsAvoidAFencedDirectory(t *testing.T) {
	s, b := twoDisks(t)
	s.fence(b)
	s.pass(2 * time.Second)
	s.create("new", 2)
	for _, to := range partitionsOf("new", 2) {
		s.produce(to, acksAll, "placed well")
	}
	b.Calm()
	require.NoError(t, s.release(b))
	s.create("later", 1)
	s.produce(place{"later", 0}, acksAll, "back on b")
	s.locate(b, "back on b")
}

func TestLaterBatchMayNotOvertakeOneRefusedBeforeARelease(t *testing.T) {
	s, b := twoDisks(t)
	s.offer(ordersOnB, 1, s.numbered(0, 0, "zero")).acked()
	s.fence(b)
	s.offer(ordersOnB, 1, s.numbered(0, 1, "one")).refused(kerr.NotLeaderForPartition)
	b.Calm()
	require.NoError(t, s.release(b))
	s.offer(ordersOnB, 1, s.numbered(0, 2, "two")).refused(kerr.NotEnoughReplicas)
	s.offer(ordersOnB, 1, s.numbered(0, 1, "one")).acked()
	s.offer(ordersOnB, 1, s.numbered(0, 2, "two")).acked()
}

func TestLaterBatchMayNotOvertakeOneRefusedWhileItsPartitionOpened(t *testing.T) {
	s, b := twoDisks(t)
	s.offer(ordersOnB, acksAll, s.numbered(0, 0, "zero")).acked()
	s.produce(ordersOnB, 1, "opens a reservation")
	s.fence(b)
	require.Error(t, s.release(b))
	s.offer(ordersOnB, 1, s.numbered(0, 1, "one")).refused(kerr.NotLeaderForPartition)
	b.Calm()
	require.NoError(t, s.release(b))
	s.offer(ordersOnB, 1, s.numbered(0, 2, "two")).refused(kerr.NotEnoughReplicas)
	s.offer(ordersOnB, 1, s.numbered(0, 1, "one")).acked()
	s.offer(ordersOnB, 1, s.numbered(0, 2, "two")).acked()
}

func TestRepeatedReadErrorsFenceOneDirectoryAndLoseNothing(t *testing.T) {
	s, b := twoDisks(t)
	s.restart()
	b.SetRate(world.FailedRead, 1)
	s.expect(kerr.NotLeaderForPartition, s.send(at(5, fetchRequest(0, ordersOnB))).fetched().ErrorCode)
	for range 20 {
		s.expect(kerr.KafkaStorageError, s.fetch(ordersOnB, 0).ErrorCode)
		s.pass(time.Second)
	}
	require.ErrorIs(t, s.node.Status().Directories[1].ReadFence, world.ErrIO)
	reads := b.Stats().Reads
	s.expect(kerr.KafkaStorageError, s.fetch(ordersOnB, 0).ErrorCode)
	require.Equal(t, reads, b.Stats().Reads)
	require.Equal(t, []string{"on a"}, s.readAll(orders))

	b.Calm()
	require.NoError(t, s.release(b))
	require.Equal(t, []string{"on b"}, s.readAll(ordersOnB))
	require.Empty(t, s.node.Losses())
}

func TestBadSectorCostsOneBatchAndNoFence(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.produce(orders, acksAll, "victim")
	values := s.fill(orders, 10)
	s.restart()
	file, offset := s.locate(s.disk, "victim")
	s.disk.Inject(world.BadSector, world.Target{File: file, Offset: offset, Bytes: 1})
	tries := 0
	for ; s.fetch(orders, 0).ErrorCode != 0; tries++ {
		require.Less(t, tries, 100)
		s.pass(time.Second / 4)
	}
	require.Greater(t, tries, 20, "it is given up only after a while")
	require.Equal(t, values, s.readAll(orders))
	require.Zero(t, s.onlyLoss().LastOffset)
	require.NoError(t, s.node.Status().Directories[0].ReadFence)
}

func TestNodeStartsWithoutADirectoryThatFails(t *testing.T) {
	s, b := twoDisks(t)
	s.stop()
	b.SetRate(world.FailedCall, 1)
	s.start()
	s.produce(orders, 1, "goes on")
	s.expect(kerr.NotLeaderForPartition, s.fetch(ordersOnB, 0).ErrorCode)
	b.Calm()
	require.NoError(t, s.release(b))
	require.Equal(t, []string{"on b"}, s.readAll(ordersOnB))
}

func TestOnlyAKnownDirectoryCanBeReleased(t *testing.T) {
	s := newStory(t)
	require.ErrorIs(t, s.release(s.machine.AddDisk("other", world.DiskConfig{})), core.ErrUnknownDirectory)
}
