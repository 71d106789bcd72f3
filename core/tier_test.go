package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheBucketAloneRestoresWhatWasFlushed(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create("orders", 1)
	values := append(s.fill(orders, 20), s.noise(orders, 20)...)
	s.flushTier()

	s.loseTheArray()
	require.Equal(t, values, s.readAll(orders))
	require.Greater(t, s.produce(orders, acksAll, "later"), int64(1<<40))
	require.Equal(t, append(values, "later"), s.readAll(orders))
}

func TestLocalRetentionMovesRecordsToTheDefaultTier(t *testing.T) {
	s := newStory(t, withDefaultTier)
	s.create("orders", 1, "local.retention.bytes=100000")
	values := s.noise(orders, 700)
	s.pass(10 * tierInterval)
	require.Less(t, s.tierStatus().Topics[0].LocalBytes, int64(200000))
	require.Equal(t, values, s.readAll(orders))
	s.restart()
	require.Equal(t, values, s.readAll(orders))
	require.Empty(t, s.node.Losses())
}

func TestAnAckAtTheLevelTierOutlivesTheArray(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create("orders", 1, "durability=tier")
	var values []string
	for n := range 100 {
		values = append(values, fmt.Sprint("order ", n))
		s.produce(orders, 1, values[n])
	}
	s.pass(time.Millisecond)
	s.loseTheArray()
	require.Equal(t, values, s.readAll(orders))
}
