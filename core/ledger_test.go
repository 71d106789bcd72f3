package core_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

// exposeTwo leaves offset 0 synced, and offsets 1 and 2 read by a consumer but not synced.
func (s *story) exposeTwo(settings ...string) {
	s.t.Helper()
	s.reserved(settings...)
	s.disk.HoldSyncs(dataFiles)
	s.produce(orders, 1, "lost", "lost too")
	require.Len(s.t, s.readAll(orders), 3)
}

// loseTwo cuts the power after exposeTwo, and returns the offset of the next record.
func (s *story) loseTwo(settings ...string) (resume int64) {
	s.t.Helper()
	s.exposeTwo(settings...)
	s.cutPower()
	s.start()
	return s.onlyLoss().LastOffset + 1
}

func (s *story) onlyLoss() core.Loss {
	s.t.Helper()
	require.Len(s.t, s.node.Losses(), 1)
	return s.node.Losses()[0]
}

// locate finds where a value is stored.
func (s *story) locate(disk *world.Disk, value string) (file string, offset int64) {
	s.t.Helper()
	for _, info := range disk.Files() {
		if at := bytes.Index(disk.ReadFile(info.Name), []byte(value)); at >= 0 {
			return info.Name, int64(at)
		}
	}
	require.FailNow(s.t, "the value is not on the disk")
	return "", 0
}

func (c *client) endOfEpoch(in place, epoch int32) (int32, int64) {
	c.story.t.Helper()
	end := ask[*kmsg.OffsetForLeaderEpochResponse](c, epochRequest(in, epoch)).Topics[0].Partitions[0]
	c.story.expect(nil, end.ErrorCode)
	return end.LeaderEpoch, end.EndOffset
}

func epochRequest(in place, epoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{Version: 4, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: in.topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: in.index, CurrentLeaderEpoch: -1, LeaderEpoch: epoch}}}}}
}

func commitRequest(in place, offset int64, epoch int32) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: "readers", Generation: -1, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: in.topic,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: in.index, Offset: offset, LeaderEpoch: epoch}}}}}
}

func (c *client) commit(in place, offset int64, epoch int32) {
	c.story.t.Helper()
	c.story.expect(nil, ask[*kmsg.OffsetCommitResponse](c, commitRequest(in, offset, epoch)).Topics[0].Partitions[0].ErrorCode)
}

func (c *client) committed(in place) kmsg.OffsetFetchResponseTopicPartition {
	c.story.t.Helper()
	return ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{Version: 7, Group: "readers",
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: in.topic, Partitions: []int32{in.index}}}}).Topics[0].Partitions[0]
}

func TestPowerCutIsReportedAndItsOffsetsAreNotUsedAgain(t *testing.T) {
	s := newStory(t)
	resume, loss := s.loseTwo(), s.onlyLoss()
	require.Equal(t, "orders", loss.Topic)
	require.Equal(t, "unclean_stop", loss.Cause)
	require.EqualValues(t, 1, loss.FirstOffset)
	require.GreaterOrEqual(t, loss.RecordsMax, int64(2))
	require.False(t, loss.To.Before(loss.From))
	require.Greater(t, resume, int64(2))
	require.Equal(t, resume, s.produce(orders, 1, "next"))

	s.restart()
	require.Equal(t, loss, s.onlyLoss())
	require.Equal(t, []string{"first", "next"}, s.readAll(orders))
}

func TestFirstAckWaitsForItsReservation(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "durability=memory")
	s.disk.HoldSyncs(dataFiles)
	require.True(t, s.offer(orders, 1, s.batch("first")).waits())
	require.Empty(t, s.connect().readAll(orders))
}

func TestKillLosesNothingThatWasWritten(t *testing.T) {
	s := newStory(t)
	s.exposeTwo()
	s.kill()
	s.calm()
	s.start()
	require.Len(t, s.readAll(orders), 3)
	require.EqualValues(t, 3, s.onlyLoss().FirstOffset, "no entry covers a readable record")
}

func TestLedgerStaysEmptyWhenNothingWasAtRisk(t *testing.T) {
	for name, end := range map[string]func(*story){
		"clean stop":  func(s *story) { s.produce(orders, 1, "kept"); s.stop() },
		"idle":        func(s *story) { s.produce(orders, 1, "kept"); s.pass(10 * time.Second); s.cutPower() },
		"only synced": func(s *story) { s.produce(orders, acksAll, "kept"); s.cutPower() },
	} {
		s := newStory(t)
		s.create(orders.topic, 1)
		end(s)
		s.start()
		require.Empty(t, s.node.Losses(), name)
		require.EqualValues(t, 1, s.produce(orders, 1, "next"), name)
		require.Zero(t, s.describe(orders.topic).Partitions[0].LeaderEpoch, name)
	}
}

func TestPartitionReservesAgainAfterGivingBack(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.pass(10 * time.Second)
	s.disk.HoldSyncs(dataFiles)
	require.True(t, s.offer(orders, 1, s.batch("second")).waits())
}

func TestReservationIsRenewedAheadOfNeed(t *testing.T) {
	s := newStory(t, lazy, func(s *story) { s.config.SegmentBytes *= 8 })
	s.reserved()
	for range 50 {
		s.produce(orders, 1, make([]string, 500)...)
		s.pass(time.Millisecond)
	}
	s.cutPower()
	s.start()
	require.Greater(t, s.produce(orders, 1, "next"), int64(25000))
}

