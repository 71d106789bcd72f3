// Package index finds a partition's batches in a store: by offset, by time and by size.
//
// Each sealed segment has one index file, sorted by partition. It has a row for every
// partition of the store, with that partition's totals up to the end of the segment, and the
// totals only grow. So a binary search over the segments finds any batch, nothing per
// partition and segment need stay in memory, and no search reads other partitions' entries.
//
// An index file is only a convenience. One that is missing or damaged is rebuilt from its
// segment when it is first needed.
package index

import (
	"math"
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
)

// Entry locates one batch.
type Entry struct {
	Base     meta.Offset
	Position frame.Position
	Count    int32
	Size     int32
	// Before counts the bytes of all the partition's earlier batches.
	Before int64
	// Time is the latest timestamp of its records, or Arrived if they have none.
	Time    meta.Timestamp
	Arrived meta.Timestamp
	Summary batch.Summary
}

// End is the offset after the batch.
func (e Entry) End() meta.Offset { return e.Base + meta.Offset(e.Count) }

// Totals sums up a partition's batches from its very first.
type Totals struct {
	Key   meta.Key
	End   meta.Offset
	Bytes int64
	// Time is at least the Time of every entry.
	Time meta.Timestamp
}

// Bound selects the batches that reach past Offset, reach past the partition's first Bytes
// bytes, and have a Time of at least Time.
type Bound struct {
	Offset meta.Offset
	Bytes  int64
	Time   meta.Timestamp
}

// From is the bound that asks only for an offset.
func From(offset meta.Offset) Bound { return Bound{Offset: offset, Time: math.MinInt64} }

// reachedBy leaves time aside, which unlike the other two does not grow from entry to entry.
func (b Bound) reachedBy(e Entry) bool { return e.End() > b.Offset && e.Before+int64(e.Size) > b.Bytes }

func (b Bound) within(t Totals) bool {
	return t.End > b.Offset && t.Bytes > b.Bytes && t.Time >= b.Time
}

// Index is the index of one store.
type Index struct {
	env   env.Env
	store *store.Store
	cache *Cache
	// rebuild is pure: it runs on a worker.
	rebuild func([]frame.Item) *Table
	sealed  []*segment
	active  *Table

	// These are where searches last ended, and only make the next ones shorter. Steady means that
	// the last two ended in the same segment.
	lastFound frame.Segment
	steady    bool
	lastKey   meta.Key
	lastPlace int

	saving, closed bool
	rebuilding     bool
	rebuilt        bell.Bell
	// refused means that a file of a newer format has been logged.
	refused bool
}

// New takes over the index of a store that has just been opened. Active holds the entries of
// the active segment, and rebuild makes a sealed table from the entries of any other.
func New(e env.Env, s *store.Store, cache *Cache, active *Table, rebuild func([]frame.Item) *Table) *Index {
	x := &Index{env: e, store: s, cache: cache, rebuild: rebuild, active: active}
	for _, id := range s.Sealed() {
		x.sealed = append(x.sealed, &segment{id: id})
	}
	cache.indexes++
	cache.activeEntries += active.entries
	return x
}

// Add records a batch of the active segment.
func (x *Index) Add(key meta.Key, entry Entry) {
	x.active.Add(key, entry)
	x.cache.activeEntries++
}

// Crowded reports whether the active segment should end early to keep its table in bounds.
func (x *Index) Crowded() bool {
	c := x.cache
	return c.activeEntries >= c.activeEntriesMax && x.active.entries > c.activeEntriesMax/c.indexes/2
}

// Seal ends the active segment, whose id is given, and begins the next. See Table.Seal.
func (x *Index) Seal(id frame.Segment, totals []Totals, now meta.Timestamp) {
	x.cache.activeEntries -= x.active.entries
	x.active.Seal(totals, false)
	x.sealed = append(x.sealed, &segment{id: id, table: x.active})
	x.active = NewTable(now)
}

// Recent returns a partition's entries from the one that holds offset, if that is in the
// active segment. It is the path of a consumer that keeps up, and never waits.
func (x *Index) Recent(key meta.Key, offset meta.Offset) []Entry {
	if entries := x.active.from(key, From(offset)); len(entries) > 0 && entries[0].Base <= offset {
		return entries
	}
	return nil
}

// FirstFrom is the offset of a partition's first batch that lies at or beyond a position, if that
// is in the active segment. Otherwise it gives fallback.
func (x *Index) FirstFrom(key meta.Key, position frame.Position, fallback meta.Offset) meta.Offset {
	entries := x.active.from(key, From(0))
	at := sort.Search(len(entries), func(i int) bool { return entries[i].Position >= position })
	if at == len(entries) || position.Segment() != x.store.Active() {
		return fallback
	}
	return entries[at].Base
}

// Close gives back the index's memory.
func (x *Index) Close() {
	x.closed = true
	x.cache.indexes--
	x.cache.activeEntries -= x.active.entries
	for _, s := range x.sealed {
		s.invalidate()
	}
}
