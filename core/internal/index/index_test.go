package index

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

const all = math.MaxInt

type bases = []meta.Offset

func TestSearchByOffsetTimeOrBytesReadsFewOfManySegments(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(64)
	r.add(0, 65)
	for _, bound := range []Bound{From(415), {Time: 42}, {Bytes: 4100}} {
		r.forget()
		reads := r.disk.Stats().Reads
		require.Equal(t, bases{410}, r.walk(0, bound, 1))
		require.LessOrEqual(t, r.disk.Stats().Reads-reads, int64(7))
	}
	require.Equal(t, bases{630, 640}, r.walk(0, From(639), all))
	require.Empty(t, r.walk(0, From(650), all))
	require.Empty(t, r.walk(1, From(0), all))
	require.Zero(t, r.rebuilds)
}

func TestTimesNeedNotBeInOrder(t *testing.T) {
	r := newRig(t, units.MiB)
	for _, time := range []meta.Timestamp{5, 90, 7, 8, 60} {
		r.add(0, time)
		r.roll()
	}
	require.Equal(t, bases{10, 40}, r.walk(0, Bound{Time: 50}, all))
}

func TestRecentAnswersOnlyForTheActiveSegment(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(1)
	r.add(0, 0)
	require.Nil(t, r.index.Recent(keyOf(0), 9))
	require.Equal(t, r.entries[0][1:], r.index.Recent(keyOf(0), 15))
	require.Nil(t, r.index.Recent(keyOf(0), 20))
}

func TestMissingOrDamagedFileIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(d *world.Disk, file string){
		"missing":    (*world.Disk).RemoveFile,
		"head":       func(d *world.Disk, file string) { d.Overwrite(file, 5, []byte{9}) },
		"row":        func(d *world.Disk, file string) { d.Overwrite(file, slotBytes+21, []byte{9}) },
		"entry":      func(d *world.Disk, file string) { d.Overwrite(file, 2*slotBytes+1, []byte{9}) },
		"unreadable": func(d *world.Disk, file string) { d.Inject(world.BadSector, world.Target{File: file}) },
		"misplaced":  func(d *world.Disk, file string) { d.WriteFile(file, d.ReadFile("data-0000000001.idx")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, units.MiB)
			r.grow(3)
			r.forget()
			file := r.store.IndexName(2)
			sound := r.disk.ReadFile(file)
			harm(r.disk, file)
			require.Equal(t, bases{0, 10, 20}, r.walk(0, From(0), all))
			r.settle()
			require.Equal(t, 1, r.rebuilds)
			require.Equal(t, sound, r.disk.ReadFile(file))
		})
	}
}

func TestWalkOutlastsAnyNumberOfDamagedFiles(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(2 * repairsMax)
	r.forget()
	for _, id := range r.store.Sealed() {
		r.disk.Overwrite(r.store.IndexName(id), 2*slotBytes+1, []byte{0xff})
	}
	require.Len(t, r.walk(0, From(0), all), 2*repairsMax)
}

func TestSearchWorksWhileNoFileCanBeWritten(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(32)
	r.lose(r.store.Sealed()...)
	r.disk.SetCapacity(0)
	require.Equal(t, bases{20}, r.walk(0, From(25), 1))
	require.LessOrEqual(t, r.rebuilds, 6)
	r.settle()
	tables := slices.DeleteFunc(slices.Clone(r.index.sealed), func(s *segment) bool { return s.table == nil })
	require.LessOrEqual(t, len(tables), unsavedMax)
}

func TestPartialIndexDoesNotMisleadTheSearch(t *testing.T) {
	r := newRig(t, units.MiB)
	r.add(1, 0)
	r.grow(7)
	r.add(1, 0)
	r.grow(1)
	for id := frame.Segment(2); id <= 7; id++ {
		r.partial[id] = true
		r.lose(id)
	}
	require.Equal(t, bases{0, 10}, r.walk(1, From(0), all))
	require.Equal(t, bases{10}, r.walk(1, From(10), all))
}

func TestReclaimFreesOnlyWhatNoPartitionNeeds(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(1)
	r.add(1, 0)
	r.grow(4)
	r.starts[0] = 35
	r.reclaim()
	require.Equal(t, []frame.Segment{2, 4, 5}, r.store.Sealed())
	require.Nil(t, r.disk.ReadFile(r.store.IndexName(3)))
	require.Equal(t, bases{30, 40}, r.walk(0, From(35), all))
	require.Equal(t, bases{0}, r.walk(1, From(0), all))

	r.starts[1] = 10
	r.reclaim()
	require.Equal(t, []frame.Segment{4, 5}, r.store.Sealed())
}

