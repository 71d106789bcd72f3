package core_test

// Like those in seed_test.go, each of these stories was first a failing seed of the simulator.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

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
