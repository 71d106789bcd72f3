package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestTimesAreFoundAcrossTheTierAndTheDisk(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1, tiered, "retention.ms=-1")
	var all []int64
	random := s.world.Rand("times")
	for n := range int64(40) {
		millis := []int64{10*n + random.Int64N(50), 10*n + random.Int64N(50)}
		s.offer(orders, acksAll, timed(millis...)).acked()
		if all = append(all, millis...); n < 30 {
			s.evict()
		} else if n == 30 {
			s.alter(orders.topic, "local.retention.bytes=-1")
		}
	}
	for _, start := range []int{0, 21} {
		s.trim(orders, int64(start))
		s.restart()
		for millis := int64(0); millis < 450; millis += 3 {
			want := slices.IndexFunc(all[start:], func(t int64) bool { return t >= millis })
			if want >= 0 {
				want += start
			}
			require.EqualValues(t, want, s.lookUp(orders, millis).Offset, "at %d", millis)
		}
		require.Equal(t, slices.Max(all), s.lookUp(orders, highestTime).Timestamp)
	}
}

// replay is a consumer that fetches again as soon as it has a reply, whenever it is polled.
type replay struct {
	client *client
	places []place
	next   []int64
	wait   time.Duration
	asked  *exchange
	// lap, unless it is zero, is the offset at which it begins again.
	lap int64
	// records counts all that it has got.
	records int
}

func (s *story) replay(places ...place) *replay {
	return &replay{client: s.connect(), places: places, next: make([]int64, len(places)), wait: 500 * time.Millisecond}
}

func (r *replay) poll() {
	if r.asked != nil && !r.asked.arrived() {
		return
	}
	if r.asked != nil {
		for _, topic := range await[*kmsg.FetchResponse](r.asked).Topics {
			for _, fetched := range topic.Partitions {
				at := slices.Index(r.places, place{topic.Topic, fetched.Partition})
				for _, record := range r.client.story.records(fetched) {
					require.Equal(r.client.story.t, r.next[at], record.Offset)
					r.next[at], r.records = record.Offset+1, r.records+1
				}
			}
		}
		r.client.frames[r.asked.place] = nil
	}
	request := fetchRequest(0, r.places...)
	request.MaxWaitMillis = int32(r.wait.Milliseconds())
	for at := range r.next {
		if r.lap > 0 && r.next[at] >= r.lap {
			r.next[at] = 0
		}
		request.Topics[at].Partitions[0].FetchOffset = r.next[at]
	}
	r.asked = r.client.send(request)
}

// replayUntil gives the time that the first of the readers takes to get that many records.
func (s *story) replayUntil(records int, readers ...*replay) time.Duration {
	s.t.Helper()
	began := s.world.Now()
	for !slices.ContainsFunc(readers, func(r *replay) bool { return r.records >= records }) {
		for _, r := range readers {
			r.poll()
		}
		s.pass(time.Millisecond)
		require.Less(s.t, s.world.Now()-began, patience)
		require.Less(s.t, s.node.Status().MemoryBytes, s.config.MemoryBytes)
	}
	return s.world.Now() - began
}

// history is a partition of 50 blocks and a last record, of which only the tier has the blocks.
const historyBlocks, historyRecords = 50, 150

func history(t *testing.T, prepare ...func(*story)) *story {
	s := newStory(t, append([]func(*story){withRemoteTier}, prepare...)...)
	s.create(orders.topic, 1, tiered)
	s.fill(orders, historyRecords+1)
	s.evict()
	s.restart()
	return s
}

func latency(least time.Duration) func(*story) {
	return func(s *story) {
		s.bucket = s.world.AddBucket("slow", world.BucketConfig{Latency: world.Delay{Least: least}})
	}
}

func TestBlocksAreReadAheadSideBySide(t *testing.T) {
	s := history(t, latency(30*time.Millisecond))
	require.Less(t, s.replayUntil(historyRecords, s.replay(orders)), historyBlocks*30*time.Millisecond/4)
}