func TestSegmentWhoseIndexIsLostIsKeptAndStillDated(t *testing.T) {
	r := newRig(t, units.MiB)
	r.grow(2)
	r.lose(1, 2)
	r.run(func(task *env.Task) error {
		require.EqualValues(t, 2, r.index.Began(task, 3))
		return nil
	})
	r.reclaim()
	require.Equal(t, []frame.Segment{1, 2}, r.store.Sealed())
}

func TestMemoryDoesNotGrowWithTheData(t *testing.T) {
	const limit = 256 * units.KiB
	r := newRig(t, limit)
	for range 20_000 {
		if r.index.Crowded() {
			r.roll()
		}
		r.add(0, 0)
		require.LessOrEqual(t, r.index.cache.Held(), int64(limit))
	}
	require.Len(t, r.walk(0, From(0), all), 20_000)
	require.LessOrEqual(t, r.index.cache.Held(), int64(limit))
	require.False(t, slices.ContainsFunc(r.index.sealed, func(s *segment) bool { return s.table != nil }))
}

func TestIndexAgreesWithAPlainSlice(t *testing.T) {
	partitions, times := rapid.Map(rapid.IntRange(0, 3), func(n int) meta.Index { return meta.Index(n) }), rapid.Int64Range(0, 20)
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, 4*pageBytes)
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, partition := range rapid.SliceOfN(partitions, 0, 4).Draw(t, "partitions") {
					r.add(partition, meta.Timestamp(times.Draw(t, "time")))
				}
				if rapid.IntRange(0, 3).Draw(t, "stay") < 3 {
					r.roll()
				}
			},
			"lose": func(t *rapid.T) {
				id := frame.Segment(rapid.Uint32Range(1, uint32(r.store.Active())).Draw(t, "segment"))
				r.partial[id] = rapid.Bool().Draw(t, "partial")
				r.lose(id)
			},
			// It runs beside the next search.
			"reclaim": func(t *rapid.T) {
				r.settle()
				partition := partitions.Draw(t, "partition")
				r.starts[partition] = meta.Offset(rapid.IntRange(int(r.starts[partition]), 10*len(r.entries[partition])).Draw(t, "start"))
				r.env.Tasks.Go(func(task *env.Task) { _ = r.index.Reclaim(task, r.needs) })
			},
			"": func(t *rapid.T) {
				partition := partitions.Draw(t, "partition")
				bound := Bound{Offset: r.starts[partition] + meta.Offset(rapid.IntRange(0, 60).Draw(t, "offset")),
					Bytes: rapid.Int64Range(0, 600).Draw(t, "bytes"), Time: meta.Timestamp(times.Draw(t, "time"))}
				var want bases
				for _, e := range r.entries[partition] {
					if e.Base+10 > bound.Offset && e.Before+100 > bound.Bytes && e.Time >= bound.Time {
						want = append(want, e.Base)
					}
				}
				require.Equal(t, want, r.walk(partition, bound, all))
			},
		})
	})
}

func TestFileSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		where := rapid.Make[struct {
			Store   meta.StoreID
			Segment frame.Segment
		}]().Draw(t, "place")
		totals, e := rapid.Make[Totals]().Draw(t, "totals"), rapid.Make[Entry]().Draw(t, "entry")
		e.Position = frame.At(where.Segment, e.Position.Offset())
		table := NewTable(e.Arrived)
		table.Add(totals.Key, e)
		table.Seal([]Totals{totals}, rapid.Bool().Draw(t, "partial"))
		p := place{where.Store, where.Segment}
		file := table.encode(p)

		h, known := decodeHead(file)
		require.True(t, known)
		require.Equal(t, table.head, h)
		require.Equal(t, row{Totals: totals, segmentTime: e.Time, first: 2, count: 1}, decodeRow(file[slotBytes:]))
		require.Equal(t, e, decodeEntry(file[2*slotBytes:], where.Segment))
		require.True(t, p.verify(file[slotBytes:], 1))
		require.False(t, p.verify(file[slotBytes:], 2))
	})
}

func FuzzSlot(f *testing.F) {
	f.Add(bytes.Repeat([]byte{0xff, 1, 2}, slotBytes))
	f.Fuzz(func(t *testing.T, data []byte) {
		var slot, asRow, asEntry [slotBytes]byte
		copy(slot[:atChecksum], data)
		decodeRow(slot[:]).put(asRow[:])
		decodeEntry(slot[:], 1).put(asEntry[:])
		require.Equal(t, slot, asRow)
		require.Equal(t, slot, asEntry)
		_, known := decodeHead(slot[:])
		require.Equal(t, bytes.HasPrefix(slot[:], []byte{formatVersion, 0, 0, 0}), known)
	})
}
