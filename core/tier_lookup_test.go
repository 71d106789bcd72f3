package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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