func TestADownloadOutlivesTheFetchThatBeganIt(t *testing.T) {
	s := history(t, latency(700*time.Millisecond))
	before := s.bucket.Stats().Gets
	s.replayUntil(historyRecords, s.replay(orders))
	require.Less(t, s.bucket.Stats().Gets-before, int64(historyBlocks+10))
}

func TestReadersShareTheirDownloads(t *testing.T) {
	s := history(t)
	before := s.bucket.Stats().Gets
	readers := []*replay{s.replay(orders), s.replay(orders), s.replay(orders)}
	s.replayUntil(historyRecords, readers...)
	require.Less(t, s.bucket.Stats().Gets-before, int64(historyBlocks+10))
	for _, r := range readers {
		require.Greater(t, r.records, historyRecords*3/4)
	}
}

func TestAReaderOfManyPartitionsCannotCrowdOutAReaderOfOne(t *testing.T) {
	s := history(t)
	s.create("wide", 30, tiered)
	for _, to := range partitionsOf("wide", 30) {
		s.fill(to, 13)
	}
	s.evict()
	s.restart()
	wide, narrow := s.replay(partitionsOf("wide", 30)...), s.replay(orders)
	s.replayUntil(100, wide, narrow)
	wide.records, narrow.records = 0, 0
	s.replayUntil(100, wide, narrow)
	require.Greater(t, min(wide.records, narrow.records), 60, "%d and %d", wide.records, narrow.records)
	s.replayUntil(180, wide)
	require.NotContains(t, wide.next, int64(0), "each partition gets its turn")
}

func TestColdReadsKeepToTheirRate(t *testing.T) {
	s := newStory(t, withRemoteTier, func(s *story) { s.config.ColdBytesPerSecond = 20 * bulkBytes })
	s.create(orders.topic, 1, tiered)
	s.noise(orders, 101)
	s.evict()
	s.restart()
	require.InDelta(t, 5, s.replayUntil(100, s.replay(orders)).Seconds(), 0.5)
}

func withCache(s *story) {
	s.cache, s.config.ColdLagBytes = s.machine.AddDisk("cache", world.DiskConfig{}), 0
}

func TestTheCacheDirectorySparesTheTierAndCanBeLost(t *testing.T) {
	for name, lose := range map[string]func(*world.Disk){
		"unreadable": func(cache *world.Disk) { cache.SetRate(world.FailedRead, 1) },
		"rotten":     func(cache *world.Disk) { cache.SetRate(world.Rot, 1) },
		"wiped":      func(cache *world.Disk) { cache.Truncate("cold.cache", 0) },
	} {
		t.Log(name)
		s := history(t, withCache)
		values := s.readAll(orders)
		before := s.bucket.Stats().Gets
		s.serves(orders, values)
		require.Less(t, s.bucket.Stats().Gets-before, int64(historyBlocks/5))
		lose(s.cache)
		s.serves(orders, values)
		require.Greater(t, s.bucket.Stats().Gets-before, int64(historyBlocks/2))
		require.Empty(t, s.node.Losses())
	}
}

func TestTheCacheDirectorySparesTheArray(t *testing.T) {
	s := newStory(t, withDefaultTier, withCache)
	s.create(orders.topic, 1)
	values := s.fill(orders, historyRecords)
	s.restart()
	s.serves(orders, values)
	before := s.disk.Stats().BytesRead
	s.serves(orders, values)
	require.Less(t, s.disk.Stats().BytesRead-before, int64(historyRecords*bulkBytes/5))
}

func TestTheCacheDirectoryKeepsToItsSize(t *testing.T) {
	s := history(t, withCache, func(s *story) { s.config.CacheBytes = 2 * units.MiB })
	values := s.readAll(orders)
	s.serves(orders, values)
	require.Len(t, values, historyRecords+1)
	require.InDelta(t, 2*units.MiB, s.cache.UsedBytes(), 200*units.KiB)
}
