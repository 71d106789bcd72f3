package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/units"
)

// tooMany bulk values are more than one question about a view may look through.
const tooMany = 40

func TestAViewEndsAfterItsLastMatch(t *testing.T) {
	s := newStory(t).withAds(byKey)
	s.put("other")
	require.Zero(t, s.lookUp(ads, latest).Offset)
	require.Zero(t, s.fetch(ads, 0).HighWatermark)
	s.put("ad", "other", "other")
	require.EqualValues(t, 2, s.lookUp(ads, latest).Offset)
	for offset, end := range []int64{2, 2, 2, 3, 4} {
		require.Equal(t, end, s.fetch(ads, int64(offset)).HighWatermark)
	}
	s.expect(kerr.OffsetOutOfRange, s.fetch(ads, 5).ErrorCode)
	s.expect(kerr.OffsetOutOfRange, s.fetch(ads, -1).ErrorCode)
}

func TestAnUnfinishedScanGivesTheBasesEndAndIsResumed(t *testing.T) {
	s := newStory(t).withAds(byKey)
	s.putOthers(10)
	s.put("ad", "other")
	inflated, fetches := s.counter("view: a chunk is inflated"), 1
	fetched := s.fetch(ads, 0)
	for ; len(fetched.RecordBatches) == 0 && fetches < 100; fetches++ {
		require.EqualValues(t, 12, fetched.HighWatermark)
		fetched = s.fetch(ads, 0)
	}
	require.Greater(t, fetches, 1)
	require.Equal(t, []string{"ad"}, s.values(fetched))
	require.Equal(t, 11, inflated())
}

func TestAnEmptyReplyComesOnlyAfterItsWaitIsWellOver(t *testing.T) {
	s := newStory(t).withAds(byKey)
	s.put("other")
	request, began := fetchRequest(0, ads), s.world.Now()
	request.MaxWaitMillis = 100
	require.Empty(t, s.send(request).fetched().RecordBatches)
	require.GreaterOrEqual(t, s.world.Now()-began, 105*time.Millisecond)
}

func TestPastItsBoundASearchGivesAnOffsetThatSkipsNothing(t *testing.T) {
	s := newStory(t).withAds(byKey)
	began := s.millis()
	s.putOthers(tooMany)
	s.put("ad")
	s.putOthers(tooMany)
	require.EqualValues(t, 2*tooMany+1, s.lookUp(ads, latest).Offset, "the base's end")
	s.restart()
	early := s.lookUp(ads, began).Offset
	require.True(t, 0 < early && early < tooMany, early)
	s.restart()
	s.expect(kerr.PolicyViolation, ask[*kmsg.ListOffsetsResponse](s.client, lookUpRequest(ads, highestTime)).Topics[0].Partitions[0].ErrorCode)

	for range 4 {
		s.lookUp(ads, latest)
	}
	require.EqualValues(t, tooMany+1, s.lookUp(ads, latest).Offset, "each search goes on from the one before")
	require.EqualValues(t, tooMany, s.lookUp(ads, began).Offset)

	s.createView("summed", byHeader)
	require.EqualValues(t, tooMany+1, s.lookUp(place{"summed", 0}, latest).Offset, "summaries take a search further")
}

func TestASearchByTimeFindsOnlyMatches(t *testing.T) {
	s := newStory(t).withAds(byHeader, "retention.ms=-1")
	b := s.kinds("other", "ad", "other", "ad", "ad", "ad", "other")
	for i, millis := range []int64{10, 20, 50, 15, 40, 40, 90} {
		b.Records[i].Millis = millis
	}
	s.offer(orders, acksAll, b).acked()
	for _, want := range [][3]int64{{0, 1, 20}, {20, 1, 20}, {21, 4, 40}, {41, -1, -1}, {91, -1, -1}, {highestTime, 4, 40}} {
		found := s.lookUp(ads, want[0])
		require.Equal(t, want, [3]int64{want[0], found.Offset, found.Timestamp})
	}
}

