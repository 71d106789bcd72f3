package core_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/filter/filtertest"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
)

var everyCodec = []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd}

func TestAViewGivesWhatFilteringOnTheClientWould(t *testing.T) {
	s, runs := newStory(t, withRemoteTier, littleMemory), 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		base, inTier := place{fmt.Sprint("base", runs), 0}, rapid.Bool().Draw(t, "tier")
		stamp := rapid.SampledFrom([]string{"CreateTime", "LogAppendTime"}).Draw(t, "stamp")
		s.create(base.topic, 1, tiered, "retention.ms=-1", "message.timestamp.type="+stamp)
		for _, records := range rapid.SliceOfN(rapid.SliceOfN(filtertest.Records, 1, 40), 1, 8).Draw(t, "batches") {
			s.offer(base, 1, kafkawire.Batch{Codec: rapid.SampledFrom(everyCodec).Draw(t, "codec"), Records: records}).acked()
		}
		all := s.follow(base, 0, units.MiB)
		if inTier {
			s.evict()
		}
		for n, filter := range rapid.SliceOfN(filtertest.Filters, 3, 3).Draw(t, "filters") {
			view := place{fmt.Sprint(base.topic, "-", n), 0}
			require.Zero(t, ask[*kmsg.CreateTopicsResponse](s.client, viewRequest(view.topic, base.topic, filter.Text)).Topics[0].ErrorCode)
			var want []kafkawire.Record
			from, end := rapid.IntRange(0, len(all)).Draw(t, "from"), int64(0)
			for _, r := range all {
				if filter.Is(r, true) {
					if end = r.Offset + 1; r.Offset >= int64(from) {
						want = append(want, r)
					}
				}
			}
			if rapid.Bool().Draw(t, "end first") {
				require.Equal(t, end, s.lookUp(view, latest).Offset)
			}
			require.Equal(t, want, s.follow(view, int64(from), rapid.SampledFrom([]int32{units.MiB, 200, 0}).Draw(t, "limit")))
			require.Equal(t, end, s.lookUp(view, latest).Offset)
			s.deleteTopic(view.topic)
		}
		s.deleteTopic(base.topic)
	})
}

func TestAHashCollisionLeaksNothing(t *testing.T) {
	// Any text followed by its own CRC has the same CRC.
	table := crc32.MakeTable(crc32.Castagnoli)
	colliding := func(stem string) string {
		for n := 0; ; n++ {
			text := fmt.Append(nil, stem, n)
			if text = binary.LittleEndian.AppendUint32(text, crc32.Checksum(text, table)); slices.Max(text) < 0x80 {
				return string(text)
			}
		}
	}
	mine, theirs := colliding("mine"), colliding("theirs")
	require.Equal(t, batch.ProbeFor(mine, mine), batch.ProbeFor(theirs, theirs))

	s := newStory(t, withRemoteTier).withAds(fmt.Sprintf("headers[%q] == %q", mine, mine), tiered)
	for _, header := range [][2]string{{mine, theirs}, {theirs, mine}, {mine, mine}, {theirs, theirs}} {
		b := s.batch(header[0] + header[1])
		b.Records[0].Headers = []kafkawire.Header{{Name: header[0], Value: []byte(header[1])}}
		s.offer(orders, acksAll, b).acked()
	}
	skipped := s.counter("partition: a summary rules a batch out")
	s.shows(ads, mine+mine)
	require.Zero(t, skipped(), "no summary can tell them apart")
	s.evict()
	s.restart()
	s.shows(ads, mine+mine)
}

// javaSnappy is a header, and then blocks that each follow their length.
func javaSnappy(b kafkawire.Batch) []byte {
	plain := b.Encode()
	framed := append(slices.Clone(plain[:batch.HeaderBytes]), "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"...)
	for part := range slices.Chunk(plain[batch.HeaderBytes:], 20) {
		block := snappy.Encode(nil, part)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
	}
	framed[22] = byte(kgo.CodecSnappy)
	return kafkawire.Seal(framed)
}

