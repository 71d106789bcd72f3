package catalog

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

// shelf is a bucket that answers at once. A search needs only Get.
type shelf struct {
	env.Objects
	stored map[string][]byte
	gets   int
}

func (s *shelf) Get(key string, _ env.Range, done func([]byte, error)) {
	s.gets++
	done(s.stored[key], nil)
}

// instant is workers that take no time, and a clock that stands still.
type instant struct{ env.Clock }

func (instant) Run(work, done func()) { work(); done() }
func (instant) Now() env.Instant      { return 0 }

// library builds the catalog of one topic, and keeps beside it a plain list of every block.
type library struct {
	shelf   shelf
	state   *meta.State
	topic   *meta.Topic
	indexes map[meta.ObjectID]*object.Index
	blocks  []object.Row
}

func newLibrary(t require.TestingT, partitions int) *library {
	l := &library{shelf: shelf{stored: map[string][]byte{}}, state: meta.NewState(), indexes: map[meta.ObjectID]*object.Index{}}
	for _, command := range []meta.Command{
		{Register: &meta.Register{Stores: []meta.StoreID{1}}},
		{CreateTopic: &meta.CreateTopic{Name: "orders", Partitions: partitions}},
	} {
		_, err := l.state.Apply(command)
		require.NoError(t, err)
	}
	l.topic = l.state.Topics[0]
	l.state.Catalog.Chains = []*meta.Chain{{Topic: meta.Shared}, {Topic: l.topic.ID}}
	return l
}

func (l *library) block(partition int, records meta.Offset, time meta.Timestamp) object.Row {
	totals := &l.topic.Partitions[partition].Tier.Totals
	row := object.Row{Key: meta.Key{Topic: l.topic.ID, Index: meta.Index(partition)}, From: *totals, Time: time, Size: 1,
		To: meta.Totals{End: totals.End + records, Bytes: totals.Bytes + 10*int64(records), Time: max(totals.Time, time)}}
	*totals, l.blocks = row.To, append(l.blocks, row)
	return row
}

func (l *library) store(chain *meta.Chain, height int8, index *object.Index) meta.Entry {
	id := meta.ObjectID{Random: uint64(len(l.indexes) + 1)}
	slices.SortFunc(index.Rows, object.Row.Compare)
	l.indexes[id], l.shelf.stored[meta.ObjectName{Chain: chain.Topic, ID: id}.Key()] = index, index.Append(nil, id)
	return meta.Entry{ID: id, Height: height}
}

func (l *library) fold(chain *meta.Chain, from, to int) {
	page, height := new(object.Index), int8(0)
	for _, entry := range chain.Entries[from:to] {
		page.Include(entry, l.indexes[entry.ID])
		height = max(height, entry.Height+1)
	}
	chain.Entries = slices.Replace(chain.Entries, from, to, l.store(chain, height, page))
}

// find searches with nothing in memory.
func (l *library) find(t require.TestingT, key meta.Key, bound Bound) (at Location, found bool) {
	e := env.Env{Clock: instant{}, Workers: instant{}, Tasks: new(env.Tasks)}
	err := errors.New("the search waits")
	e.Tasks.Go(func(task *env.Task) {
		at, found, err = NewReader(e, l.state, bucket.New(e, &l.shelf), 1<<20).Find(task, key, bound)
	})
	require.NoError(t, err)
	return at, found
}

func TestFindAgreesWithAListOfAllBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLibrary(t, 2)
		var missing []object.Row
		for range rapid.IntRange(1, 40).Draw(t, "objects") {
			chain, index := l.state.Catalog.Chains[rapid.IntRange(0, 1).Draw(t, "chain")], new(object.Index)
			for range rapid.IntRange(1, 3).Draw(t, "blocks") {
				time := meta.Timestamp(len(l.blocks) + rapid.IntRange(0, 20).Draw(t, "time"))
				index.Rows = append(index.Rows, l.block(rapid.IntRange(0, 1).Draw(t, "partition"), meta.Offset(rapid.IntRange(1, 3).Draw(t, "records")), time))
			}
			// A merge puts entries out of order, and an object that is left out is a damaged one.
			if place := len(chain.Entries) - rapid.IntRange(-1, len(chain.Entries)).Draw(t, "place"); place <= len(chain.Entries) {
				chain.Entries = slices.Insert(chain.Entries, place, l.store(chain, 0, index))
			} else {
				l.blocks, missing = l.blocks[:len(l.blocks)-len(index.Rows)], append(missing, index.Rows...)
			}
			if count := rapid.IntRange(2, 6).Draw(t, "folded"); count < len(chain.Entries) {
				from := rapid.IntRange(0, len(chain.Entries)-count).Draw(t, "from")
				l.fold(chain, from, from+count)
			}
		}
		for range 20 {
			key := meta.Key{Topic: l.topic.ID, Index: meta.Index(rapid.IntRange(0, 1).Draw(t, "in"))}
			bound := Bound{Offset: meta.Offset(rapid.IntRange(0, 80).Draw(t, "offset")), Bytes: rapid.Int64Range(0, 500).Draw(t, "bytes"),
				Time: meta.Timestamp(rapid.IntRange(0, 80).Draw(t, "since"))}
			within := func(row object.Row) bool {
				return row.Key == key && row.To.End > bound.Offset && row.To.Bytes > bound.Bytes && row.Time >= bound.Time
			}
			want, hidden := slices.IndexFunc(l.blocks, within), slices.IndexFunc(missing, within)
			at, found := l.find(t, key, bound)
			if require.Equal(t, want >= 0, found); found {
				require.Equal(t, l.blocks[want], at.Row)
				require.Contains(t, l.indexes[at.Object.ID].Rows, at.Row)
			}
			if hidden >= 0 && (!found || missing[hidden].From.End < at.From.End) {
				require.True(t, at.PassedOver)
			}
			require.Equal(t, at.PassedOver, slices.ContainsFunc(missing, func(row object.Row) bool {
				return at.PassedOver && row.Key == key && row.From.End <= at.Unseen && at.Unseen < row.To.End
			}), "only what is missing is said to be")
		}
	})
}

func TestASearchBisectsEachLevel(t *testing.T) {
	const fan, levels = 8, 3
	l := newLibrary(t, 1)
	chain := l.state.Catalog.Chain(l.topic.ID)
	for range fan * fan * fan {
		chain.Entries = append(chain.Entries, l.store(chain, 0, &object.Index{Rows: []object.Row{l.block(0, 1, 0)}}))
	}
	for len(chain.Entries) > fan {
		for at := 0; at < len(chain.Entries); at++ {
			l.fold(chain, at, at+fan)
		}
	}
	for _, row := range l.blocks {
		l.shelf.gets = 0
		at, _ := l.find(t, row.Key, From(row.From.End))
		require.Equal(t, row, at.Row)
		require.LessOrEqual(t, l.shelf.gets, 4*levels)
	}
}
