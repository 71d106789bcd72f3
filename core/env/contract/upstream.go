package contract

import (
	"hash/crc32"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
)

// Source is the test's hand on a cluster that the driver under test reads. Its methods are
// called on the loop, may block, and have taken effect when they return.
type Source interface {
	// Address is the source that the driver is given.
	Address() string
	// CreateTopic adds a topic with a new name, and returns that.
	CreateTopic(partitions int32) (string, error)
	// Append adds the records as one batch, and returns the offset of the first.
	Append(topic string, partition int32, records []Record) (int64, error)
	// Abort uses up offsets on records that no reader may see.
	Abort(topic string, partition int32) error
	// Trim moves a partition's start.
	Trim(topic string, partition int32, start int64) error
	// Commit sets a group's offset.
	Commit(group, topic string, partition int32, offset int64) error
}

// Record is a record at a Source.
type Record struct {
	Offset, Millis int64
	Key, Value     []byte
	Headers        []kmsg.Header
}

type archive struct {
	driver env.Upstreams
	source Source
}

// Upstreams tests an env.Upstreams.
func Upstreams(t *testing.T, setup func(*testing.T) (Loop, env.Upstreams, Source)) {
	keep(t, func(t *testing.T) (Loop, archive) {
		loop, driver, source := setup(t)
		return loop, archive{driver, source}
	}, []promise[archive]{
		{"AMissingTopicOrPartitionIsNotFound", aMissingTopicOrPartitionIsNotFound},
		{"RecordsComeBackFromAnyOffset", recordsComeBackFromAnyOffset},
		{"NextMovesPastWhatNobodyMaySee", nextMovesPastWhatNobodyMaySee},
		{"AnOffsetOutOfRangeComesWithTheRange", anOffsetOutOfRangeComesWithTheRange},
		{"AFetchKeepsToItsSizeYetMakesProgress", aFetchKeepsToItsSizeYetMakesProgress},
		{"AFetchWaitsForRecords", aFetchWaitsForRecords},
		{"GroupsAreThoseOfTheTopic", groupsAreThoseOfTheTopic},
	})
}

// feed is a topic of a story's own.
type feed struct {
	*story
	archive
	topic string
}

func (s *story) newFeed(a archive, partitions int32) feed {
	topic, err := a.source.CreateTopic(partitions)
	require.NoError(s, err)
	return feed{s, a, topic}
}

// add appends one batch, with a record for each value, and returns what a reader should find.
func (f feed) add(partition int32, values ...[]byte) []Record {
	// The time is recent, or retention would remove the records. It goes back within the batch.
	records, millis := make([]Record, len(values)), f.clock.Wall().UnixMilli()
	for i, value := range values {
		records[i] = Record{Millis: millis - int64(i), Value: value}
		if i%2 == 1 {
			records[i].Key, records[i].Headers = []byte("key"), []kmsg.Header{{Key: "a", Value: []byte("b")}, {Key: "a"}}
		}
	}
	first, err := f.source.Append(f.topic, partition, records)
	require.NoError(f, err)
	for i := range records {
		records[i].Offset = first + int64(i)
	}
	return records
}

func (f feed) describe() *outcome[env.UpstreamTopic] {
	return submit(f.story, func(done func(env.UpstreamTopic, error)) { f.driver.Describe(f.source.Address(), f.topic, done) })
}

func (f feed) fetch(bytesMax int, from ...env.UpstreamPosition) *outcome[[]env.UpstreamRecords] {
	defer clear(from)
	return submit(f.story, func(done func([]env.UpstreamRecords, error)) {
		f.driver.Fetch(f.source.Address(), f.topic, from, bytesMax, done)
	})
}

func (f feed) groups() []env.UpstreamGroup {
	return submit(f.story, func(done func([]env.UpstreamGroup, error)) { f.driver.Groups(f.source.Address(), f.topic, done) }).must(f.story)
}

func at(partition int32, offset int64) env.UpstreamPosition {
	return env.UpstreamPosition{Partition: partition, Offset: offset}
}

// ReadUpstream gives the records of a fetch, and fails t unless its batches are as promised.
func ReadUpstream(t require.TestingT, result env.UpstreamRecords) (records []Record) {
	const afterLength, afterCRC, codecMask, appendTimeBit = 12, 21, 0x07, 0x08
	require.NoError(t, result.Err)
	for _, data := range result.Batches {
		var batch kmsg.RecordBatch
		require.NoError(t, batch.ReadFrom(data))
		require.EqualValues(t, 2, batch.Magic)
		require.EqualValues(t, len(data)-afterLength, batch.Length)
		require.Equal(t, crc32.Checksum(data[afterCRC:], crc32.MakeTable(crc32.Castagnoli)), uint32(batch.CRC))
		require.Zero(t, batch.Attributes&^(codecMask|appendTimeBit), "a plain data batch")
		require.Equal(t, batch.NumRecords, batch.LastOffsetDelta+1)
		found, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
			&kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor(), nil)
		require.NoError(t, found.Err)
		require.NotEmpty(t, found.Records)
		require.Len(t, found.Records, int(batch.NumRecords))
		latest := found.Records[0].Timestamp.UnixMilli()
		for i, r := range found.Records {
			require.Equal(t, batch.FirstOffset+int64(i), r.Offset)
			require.Less(t, r.Offset, result.Next)
			record := Record{Offset: r.Offset, Millis: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
			for _, header := range r.Headers {
				record.Headers = append(record.Headers, kmsg.Header{Key: header.Key, Value: header.Value})
			}
			records, latest = append(records, record), max(latest, record.Millis)
		}
		require.Equal(t, latest, batch.MaxTimestamp)
	}
	return records
}