// progress is that of the group that commit uses, in the one partition that it has committed to.
func (s *story) progress() admin.GroupPartition {
	s.t.Helper()
	var group admin.Group
	require.NoError(s.t, s.begin(func(done func(error)) {
		s.node.As(core.Principal{}, func(t *env.Task, session *admin.Session) {
			var err error
			group, err = session.Group(t, commitRequest(ads, 0, -1).Group)
			done(err)
		})
	})())
	return group.Partitions[0]
}

func TestTheLagOnAViewCountsMatchesAndPastItsBoundIsAnEstimate(t *testing.T) {
	s := newStory(t).withAds(byKey)
	s.put("ad", "other")
	s.pass(time.Minute)
	s.put("other", "ad", "other", "ad", "other")
	s.pass(10 * time.Second)
	s.commit(ads, 1, -1)
	lag := s.progress().Lag
	require.EqualValues(t, 2, lag.Records)
	require.False(t, lag.Estimate)
	require.InDelta(t, 10, *lag.Seconds, 1, "the age of the first match")
	s.commit(ads, 6, -1)
	require.Zero(t, s.progress().Lag.Records)

	for range tooMany {
		s.put("ad", "other "+bulk(0))
	}
	lag = s.progress().Lag
	require.True(t, lag.Estimate)
	require.InDelta(t, tooMany, lag.Records, 2)
}

func TestRetentionMayPassAParkedReaderThatMissesNoMatch(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.put("ad 1", "other", "other", "other")
	s.shows(ads, "ad 1")
	s.commit(ads, 1, -1)
	s.trim(orders, 3)
	parked := s.fetch(ads, 1)
	require.Empty(t, s.values(parked))
	require.EqualValues(t, 1, parked.HighWatermark)
	s.expect(kerr.OffsetOutOfRange, s.fetch(ads, 0).ErrorCode)

	// sarama takes a commit outside these two for out of range.
	require.EqualValues(t, 3, s.lookUp(ads, earliest).Offset)
	require.EqualValues(t, 3, s.lookUp(ads, latest).Offset)
	require.EqualValues(t, 3, s.committed(ads).Offset)
	require.False(t, s.progress().Expired)
	s.commit(ads, 0, -1)
	require.Zero(t, s.committed(ads).Offset, "it has missed a match, and is to be told")

	s.restart()
	s.put("ad 2")
	require.Equal(t, []string{"ad 2"}, s.values(s.fetch(ads, 1)))
}

func TestAReaderOfAViewCrossesALoss(t *testing.T) {
	s := newStory(t, lazy).withAds(byHeader)
	s.offer(orders, 1, s.kinds("ad kept")).acked()
	s.put("other")
	s.offer(orders, 1, s.kinds("ad lost")).acked()
	s.shows(ads, "ad kept", "ad lost")
	s.commit(ads, 3, -1)
	s.cutPower()
	s.start()
	require.EqualValues(t, 1, s.lookUp(ads, latest).Offset)
	ahead := s.fetch(ads, 3)
	require.Empty(t, s.values(ahead))
	require.EqualValues(t, 3, ahead.HighWatermark)

	s.put("other")
	require.EqualValues(t, 1, s.lookUp(ads, latest).Offset)
	after := s.put("ad after")
	require.Equal(t, []string{"ad after"}, s.values(s.fetch(ads, 3)))
	require.Equal(t, after+1, s.lookUp(ads, latest).Offset)
	s.shows(ads, "ad kept", "ad after")
}

func TestAViewNeverServesWhatIsInTheLedger(t *testing.T) {
	s := newStory(t).withAds(byKey)
	s.put("ad before")
	s.put("ad rotten")
	s.put("ad after")
	s.putOthers(100) // The three leave the tail cache.
	require.Len(t, s.values(s.fetch(ads, 0)), 3)
	file, at := s.locate(s.disk, "ad rotten")
	s.disk.Overwrite(file, at, []byte("x"))
	s.readAll(orders)
	require.EqualValues(t, 1, s.onlyLoss().FirstOffset)
	require.Len(t, s.follow(ads, 0, units.MiB), 2, "although the chunk that is held has it")
}