func TestMatchesOfEveryCodecThatAreOlderThanTheViewComeAsOneBatch(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for _, codec := range everyCodec {
		b := s.kinds("other", fmt.Sprint("ad ", int(codec)), "other")
		b.Codec = codec
		s.offer(orders, acksAll, b).acked()
	}
	s.send(produceRequest(orders, acksAll, javaSnappy(s.kinds("other", "ad java", "other")))).acked()
	s.createView(ads.topic, byHeader)
	fetched := s.fetch(ads, 0)
	require.Equal(t, []string{"ad 0", "ad 1", "ad 2", "ad 3", "ad 4", "ad java"}, s.values(fetched))
	require.Len(t, batch.Split(fetched.RecordBatches), 1)
	require.EqualValues(t, 1, batch.Batch(fetched.RecordBatches).Base())
	require.EqualValues(t, 17, fetched.HighWatermark)
}

func TestAViewKeepsTheTimeAndTheEpochOfEachRecord(t *testing.T) {
	s := newStory(t).withAds(byKey)
	for _, stamp := range []string{"CreateTime", "LogAppendTime", "LogAppendTime", "CreateTime"} {
		s.alter(orders.topic, "message.timestamp.type="+stamp)
		b := s.kinds("ad", "ad")
		b.Records[1].Millis -= 5000
		s.pass(time.Second)
		s.offer(orders, acksAll, b).acked()
	}
	s.offer(orders, 1, s.kinds("ad")).acked()
	s.kill()
	s.start()
	after := s.put("ad")
	require.Equal(t, s.follow(orders, 0, units.MiB), s.follow(ads, 0, units.MiB))
	for _, offset := range []int64{0, 2, 6, after} {
		base, view := batch.Batch(s.fetch(orders, offset).RecordBatches), batch.Batch(s.fetch(ads, offset).RecordBatches)
		require.Equal(t, base.Epoch(), view.Epoch())
		require.Equal(t, base.HasAppendTime(), view.HasAppendTime())
	}
}

func TestARecordLargerThanTheLimitsComesAloneAndOthersKeepToThem(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	large := "ad " + bulk(0)
	s.put("ad 1", "other", "ad 2", large, "ad 3")
	limited := func(offset int64, partition, reply int32) []string {
		request := fetchRequest(offset, ads)
		request.MaxBytes, request.Topics[0].Partitions[0].PartitionMaxBytes = reply, partition
		return s.values(s.send(request).fetched())
	}
	require.Equal(t, []string{"ad 1"}, limited(0, 0, 0))
	require.Equal(t, []string{"ad 1"}, limited(0, -1, units.MiB))
	require.Equal(t, []string{"ad 1", "ad 2"}, limited(0, units.MiB, 1000))
	require.Equal(t, []string{large}, limited(3, 1000, units.MiB))
	require.Equal(t, []string{"ad 1", "ad 2", large, "ad 3"}, limited(0, 1<<31-1, 1<<31-1))
}

func TestABatchLargerThanTheMemoryForViewsIsReadInParts(t *testing.T) {
	s := newStory(t).withAds(byKey)
	var values, want []string
	for n := range 1500 {
		if values = append(values, "other "+strings.Repeat(".", 1000)); n%3 == 0 {
			values[n] = fmt.Sprintf("ad %-1000d", n)
			want = append(want, values[n])
		}
	}
	b := s.kinds(values...)
	b.Codec = kgo.CodecZstd
	s.put("ad first")
	s.offer(orders, acksAll, b).acked()
	s.put("ad last")
	inflated, held := s.counter("view: an outsize batch is inflated alone"), s.node.Status().MemoryBytes
	got := s.follow(ads, 0, 2000)
	require.Len(t, got, len(want)+2)
	require.Less(t, inflated(), 20, "not once for each of the 500 fetches")
	s.shows(ads, slices.Concat([]string{"ad first"}, want, []string{"ad last"})...)
	require.Less(t, s.node.Status().MemoryBytes-held, int64(units.MiB))
}

