package core_test

// Each of these stories was first a failing seed of the simulator.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
