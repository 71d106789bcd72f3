package core_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

func TestSummariesSpareTheDiskAfterARestartAndARebuild(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.createView("keyed", byKey)
	s.putOthers(20)
	s.put("ad")
	s.putOthers(20)
	read := func(view place) int64 {
		before := s.disk.Stats().BytesRead
		s.shows(view, "ad")
		return s.disk.Stats().BytesRead - before
	}
	s.restart()
	require.Less(t, read(ads), int64(6*bulkBytes), "one batch, and the indexes")
	s.stop()
	for _, file := range s.disk.Files() {
		if strings.HasSuffix(file.Name, ".idx") {
			s.disk.RemoveFile(file.Name)
		}
	}
	s.start()
	s.readAll(orders) // The indexes are rebuilt by now.
	require.Less(t, read(ads), int64(6*bulkBytes), "one batch, and the indexes")
	require.Greater(t, read(place{"keyed", 0}), int64(30*bulkBytes))
}

func TestSummariesSpareTheBucketAfterAMergeAndARestore(t *testing.T) {
	s := newStory(t, withRemoteTier).withAds(byHeader, tiered)
	s.createView("keyed", byKey)
	for n := range 40 {
		if s.putOthers(2); n == 20 {
			s.put("ad")
		}
		s.flushTier()
	}
	s.pass(5 * tierInterval)
	require.Less(t, len(s.keysOf(meta.Shared)), 20, "they have been merged")
	got := func(view place) int64 {
		s.loseTheArray()
		s.pass(5 * tierInterval)
		before := s.bucket.Stats().BytesGot
		s.shows(view, "ad")
		return s.bucket.Stats().BytesGot - before
	}
	summed, all := got(ads), got(place{"keyed", 0})
	require.Greater(t, all, int64(80*bulkBytes))
	require.Less(t, summed, all/4)
}

func TestAReadOfTheTierWaitsOutAnOutageAndLiveReadersDoNot(t *testing.T) {
	s := newStory(t, withRemoteTier).withAds(byHeader, tiered)
	s.put("ad old")
	s.putOthers(10)
	s.evict()
	s.restart()
	s.outage()
	live := s.put("ad live")
	for range 100 {
		s.connect().send(longPoll(fetchRequest(0, ads)))
	}
	s.pass(time.Millisecond)
	reading := s.send(fetchRequest(live, ads))
	require.False(t, reading.waits())
	require.Equal(t, []string{"ad live"}, s.values(reading.fetched()))
	s.bucket.Calm()
	s.pass(10 * time.Second)
	s.shows(ads, "ad old", "ad live")
}

// compressible stores count batches of ten kinds, which lz4 shrinks many times.
func (s *story) compressible(to place, count int) {
	var values []string
	for kind := range 10 {
		values = append(values, fmt.Sprintf("%-200d", kind))
	}
	b := s.kinds(values...)
	b.Codec = kgo.CodecLz4
	for range count {
		s.offer(to, 1, b).acked()
	}
}

func TestViewsThatReadTogetherInflateEachBatchOnce(t *testing.T) {
	const batches = 800 // three times what the views' memory holds
	s := newStory(t)
	s.create(orders.topic, 1)
	s.compressible(orders, batches)
	var readers []*client
	for kind := range 10 {
		s.createView(fmt.Sprint("view", kind), fmt.Sprintf(`headers.kind == "%d"`, kind))
	}
	s.putOthers(8)
	s.restart()
	for range 10 {
		readers = append(readers, s.connect())
	}
	inflated, read := s.counter("view: a chunk is inflated"), s.disk.Stats().BytesRead
	next := make([]int64, len(readers))
	for next[0] < 10*(batches-1) {
		var asked []*exchange
		for kind, reader := range readers {
			asked = append(asked, reader.send(fetchRequest(next[kind], place{fmt.Sprint("view", kind), 0})))
		}
		for kind, answer := range asked {
			for _, record := range s.records(answer.fetched()) {
				require.EqualValues(t, kind, record.Offset%10)
				next[kind] = record.Offset + 1
			}
		}
	}
	require.LessOrEqual(t, inflated(), batches/3)
	require.Less(t, s.disk.Stats().BytesRead-read, int64(4*batches*env.BlockBytes), "no more is read than a chunk will take")
}

func TestManyViewsOfManyPartitionsKeepToTheirMemory(t *testing.T) {
	const views, partitions = 20, 100
	s := newStory(t)
	s.create(orders.topic, partitions)
	for _, to := range partitionsOf(orders.topic, partitions) {
		s.compressible(to, 3)
	}
	var asked []*exchange
	for n := range views {
		s.createView(fmt.Sprint("view", n), `key == "1"`)
	}
	s.restart()
	s.disk.Freeze(3 * time.Second)
	tasks, putOff := runtime.NumGoroutine(), s.counter("view: a read is put off by a crowd")
	for n := range views {
		asked = append(asked, s.connect().send(longPoll(fetchRequest(0, partitionsOf(fmt.Sprint("view", n), partitions)...))))
	}
	s.pass(time.Second)
	require.Less(t, runtime.NumGoroutine()-tasks, 100, "a read that waits its turn has no task")
	for _, answer := range asked {
		require.NotEmpty(t, s.counts(await[*kmsg.FetchResponse](answer)))
	}
	require.NotZero(t, putOff())
	held := s.node.Status().MemoryBytes
	require.Less(t, held, s.config.MemoryBytes/2)
	s.pass(3 * time.Minute)
	require.Less(t, s.node.Status().MemoryBytes, held, "what nobody reads is let go")
}

func TestARateOnAViewLetsALargeMatchThroughBesideABusyTopic(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.put("ad " + bulk(0))
	s.setRule(cluster.Rule{Name: "slow", Topic: ads.topic, ReadRate: new(int64(4000))})
	s.pass(time.Second)
	both := ask[*kmsg.FetchResponse](s.client, fetchRequest(0, orders, ads))
	require.Len(t, s.records(both.Topics[1].Partitions[0]), 1)
}