func TestABatchThatInflatesPastTheLimitIsRefused(t *testing.T) {
	s := newStory(t).withAds(byKey)
	b := s.kinds("ad")
	b.Codec, b.Records[0].Value = kgo.CodecZstd, make([]byte, batch.PlainBytesMax)
	receipt := s.offer(orders, acksAll, b).receipt()
	s.expect(kerr.MessageTooLarge, receipt.ErrorCode)
	require.Contains(t, *receipt.ErrorMessage, "a batch may inflate to at most 64")
	s.put("ad")
	s.shows(ads, "ad")
}

func TestAWaitingFetchSleepsThroughOtherRecordsAndWakesForAMatch(t *testing.T) {
	for _, filter := range []string{byHeader, byKey} {
		s := newStory(t).withAds(filter)
		waiting := s.connect().send(longPoll(fetchRequest(0, ads)))
		s.putOthers(5)
		require.True(t, waiting.waits())
		s.put("other", "ad", "other")
		s.pass(moment)
		require.True(t, waiting.arrived())
		require.Equal(t, []string{"ad"}, s.values(waiting.fetched()))
		require.EqualValues(t, 7, waiting.fetched().HighWatermark)
	}
}

func TestASessionHearsOnlyOfPartitionsWithMatchesAndOfAddedOnes(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.expect(nil, ask[*kmsg.CreatePartitionsResponse](s.client, growRequest(orders.topic, 3)).Topics[0].ErrorCode)
	require.Len(t, s.describe(ads.topic).Partitions, 3)
	reader := &session{client: s.connect()}
	reader.fetch(fetchRequest(0, partitionsOf(ads.topic, 3)...))
	s.put("other")
	s.offer(place{orders.topic, 2}, acksAll, s.kinds("other", "ad")).acked()
	response := reader.fetch(fetchRequest(0))
	require.Equal(t, map[int32]int{2: 1}, s.counts(response))
	require.Len(t, response.Topics[0].Partitions, 1)
	require.Empty(t, reader.fetch(fetchRequest(2, place{ads.topic, 2})).Topics)
}

func TestAViewMayDemandAHigherVisibilityThanItsBase(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	s.createView(ads.topic, byHeader, "visibility=synced")
	s.createView("safe", byHeader, "visibility=tier")
	s.offer(orders, 1, s.kinds("other")).acked()
	s.outage()
	s.disk.HoldSyncs(dataFiles)
	s.offer(orders, 1, s.kinds("ad")).acked()
	synced, safe := s.connect().send(longPoll(fetchRequest(0, ads))), s.connect().send(longPoll(fetchRequest(0, place{"safe", 0})))
	require.Len(t, s.readAll(orders), 2)
	require.True(t, synced.waits())
	require.Zero(t, s.lookUp(ads, latest).Offset)

	s.disk.ReleaseSyncs()
	require.Equal(t, []string{"ad"}, s.values(synced.fetched()))
	require.True(t, safe.waits())
	s.bucket.Calm()
	require.Equal(t, []string{"ad"}, s.values(safe.fetched()))

	s.outage()
	s.put("ad 2")
	safe = s.connect().send(longPoll(fetchRequest(2, place{"safe", 0})))
	require.True(t, safe.waits())
	s.alter("safe", "visibility=written")
	require.Equal(t, []string{"ad 2"}, s.values(safe.fetched()))
}

