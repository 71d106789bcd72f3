package index

import (
	"flag"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

// rig is an index on a real store, beside plain slices of the same entries. The segments hold
// only checkpoints, and an index is rebuilt from the slices.
type rig struct {
	t       require.TestingT
	world   *world.World
	disk    *world.Disk
	env     env.Env
	store   *store.Store
	index   *Index
	entries map[meta.Index][]Entry
	starts  map[meta.Index]meta.Offset
	// partial has the segments that are rebuilt as if their checkpoints were damaged.
	partial  map[frame.Segment]bool
	rebuilds int
}

func newRig(t interface {
	require.TestingT
	Cleanup(func())
}, cacheBytes int64) *rig {
	r := &rig{t: t, world: world.New(1), entries: map[meta.Index][]Entry{}, starts: map[meta.Index]meta.Offset{}, partial: map[frame.Segment]bool{}}
	t.Cleanup(r.world.Close)
	machine := r.world.AddMachine("broker")
	r.disk = machine.AddDisk("data", world.DiskConfig{})
	process := machine.Start()
	r.env = process.Env
	policy, err := flush.Builtin().Parse(flush.Default)
	require.NoError(t, err)
	config := store.Config{Env: r.env, Disk: process.Disk(r.disk), Name: "data", SegmentBytes: 4 * env.BlockBytes,
		Cache: store.NewCache(units.MiB), Tuning: store.Tuning{Policy: policy, Cap: flush.NoCap(), BufferBytes: env.BlockBytes}}
	r.run(func(t *env.Task) (err error) { r.store, _, err = store.Open(t, config); return err })
	r.run(func(t *env.Task) error { return r.store.Start(t, r) })
	r.index = New(r.env, r.store, NewCache(cacheBytes), NewTable(0), r.rebuild)
	return r
}

func keyOf(partition meta.Index) meta.Key { return meta.Key{Topic: meta.TopicID{1}, Index: partition} }

func (r *rig) run(body func(*env.Task) error) {
	var err error
	finished := false
	r.env.Tasks.Go(func(t *env.Task) { err = body(t); finished = true })
	require.True(r.t, r.world.RunUntil(func() bool { return finished }, time.Minute), "the task is stuck")
	require.NoError(r.t, err)
}

func (r *rig) settle() { r.world.RunFor(50 * time.Millisecond) }

func (r *rig) Progress() {}

func (r *rig) Checkpoint(next frame.Segment) []byte {
	if r.index != nil {
		kept := slices.DeleteFunc(r.totals(1, next-1), func(t Totals) bool { return t.End <= r.starts[t.Key.Index] })
		r.index.Seal(next-1, kept, meta.Timestamp(next))
	}
	return nil
}

// totals has the partitions with an entry in the segments from first to last.
func (r *rig) totals(first, last frame.Segment) (all []Totals) {
	for _, partition := range slices.Sorted(maps.Keys(r.entries)) {
		totals, present := Totals{Key: keyOf(partition)}, false
		for _, e := range r.entries[partition] {
			if id := e.Position.Segment(); id <= last {
				totals.End, totals.Bytes, totals.Time = e.End(), e.Before+int64(e.Size), max(totals.Time, e.Time)
				present = id >= first
			}
		}
		if present {
			all = append(all, totals)
		}
	}
	return all
}

func (r *rig) rebuild(items []frame.Item) *Table {
	r.rebuilds++
	id, first := items[0].Position.Segment(), frame.Segment(1)
	table := NewTable(meta.Timestamp(id))
	for partition, entries := range r.entries {
		for _, e := range entries {
			if e.Position.Segment() == id {
				table.Add(keyOf(partition), e)
			}
		}
	}
	if r.partial[id] {
		first = id
	}
	table.Seal(r.totals(first, id), r.partial[id])
	return table
}

// add appends a batch of 10 records and 100 bytes.
func (r *rig) add(partition meta.Index, time meta.Timestamp) {
	before := len(r.entries[partition])
	e := Entry{Base: meta.Offset(10 * before), Count: 10, Position: frame.At(r.store.Active(), int64(before)),
		Size: 100, Before: int64(100 * before), Time: time}
	r.entries[partition] = append(r.entries[partition], e)
	r.index.Add(keyOf(partition), e)
}

func (r *rig) roll() {
	r.run(r.store.RollNow)
	r.index.Save()
	r.settle()
}

// grow adds segments that each have one batch of partition 0, timed by its segment's number.
func (r *rig) grow(segments int) {
	for range segments {
		r.add(0, meta.Timestamp(r.store.Active()))
		r.roll()
	}
}

// forget leaves the index with nothing but its files, as a restart does.
func (r *rig) forget() {
	r.settle()
	r.index.Close()
	r.index = New(r.env, r.store, r.index.cache, r.index.active, r.rebuild)
}

// lose empties index files, which the store may have open.
func (r *rig) lose(ids ...frame.Segment) {
	r.forget()
	for _, id := range ids {
		if name := r.store.IndexName(id); r.disk.ReadFile(name) != nil {
			r.disk.Truncate(name, 0)
		}
	}
}

func (r *rig) needs(key meta.Key, end meta.Offset) bool { return r.starts[key.Index] < end }

func (r *rig) reclaim() { r.run(func(t *env.Task) error { return r.index.Reclaim(t, r.needs) }) }

// walk gives the bases of up to limit entries.
func (r *rig) walk(partition meta.Index, bound Bound, limit int) (bases []meta.Offset) {
	r.run(func(t *env.Task) error {
		return r.index.Walk(t, keyOf(partition), bound, func(e Entry) bool {
			require.Equal(r.t, r.entries[partition][e.Base/10], e)
			bases = append(bases, e.Base)
			return len(bases) < limit
		})
	})
	return bases
}
