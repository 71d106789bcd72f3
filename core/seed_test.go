package core_test

// Each of these stories was first a failing seed of the simulator.

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestAnOutageOfAllReadsIsNotTakenForBadSectors(t *testing.T) {
	s, logs := newStory(t), place{"logs", 0}
	s.create("logs", 1)
	sent := s.fill(logs, 20)
	s.restart()

	s.disk.SetRate(world.FailedRead, 1)
	s.expect(kerr.KafkaStorageError, s.fetch(logs, 0).ErrorCode)
	s.calm()

	require.Equal(t, sent, s.readAll(logs))
	require.Empty(t, s.node.Losses())
}

func TestABatchMayNotOvertakeOneThatAClosedPartitionRefused(t *testing.T) {
	s, logs := newStory(t), place{"logs", 0}
	s.create("logs", 1)
	numbered := func(sequence int32) kafkawire.Batch {
		batch := s.batch(fmt.Sprint(sequence))
		batch.Producer = &kafkawire.Producer{ID: 7, Sequence: sequence}
		return batch
	}
	s.offer(logs, 1, numbered(0)).acked()
	s.pass(100 * time.Millisecond)
	s.disk.Inject(world.FailedWrite, world.Target{File: dataFiles})
	s.offer(logs, 1, s.batch("fences the store")).receipt()

	s.expect(kerr.NotLeaderForPartition, s.offer(logs, 1, numbered(1)).receipt().ErrorCode)
	require.NoError(t, s.release(s.disk)) // The gap that this leaves allows one jump.
	s.expect(kerr.NotEnoughReplicas, s.offer(logs, 1, numbered(2)).receipt().ErrorCode)

	require.Less(t, s.offer(logs, 1, numbered(1)).acked(), s.offer(logs, 1, numbered(2)).acked())
}

func TestACleanStopLeavesNoReservationHoweverFullTheSegment(t *testing.T) {
	for blocks := range 16 {
		s := newStory(t, func(s *story) { s.config.SegmentBytes = 16 * env.BlockBytes })
		s.create("logs", 2)
		for i := range blocks + 2 {
			s.produce(place{"logs", int32(i % 2)}, 1, "one block")
		}
		s.pass(2 * time.Second) // A witness takes one more.
		s.restart()
		require.Empty(t, s.node.Losses(), "after %d blocks", blocks)
	}
}

func TestAReadOfScatteredBatchesStaysWithinTheBudget(t *testing.T) {
	s, logs := newStory(t, func(s *story) { s.config.MemoryBytes = units.MiB }), place{"logs", 0}
	s.create("logs", 1)
	for range 300 {
		s.produce(logs, acksAll, "a block on disk, and a few bytes in a reply")
	}
	s.restart()

	fetch := s.send(fetchRequest(0, logs))
	s.until(func() bool {
		require.LessOrEqual(t, s.node.Status().MemoryBytes, s.config.MemoryBytes/2)
		return fetch.arrived()
	})
	require.NotEmpty(t, s.values(fetch.fetched()))
}

func TestRotInAJournalsNewestCheckpointCostsNothing(t *testing.T) {
	s := newStory(t)
	created := 0
	for ; s.disk.ReadFile("raft-0000000003.log") == nil; created++ {
		s.create(fmt.Sprint("topic", created), 1)
		s.pass(moment)
	}
	s.cutPower() // No later frame vouches for the checkpoint yet, and the segment before it is gone.
	s.disk.Inject(world.Rot, world.Target{File: "raft-0000000002.log", Offset: 200, Bytes: 1})
	s.start()

	s.expect(nil, s.describe(fmt.Sprint("topic", created-1)).ErrorCode)
}

func TestACleanStopWaitsForASpareToGiveItsReservationsBack(t *testing.T) {
	s, logs := newStory(t, func(s *story) { s.config.SegmentBytes = 16 * env.BlockBytes }), place{"logs", 0}
	s.create("logs", 1)
	s.disk.HoldSyncs("data-0000000003.log")
	for full := false; !full; {
		full = s.offer(logs, 1, s.batch("one block")).waits()
	}

	s.pass(2 * time.Second) // A witness takes the last block.

	stopped := s.begin(func(done func(error)) { s.node.Stop(func() { done(nil) }) })
	s.pass(moment)
	s.disk.ReleaseSyncs()
	require.NoError(t, stopped())
	s.kill()
	s.start()
	require.Empty(t, s.node.Losses())
}

func TestABadSectorAnywhereInTheMetadataCostsNothing(t *testing.T) {
	const journal, blocks = "raft-0000000001.log", 16
	for block := range int64(blocks) { // One is just past the last frame, where the next would go.
		s := newStory(t, func(s *story) { s.config.JournalBytes = blocks * env.BlockBytes })
		s.create("logs", 1)
		s.cutPower()
		s.disk.Overwrite(journal, 0, s.disk.ReadFile(journal)) // Only a block that has been written can go bad.
		s.disk.Inject(world.BadSector, world.Target{File: journal, Offset: block * env.BlockBytes, Bytes: env.BlockBytes})
		require.Equal(t, 1, s.disk.Fired(world.BadSector))

		require.NoError(t, s.launch()(), "block %d", block)
		s.expect(nil, s.connect().describe("logs").ErrorCode)
	}
}

func TestASegmentThatCouldNotBeFreedIsTriedAgain(t *testing.T) {
	const oldest = "data-0000000001.log"
	s, logs := newStory(t), place{"logs", 0}
	s.create("logs", 1)
	s.fill(logs, 20)
	s.pass(2 * time.Second)
	s.disk.Inject(world.FailedCall, world.Target{File: oldest})

	s.deleteTopic("logs")
	s.until(func() bool { return s.disk.Fired(world.FailedCall) > 0 })
	s.pass(patience)
	require.True(t, s.disk.ReadFile(oldest) == nil, "the segment still takes up space")
}

func TestWhatAFailedSyncLostIsLeftForRecoveryToReport(t *testing.T) {
	s, logs := newStory(t, func(s *story) { s.config.MemoryBytes = units.MiB }), place{"logs", 0}
	s.create("logs", 1)
	s.create("busy", 1, "stores=1")
	s.produce(logs, 1, "makes a reservation")
	lost := s.produce(logs, 1, "written, and never synced")
	s.disk.Inject(world.FailedSync, world.Target{File: dataFiles})
	s.until(func() bool { return s.disk.Fired(world.FailedSync) > 0 })
	s.fill(place{"busy", 0}, 20) // This takes the tail cache, so the next read goes to the disk.

	s.expect(kerr.NotLeaderForPartition, s.fetch(logs, lost).ErrorCode)
	require.Empty(t, s.node.Losses())

	require.NoError(t, s.release(s.disk))
	require.Len(t, s.node.Losses(), 1)
	require.Equal(t, lost, s.node.Losses()[0].FirstOffset)
}
