package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/flush"
)

// reserved makes the first write of a new topic, after which acks need not wait for a reservation.
func (s *story) reserved(settings ...string) {
	s.t.Helper()
	s.create(orders.topic, 1, settings...)
	s.produce(orders, 1, "first")
}

// lazy leaves every sync to the topics' settings.
func lazy(s *story) { s.config.Flush, s.config.MaxExposed = "every:interval=1h", flush.NoCap() }

func (s *story) exposed() int64 { return s.node.Status().Directories[0].Stores[0].Exposed.Records }

func TestEachLevelIsAcknowledgedAtItsOwnStep(t *testing.T) {
	for _, c := range []struct {
		setting               string
		acks                  int16
		needsWrite, needsSync bool
	}{
		{"durability=memory", acksAll, false, false},
		{"durability=written", acksAll, true, false},
		{"durability=synced", 1, true, true},
		{"durability=acks", 1, true, false},
		{"durability=acks", acksAll, true, true},
		{"flush.messages=1", 1, true, true},
		{"flush.ms=0", 1, true, true},
	} {
		s := newStory(t)
		s.reserved(c.setting)
		s.disk.HoldWrites(dataFiles)
		s.disk.HoldSyncs(dataFiles)
		offer, reader := s.offer(orders, c.acks, s.batch("second")), s.connect()
		step := func(waits bool) {
			require.Equal(t, waits, offer.waits(), c)
			require.Equal(t, waits, len(reader.readAll(orders)) == 1, c)
		}
		step(c.needsWrite)
		s.disk.ReleaseWrites()
		step(c.needsSync)
		s.disk.ReleaseSyncs()
		step(false)
	}
}

func TestVisibilityHoldsBackConsumersButNotAcks(t *testing.T) {
	s := newStory(t)
	s.reserved("durability=memory", "visibility=synced")
	s.disk.HoldSyncs(dataFiles)
	s.produce(orders, 1, "second")
	s.pass(moment)
	require.Equal(t, []string{"first"}, s.readAll(orders))
	require.EqualValues(t, 1, s.lookUp(orders, latest).Offset)

	s.disk.ReleaseSyncs()
	s.pass(moment)
	require.Equal(t, []string{"first", "second"}, s.readAll(orders))
}

func TestRecordIsHiddenUntilThoseBeforeItHaveReachedTheirLevel(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.disk.HoldSyncs(dataFiles)
	require.True(t, s.connect().offer(orders, acksAll, s.batch("careful")).waits())
	s.connect().offer(orders, 1, s.batch("hasty"))
	s.pass(moment)
	require.Equal(t, []string{"first"}, s.readAll(orders))
}

func TestDurabilityChangesLive(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.disk.HoldSyncs(dataFiles)
	s.alter(orders.topic, "durability=written")
	s.produce(orders, acksAll, "not synced")
	s.alter(orders.topic, "durability=synced")
	require.True(t, s.offer(orders, 1, s.batch("synced")).waits())
}

func TestLoweringVisibilityShowsWhatWasHeldBack(t *testing.T) {
	s := newStory(t, lazy)
	s.reserved("visibility=synced")
	s.produce(orders, 1, "second")
	require.Equal(t, []string{"first"}, s.readAll(orders))
	s.alter(orders.topic, "visibility=written")
	require.Equal(t, []string{"first", "second"}, s.readAll(orders))
}

func TestFlushMessagesSyncsBeforeTheAckThatReachesTheCount(t *testing.T) {
	s := newStory(t, lazy)
	s.reserved()
	s.alter(orders.topic, "flush.messages=4")
	s.produce(orders, 1, "second", "third")
	require.EqualValues(t, 2, s.exposed())
	s.produce(orders, 1, "fourth")
	require.Zero(t, s.exposed())
}

func TestFlushMillisBoundsTheWaitForASync(t *testing.T) {
	s := newStory(t, lazy)
	s.reserved()
	s.alter(orders.topic, "flush.ms=200")
	s.produce(orders, 1, "second")
	s.pass(190 * time.Millisecond)
	require.EqualValues(t, 1, s.exposed())
	s.pass(20 * time.Millisecond)
	require.Zero(t, s.exposed())
}

func TestAcksWaitAtTheCap(t *testing.T) {
	s := newStory(t, func(s *story) { s.config.MaxExposed.Records = 3 })
	s.reserved()
	s.disk.HoldSyncs(dataFiles)
	s.produce(orders, 1, "a", "b", "c")
	beyond := s.offer(orders, 1, s.batch("d"))
	require.True(t, beyond.waits())
	s.disk.ReleaseSyncs()
	require.EqualValues(t, 4, beyond.acked())
}