func TestFetchInsideAGapWaitsForTheNextRecord(t *testing.T) {
	s := newStory(t)
	resume := s.loseTwo()
	require.EqualValues(t, 1, s.lookUp(orders, latest).Offset)
	for _, offset := range []int64{1, 3, resume} {
		idle := s.fetch(orders, offset)
		require.Empty(t, s.records(idle))
		require.Equal(t, offset, idle.HighWatermark)
		require.Equal(t, offset, idle.LastStableOffset)
	}
	s.expect(kerr.OffsetOutOfRange, s.fetch(orders, resume+1).ErrorCode)

	poll := s.connect().send(longPoll(fetchRequest(3, orders)))
	require.True(t, poll.waits())
	s.produce(orders, 1, "next")
	require.Equal(t, resume, s.records(poll.fetched())[0].Offset)
	require.Equal(t, resume+1, poll.fetched().HighWatermark)
}

func TestOldEpochEndsAtItsLastSurvivor(t *testing.T) {
	s := newStory(t)
	resume := s.loseTwo()
	s.produce(orders, 1, "next")
	for asked, want := range map[int32][2]int64{0: {0, 1}, 1: {1, resume + 1}, 2: {-1, -1}, -1: {-1, -1}} {
		epoch, end := s.endOfEpoch(orders, asked)
		require.Equal(t, want, [2]int64{int64(epoch), end}, "epoch %d", asked)
	}
	for epoch, want := range []*kerr.Error{kerr.FencedLeaderEpoch, nil, kerr.UnknownLeaderEpoch} {
		request := fetchRequest(0, orders)
		request.Topics[0].Partitions[0].CurrentLeaderEpoch = int32(epoch)
		s.expect(want, s.send(request).fetched().ErrorCode)
	}
}

func TestCommitBeyondTheSurvivorsIsAnsweredWithTheEnd(t *testing.T) {
	s := newStory(t)
	s.exposeTwo()
	s.commit(orders, 3, 0)
	s.cutPower()
	s.start()
	committed := s.committed(orders)
	require.EqualValues(t, 1, committed.Offset)
	require.Zero(t, committed.LeaderEpoch, "the epoch is kept with the offset")
	require.Equal(t, new(""), committed.Metadata)
}

func TestLeaderEpochNeverGoesDown(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for epoch := range int32(3) {
		require.Equal(t, epoch, s.describe(orders.topic).Partitions[0].LeaderEpoch)
		s.produce(orders, 1, "record")
		s.trim(orders, latest)
		s.cutPower()
		s.start()
		s.restart()
	}
}

func TestCrashAnywhereInRecoveryStillReportsTheLossOnce(t *testing.T) {
	cut := func() *story {
		s := newStory(t)
		s.exposeTwo()
		s.cutPower()
		return s
	}
	whole := cut()
	before := whole.world.Events()
	whole.start()
	for events := range whole.world.Events() - before {
		s := cut()
		s.launch()
		s.world.AfterEvents(events, func() { s.machine.CutPower(world.TearWrites) })
		s.until(func() bool { return !s.process.Alive() })
		s.start()
		require.EqualValues(t, 1, s.onlyLoss().FirstOffset, "after %d events", events)
		require.Equal(t, s.onlyLoss().LastOffset+1, s.produce(orders, 1, "next"))
		require.Equal(t, []string{"first", "next"}, s.readAll(orders))
	}
}

func TestCorruptBatchIsReportedAndNeverServed(t *testing.T) {
	for name, age := range map[string]int{"found by recovery": 0, "found by a read": 16} {
		s := newStory(t)
		s.create(orders.topic, 1)
		for _, value := range []string{"before", "victim", "after"} {
			s.produce(orders, acksAll, value)
		}
		later := s.fill(orders, age)
		s.stop()
		file, at := s.locate(s.disk, "victim")
		s.disk.Overwrite(file, at, []byte("V"))
		s.start()
		require.Equal(t, slices.Concat([]string{"before", "after"}, later), s.readAll(orders), name)
		loss := s.onlyLoss()
		require.Equal(t, []int64{1, 1, 1}, []int64{loss.FirstOffset, loss.LastOffset, loss.RecordsMax}, name)
		require.Equal(t, "damage", loss.Cause)
		require.EqualValues(t, 3+age, s.produce(orders, 1, "next"))
	}
}

func TestMissingSegmentIsReportedAndReadAround(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	values := s.fill(orders, 30)
	s.stop()
	file, _ := s.locate(s.disk, bulk(10))
	s.disk.RemoveFile(file)
	s.start()
	read, loss := s.readAll(orders), s.onlyLoss()
	require.Equal(t, slices.Delete(values, int(loss.FirstOffset), int(loss.LastOffset)+1), read)
}

func TestUnexplainedDamageResumesAtTheCeiling(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.produce(orders, acksAll, "before")
	s.produce(orders, acksAll, "victim")
	for round := range int64(2) {
		s.stop()
		file, at := s.locate(s.disk, "victim")
		s.disk.Truncate(file, at)
		s.start()
		require.Equal(t, (round+1)*int64(meta.CeilingSpan), s.produce(orders, acksAll, "victim"))
		require.Equal(t, "damage", s.node.Losses()[round].Cause)
	}
	s.restart()
	require.Len(t, s.node.Losses(), 2)
	require.Equal(t, []string{"before", "victim"}, s.readAll(orders))
}
