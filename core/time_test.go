package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/kafkawire"
)

// timed is a compressed batch with one record at each of the times.
func timed(millis ...int64) kafkawire.Batch {
	batch := kafkawire.Batch{Codec: kgo.CodecSnappy}
	for _, at := range millis {
		batch.Records = append(batch.Records, kafkawire.Record{Millis: at, Value: []byte("timed")})
	}
	return batch
}

// find gives the offset and the timestamp that a time leads to.
func (s *story) find(millis int64) []int64 {
	s.t.Helper()
	found := s.lookUp(orders, millis)
	return []int64{found.Offset, found.Timestamp}
}

func TestTimeFindsTheFirstRecordAtOrAfterIt(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 2)
	for _, batch := range []kafkawire.Batch{timed(100, 300, 200), timed(50), timed(-1), timed(400, 900, 900), timed(500)} {
		s.offer(orders, acksAll, batch).acked()
		s.fill(place{orders.topic, 1}, 5)
	}
	for range 2 { // from the cache, and then from the disk
		require.Equal(t, []int64{0, 100}, s.find(0))
		require.Equal(t, []int64{1, 300}, s.find(101))
		require.Equal(t, []int64{1, 300}, s.find(300))
		require.Equal(t, []int64{5, 400}, s.find(301))
		require.Equal(t, []int64{6, 900}, s.find(450))
		require.Equal(t, []int64{-1, -1}, s.find(901))
		require.Equal(t, []int64{6, 900}, s.find(highestTime))
		s.restart()
	}
}

func TestTimeIgnoresDeletedRecords(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	require.Equal(t, []int64{-1, -1}, s.find(highestTime))
	s.offer(orders, 1, timed(900)).acked()
	s.offer(orders, 1, timed(800, 100, 300)).acked()
	s.offer(orders, 1, timed(200)).acked()
	s.trim(orders, 1)
	require.Equal(t, []int64{1, 800}, s.find(highestTime))
	s.trim(orders, 2)
	require.Equal(t, []int64{2, 100}, s.find(0))
	require.Equal(t, []int64{3, 300}, s.find(highestTime))
	require.Equal(t, []int64{2, -1}, s.find(earliest))
	require.Equal(t, []int64{5, -1}, s.find(latest))
}

// The two times differ by more than 32 bits of milliseconds can hold.
func TestAFarOlderTimestampDatesNothingAhead(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 2, "retention.ms=-1")
	now := s.millis()
	old := now - 60*day.Milliseconds()
	for _, batch := range []kafkawire.Batch{timed(now - 1), timed(old), timed(now, old)} {
		s.offer(orders, acksAll, batch).acked()
	}
	s.fill(ordersOnB, 16)
	for range 2 {
		require.Equal(t, []int64{0, now - 1}, s.find(old))
		require.Equal(t, []int64{2, now}, s.find(highestTime))
		require.Equal(t, []int64{-1, -1}, s.find(now+1))
		s.restart()
	}
}
