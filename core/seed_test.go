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
