package core_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
)

// ads is the view of orders in most stories.
var ads = place{"ads", 0}

// Both take the same records, but summaries can help only the first.
const byHeader, byKey = `headers.kind == "ad"`, `key == "ad"`

func viewRequest(name, base, filter string, settings ...string) *kmsg.CreateTopicsRequest {
	return createRequest(name, -1, append(settings, "view.of="+base, "view.filter="+filter)...)
}

func (c *client) createView(name, filter string, settings ...string) {
	c.story.t.Helper()
	c.story.expect(nil, ask[*kmsg.CreateTopicsResponse](c, viewRequest(name, orders.topic, filter, settings...)).Topics[0].ErrorCode)
}

// withAds makes orders with those settings, and its view.
func (s *story) withAds(filter string, settings ...string) *story {
	s.t.Helper()
	s.create(orders.topic, 1, settings...)
	s.createView(ads.topic, filter)
	return s
}

// kinds makes a batch in which each record has the first word of its value as its key and its kind.
func (s *story) kinds(values ...string) kafkawire.Batch {
	batch := s.batch(values...)
	for i, value := range values {
		kind, _, _ := strings.Cut(value, " ")
		batch.Records[i].Key, batch.Records[i].Headers = []byte(kind), []kafkawire.Header{{Name: "kind", Value: []byte(kind)}}
	}
	return batch
}

func (s *story) put(values ...string) int64 {
	s.t.Helper()
	return s.offer(orders, acksAll, s.kinds(values...)).acked()
}

// putOthers stores count bulk values that ads does not take, each in a batch of its own.
func (s *story) putOthers(count int) {
	s.t.Helper()
	for range count {
		s.put("other " + s.randomValue(bulkBytes))
	}
}

// follow reads as a consumer does, from an offset until it is told that it is at the end.
func (c *client) follow(from place, next int64, limit int32) (records []kafkawire.Record) {
	s := c.story
	s.t.Helper()
	for deadline := s.world.Now() + patience; ; {
		request := fetchRequest(next, from)
		request.MaxWaitMillis, request.Topics[0].Partitions[0].PartitionMaxBytes = 100, limit
		fetched := c.send(request).fetched()
		s.expect(nil, fetched.ErrorCode)
		batches, err := kafkawire.ReadBatches(fetched.RecordBatches)
		require.NoError(s.t, err)
		for _, batch := range batches {
			require.NotEmpty(s.t, batch.Records)
			require.GreaterOrEqual(s.t, batch.Records[0].Offset, next)
			records, next = append(records, batch.Records...), batch.End
			require.Equal(s.t, next-1, records[len(records)-1].Offset, "a batch ends with a match")
		}
		if require.Equal(s.t, fetched.HighWatermark, fetched.LastStableOffset); next == fetched.HighWatermark {
			return records
		}
		require.Less(s.t, s.world.Now(), deadline, "the reader is stalled at %d of %d", next, fetched.HighWatermark)
	}
}

// shows checks all that a view gives, without printing megabytes if that is wrong.
func (s *story) shows(view place, want ...string) {
	s.t.Helper()
	var got []string
	for _, record := range s.follow(view, 0, units.MiB) {
		got = append(got, string(record.Value))
	}
	require.True(s.t, slices.Equal(want, got), "want %.20q\ngot %.20q", want, got)
}

// counter gives how often a mark has been hit since this call.
func (s *story) counter(name string) func() int {
	marks := cover.All()
	at := slices.IndexFunc(marks, func(mark *cover.Mark) bool { return mark.Name() == name })
	require.GreaterOrEqual(s.t, at, 0, name)
	before := marks[at].Hits()
	return func() int { return int(marks[at].Hits() - before) }
}
