package core_test

// Like those in seed_test.go, each of these stories was first a failing seed of the simulator.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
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