func TestAViewCanOnlyBeRead(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.put("ad")
	receipt := s.offer(ads, acksAll, s.kinds("ad 2")).receipt()
	s.expect(kerr.PolicyViolation, receipt.ErrorCode)
	require.Contains(t, *receipt.ErrorMessage, "it is a view")
	s.expect(kerr.PolicyViolation, ask[*kmsg.DeleteRecordsResponse](s.client, trimRequest(ads, 1)).Topics[0].Partitions[0].ErrorCode)
	s.expect(kerr.PolicyViolation, ask[*kmsg.CreatePartitionsResponse](s.client, growRequest(ads.topic, 2)).Topics[0].ErrorCode)
	for _, setting := range []string{"view.filter=true", "view.of=other", "view.of=", "retention.ms=1"} {
		s.expect(kerr.InvalidConfig, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, alterRequest(ads.topic, setting)).Resources[0].ErrorCode)
	}
	s.expect(kerr.InvalidConfig, ask[*kmsg.IncrementalAlterConfigsResponse](s.client, alterRequest(orders.topic, "view.of=ads", "view.filter=true")).Resources[0].ErrorCode)
	s.restart()
	s.shows(ads, "ad")
	require.Equal(t, byHeader, *s.setting(ads.topic, "view.filter").Value)
}

func TestABadViewIsRefusedWithTheReason(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	for _, bad := range []struct {
		request *kmsg.CreateTopicsRequest
		code    *kerr.Error
		reason  string
	}{
		{viewRequest("v", orders.topic, `key == "a" && value == "b"`), kerr.InvalidConfig, "view.filter: line 1, column 15"},
		{viewRequest("v", orders.topic, ""), kerr.InvalidConfig, "the filter is empty"},
		{viewRequest("v", "nothing", byKey), kerr.InvalidConfig, `there is no topic "nothing"`},
		{viewRequest("v", ads.topic, byKey), kerr.PolicyViolation, "ads is itself a view"},
		{viewRequest("v", orders.topic, byKey, "retention.ms=1"), kerr.InvalidConfig, "set that on its base"},
		{viewRequest("v", orders.topic, byKey, "visibility=tier"), kerr.InvalidConfig, "tier"},
		{viewRequest(orders.topic, orders.topic, byKey), kerr.TopicAlreadyExists, ""},
		{createRequest("v", -1, "view.of=orders"), kerr.InvalidConfig, "needs both"},
		{createRequest("v", -1, "view.filter=true"), kerr.InvalidConfig, "needs both"},
		{createRequest("v", 2, "view.of=orders", "view.filter=true"), kerr.InvalidPartitions, "ask for -1"},
	} {
		refused := ask[*kmsg.CreateTopicsResponse](s.client, bad.request).Topics[0]
		s.expect(bad.code, refused.ErrorCode)
		require.Contains(t, *refused.ErrorMessage, bad.reason)
	}
	s.expect(kerr.UnknownTopicOrPartition, s.describe("v").ErrorCode)
}

func TestABaseOutlivesItsViewsAndANewViewInheritsNothing(t *testing.T) {
	s := newStory(t).withAds(byHeader)
	s.put("ad", "other")
	s.commit(ads, 1, -1)
	refused := ask[*kmsg.DeleteTopicsResponse](s.client, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{orders.topic}}).Topics[0]
	s.expect(kerr.PolicyViolation, refused.ErrorCode)
	require.Contains(t, *refused.ErrorMessage, "first delete ads")

	waiting := s.connect().send(longPoll(fetchRequest(1, ads)))
	require.True(t, waiting.waits())
	s.deleteTopic(ads.topic)
	require.False(t, waiting.waits())
	s.expect(kerr.UnknownTopicOrPartition, waiting.fetched().ErrorCode)
	s.serves(orders, []string{"ad", "other"})

	s.createView(ads.topic, `key == "other"`)
	s.shows(ads, "other")
	require.EqualValues(t, -1, s.committed(ads).Offset)
	s.deleteTopic(ads.topic)
	s.deleteTopic(orders.topic)
	s.withAds(byHeader).put("other", "ad again")
	s.shows(ads, "ad again")
}
