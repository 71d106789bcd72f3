package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// lingerBytesMax ends a batch early, as a producer's batch.size does.
const lingerBytesMax = units.MiB

// Replay says how the records of a trace become batches.
type Replay struct {
	// Linger is how long a batch gathers records of its partition before it is sent.
	Linger time.Duration
	// Speed is how many times faster than it was recorded the trace is played.
	Speed float64
}

// Trace is recorded arrivals, played in a loop. Each pair of topic and partition becomes a
// partition of one topic, which is the same to a store that all topics share.
type Trace struct {
	name           string
	replay         Replay
	batches        []Batch
	length         time.Duration
	partitions     int
	records, bytes int64
}

// record is one line of a trace.
type record struct {
	at               time.Duration
	bytes, partition int
}

// ReadTrace reads a CSV file of times and sizes.
func ReadTrace(path string, replay Replay) (*Trace, error) {
	records, err := readRecords(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{name: filepath.Base(path), replay: replay}
	if err := t.gather(records); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *Trace) gather(records []record) error {
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.at, b.at) })
	if len(records) == 0 || records[0].at == records[len(records)-1].at {
		return errors.New("a trace needs records at two different times at least")
	}
	first, last := records[0].at, records[len(records)-1].at
	// The loop closes with a gap of the mean length.
	span := (float64(last) - float64(first)) / t.replay.Speed
	if span > float64(10*365*24*time.Hour) {
		return errors.New("the trace lasts over ten years: its times must be seconds or RFC 3339")
	}
	t.length = time.Duration(span+span/float64(len(records)-1)) + 1

	type open struct{ place, bytes int }
	gathering := map[int]open{}
	for _, r := range records {
		at := time.Duration(float64(r.at-first) / t.replay.Speed)
		batch, found := gathering[r.partition]
		if !found || at > t.batches[batch.place].At+t.replay.Linger || batch.bytes+r.bytes > lingerBytesMax {
			batch = open{place: len(t.batches)}
			t.batches = append(t.batches, Batch{At: at, Partition: r.partition})
		}
		t.batches[batch.place].Sizes = append(t.batches[batch.place].Sizes, r.bytes)
		gathering[r.partition] = open{batch.place, batch.bytes + r.bytes}
		t.records, t.bytes = t.records+1, t.bytes+int64(r.bytes)
	}
	t.partitions = len(gathering)
	return nil
}

// Length is how long one pass takes.
func (t *Trace) Length() time.Duration { return t.length }

// FromStart is part of Arrivals.
func (t *Trace) FromStart(*rand.Rand) Stream { return t.from(0) }

// FromAnywhere is part of Arrivals.
func (t *Trace) FromAnywhere(random *rand.Rand) Stream {
	return t.from(time.Duration(random.Int64N(int64(t.length))))
}

func (t *Trace) from(start time.Duration) Stream {
	next, shift := sort.Search(len(t.batches), func(i int) bool { return t.batches[i].At >= start }), -start
	return func() Batch {
		if next == len(t.batches) {
			next, shift = 0, shift+t.length
		}
		batch := t.batches[next]
		batch.At += shift
		next++
		return batch
	}
}

// Partitions is part of Arrivals.
func (t *Trace) Partitions() int { return t.partitions }

// Mean is part of Arrivals.
func (t *Trace) Mean() Rate {
	return Rate{float64(t.records) / t.length.Seconds(), float64(t.bytes) / t.length.Seconds()}
}

func (t *Trace) String() string {
	return fmt.Sprintf("the trace %s (%d records, %s in all) played in a loop of %s, with a linger of %s",
		t.name, t.records, units.Bytes(t.bytes).Rounded(), t.length.Round(time.Millisecond), t.replay.Linger)
}