const plenty = 1 << 20

func aMissingTopicOrPartitionIsNotFound(s *story, a archive) {
	missing := feed{s, a, "never-created"}
	_, err := missing.describe().await(s)
	require.ErrorIs(s, err, env.ErrNotFound)
	_, err = missing.fetch(plenty, at(0, 0)).await(s)
	require.ErrorIs(s, err, env.ErrNotFound)
	require.Empty(s, missing.groups())

	f := s.newFeed(a, 1)
	want := f.add(0, []byte("one"))
	results := f.fetch(plenty, at(7, 3), at(0, 0)).must(s)
	require.ErrorIs(s, results[0].Err, env.ErrNotFound)
	require.EqualValues(s, 3, results[0].Next)
	require.Equal(s, want, ReadUpstream(s, results[1]))
}

func recordsComeBackFromAnyOffset(s *story, a archive) {
	f := s.newFeed(a, 3)
	want := append(f.add(0, []byte("one"), nil, []byte{}), f.add(0, make([]byte, 5000), []byte("five"))...)
	other := f.add(2, []byte("other"))
	require.Equal(s, []env.UpstreamPartition{{End: 5}, {}, {End: 1}}, f.describe().must(s).Partitions)
	for offset := range int64(len(want)) {
		results := f.fetch(plenty, at(2, 0), at(0, offset), at(1, 0)).must(s)
		require.Len(s, results, 3)
		require.Equal(s, other, ReadUpstream(s, results[0]))
		require.Equal(s, want[offset:], ReadUpstream(s, results[1]))
		require.Equal(s, env.UpstreamRecords{End: 5, Next: 5, Batches: results[1].Batches}, results[1])
		require.Equal(s, env.UpstreamRecords{Partition: 1}, results[2])
	}
}

func nextMovesPastWhatNobodyMaySee(s *story, a archive) {
	f := s.newFeed(a, 1)
	want := f.add(0, []byte("before"))
	require.NoError(s, a.source.Abort(f.topic, 0))
	want = append(want, f.add(0, []byte("between"))...)
	require.NoError(s, a.source.Abort(f.topic, 0))
	end, last := f.describe().must(s).Partitions[0].End, want[1].Offset
	require.Greater(s, end, last+1)

	all := f.fetch(plenty, at(0, 0)).must(s)[0]
	require.Equal(s, want, ReadUpstream(s, all))
	require.Equal(s, end, all.Next)
	require.Equal(s, env.UpstreamRecords{End: end, Next: end}, f.fetch(plenty, at(0, last+1)).must(s)[0])
}

func anOffsetOutOfRangeComesWithTheRange(s *story, a archive) {
	f := s.newFeed(a, 1)
	want := f.add(0, []byte("one"), []byte("two"), []byte("three"))
	require.NoError(s, a.source.Trim(f.topic, 0, 2))
	require.Equal(s, []env.UpstreamPartition{{Start: 2, End: 3}}, f.describe().must(s).Partitions)
	for _, offset := range []int64{1, 4} {
		result := f.fetch(plenty, at(0, offset)).must(s)[0]
		require.ErrorIs(s, result.Err, env.ErrOutOfRange)
		require.Equal(s, env.UpstreamRecords{Start: 2, End: 3, Next: offset, Err: result.Err}, result)
	}
	result := f.fetch(plenty, at(0, 2)).must(s)[0]
	require.Equal(s, want[2:], ReadUpstream(s, result))
	require.EqualValues(s, 2, result.Start)
}

func aFetchKeepsToItsSizeYetMakesProgress(s *story, a archive) {
	f := s.newFeed(a, 1)
	for i := range byte(4) {
		f.add(0, scribble(make([]byte, 1000), i))
	}
	for batches, bytesMax := range []int{1, 2500, plenty} {
		result := f.fetch(bytesMax, at(0, 0)).must(s)[0]
		require.Len(s, ReadUpstream(s, result), 1<<batches)
		require.EqualValues(s, 1<<batches, result.Next)
	}
}

func aFetchWaitsForRecords(s *story, a archive) {
	f := s.newFeed(a, 1)
	began := s.clock.Now()
	require.Equal(s, []env.UpstreamRecords{{}}, f.fetch(plenty, at(0, 0)).must(s))
	require.Greater(s, s.clock.Now().Sub(began), 250*time.Millisecond)

	waiting := f.fetch(plenty, at(0, 0))
	s.sleep(pause)
	want := f.add(0, []byte("news"))
	// On a slow machine the wait may be over before the record is there.
	if result := waiting.must(s)[0]; result.Next > 0 {
		require.Equal(s, want, ReadUpstream(s, result))
	} else {
		require.Equal(s, want, ReadUpstream(s, f.fetch(plenty, at(0, 0)).must(s)[0]))
	}
}

func groupsAreThoseOfTheTopic(s *story, a archive) {
	f, other := s.newFeed(a, 3), s.newFeed(a, 1)
	require.Empty(s, f.groups())
	require.NoError(s, a.source.Commit("zebra", f.topic, 2, 7))
	require.NoError(s, a.source.Commit("zebra", f.topic, 0, 0))
	require.NoError(s, a.source.Commit("zebra", other.topic, 0, 9))
	require.NoError(s, a.source.Commit("stranger", other.topic, 0, 1))
	require.NoError(s, a.source.Commit("ant", f.topic, 1, 3))
	require.Equal(s, []env.UpstreamGroup{
		{Name: "ant", Offsets: []env.UpstreamPosition{at(1, 3)}},
		{Name: "zebra", Offsets: []env.UpstreamPosition{at(0, 0), at(2, 7)}},
	}, f.groups())
}
