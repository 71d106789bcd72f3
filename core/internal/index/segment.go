package index

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// unsavedMax bounds the sealed tables in memory while their files cannot be written.
const unsavedMax = 2

var (
	markRebuilt = cover.New("index: rebuilt from its segment")
	markUnsaved = cover.New("index: its file cannot be written")
)

var (
	// errChanged means that what a search has learnt of a segment no longer holds.
	errChanged = errors.New("the index has changed")
	errClosed  = errors.New("the index is closed")
)

// segment is the index of a sealed segment: a table until it is saved, and then a file.
type segment struct {
	id    frame.Segment
	table *Table
	// failed means that saving the table has been tried.
	failed bool
	// head is the file's, once it has been read.
	head *head
	// edition changes when the file does, or the segment is freed.
	edition int
	// pin is the first partition that may still need the segment, and how far it reaches here.
	pin    meta.Key
	pinEnd meta.Offset
}

func (s *segment) invalidate() {
	s.edition++
	s.head = nil
}

// view reads one segment's index for one task. It stays the same whatever happens meanwhile,
// or else fails with errChanged. Its first error sticks, and it then gives zeros.
type view struct {
	head
	x       *Index
	t       *env.Task
	segment *segment
	table   *Table
	edition int
	err     error
	// page is the last that was used, since a search ends in many steps within one.
	page       []byte
	pageNumber int
}

func (x *Index) view(t *env.Task, s *segment) *view {
	v := &view{x: x, t: t, segment: s, table: s.table, edition: s.edition}
	switch {
	case x.closed:
		v.err = errClosed
	case s.table != nil:
		v.head = s.table.head
	case s.head != nil:
		v.head = *s.head
	default:
		slot := v.slot(0)
		h, known := decodeHead(slot)
		if isNewer(slot) {
			v.refuse()
		} else if !known {
			v.repair()
		}
		if v.err == nil {
			v.head, s.head = h, &h
		}
		// Nothing has been learnt from the file, so go on with the table. A search that began
		// again would never end while tables cannot be saved, and each one pushes out another.
		if errors.Is(v.err, errChanged) && s.table != nil {
			return x.view(t, s)
		}
	}
	return v
}

var blankSlot [slotBytes]byte

func (v *view) slot(number int) []byte {
	if v.err != nil {
		return blankSlot[:]
	}
	if key := (pageKey{v.segment, v.edition, number * slotBytes / pageBytes}); v.page == nil || v.pageNumber != key.number {
		if v.page, v.pageNumber = v.x.cache.get(key), key.number; v.page == nil {
			v.page = v.load(key)
		}
	}
	if at := number * slotBytes % pageBytes; at < len(v.page) && v.x.place(v.segment).verify(v.page[at:], number) {
		return v.page[at : at+slotBytes]
	}
	v.repair()
	return blankSlot[:]
}

func (v *view) load(key pageKey) []byte {
	page := env.NewBuffer(pageBytes)
	err := v.x.store.ReadIndex(v.t, v.segment.id, page, int64(key.number)*pageBytes)
	if err != nil || v.segment.edition != v.edition {
		return nil
	}
	v.x.cache.put(key, page)
	return page
}

func (v *view) row(i int) row {
	if v.table != nil {
		return v.table.rows[i]
	}
	return decodeRow(v.slot(1 + i))
}

func (v *view) entry(r *row, i int) Entry {
	if v.table != nil {
		return r.entries[i]
	}
	return decodeEntry(v.slot(r.first+i), v.segment.id)
}

// refuse leaves a file of a later release as it is, and with it the segment unread.
func (v *view) refuse() {
	v.err = fmt.Errorf("read %s: %w", v.x.store.IndexName(v.segment.id), frame.ErrNewer)
	if !v.x.refused {
		v.x.refused = true
		v.x.env.Log.Error("a segment cannot be read", "cause", v.err)
	}
}

// repair rebuilds the index unless someone else has, one segment at a time.
func (v *view) repair() {
	if v.err != nil {
		return
	}
	x, s := v.x, v.segment
	for x.rebuilding {
		x.rebuilt.Wait(v.t)
	}
	if v.err = errChanged; s.edition != v.edition {
		return
	}
	x.rebuilding = true
	if err := x.rebuildSegment(v.t, s); err != nil && s.edition == v.edition {
		v.err = err
	}
	x.rebuilding = false
	x.rebuilt.Ring(x.env.Clock)
}

func (x *Index) rebuildSegment(t *env.Task, s *segment) error {
	edition := s.edition
	items, err := x.store.Rescan(t, s.id)
	if err != nil {
		return err
	}
	var table *Table
	t.Work(x.env.Workers, func() { table = x.rebuild(items) })
	if s.edition == edition {
		markRebuilt.Hit()
		x.env.Log.Info("rebuilt an index from its segment", "index", x.store.IndexName(s.id))
		s.invalidate()
		s.table, s.failed = table, false
		x.boundUnsaved(s)
		x.Save()
	}
	return nil
}

func (x *Index) place(s *segment) place { return place{x.store.ID(), s.id} }

// Save writes the files of the tables that are due one. A segment is final, and its index may
// exist, only once the checkpoint after it is synced.
func (x *Index) Save() {
	if x.saving {
		return
	}
	x.saving = true
	x.env.Tasks.Go(func(t *env.Task) {
		for !x.closed {
			at := slices.IndexFunc(x.sealed, func(s *segment) bool {
				return s.table != nil && !s.failed && s.id < x.store.Checkpointed()
			})
			if at < 0 {
				break
			}
			x.save(t, x.sealed[at])
		}
		x.saving = false
	})
}

func (x *Index) save(t *env.Task, s *segment) {
	table, where := s.table, x.place(s)
	var file []byte
	t.Work(x.env.Workers, func() { file = table.encode(where) })
	if s.table != table {
		return
	}
	err := x.store.WriteIndex(t, s.id, file)
	switch {
	case s.table != table:
	case err != nil:
		markUnsaved.Hit()
		s.failed = true
		x.boundUnsaved(s)
	default:
		s.invalidate()
		s.table = nil
		// Consumers that are a little behind will want these pages in a moment.
		for number := 0; number*pageBytes < len(file) && int64(len(file)) <= x.cache.limit/2; number++ {
			x.cache.put(pageKey{s, s.edition, number}, bytes.Clone(file[number*pageBytes:min(len(file), (number+1)*pageBytes)]))
		}
	}
}

// boundUnsaved drops tables other than keep, which can be rebuilt if they are needed again.
func (x *Index) boundUnsaved(keep *segment) {
	kept := 1
	for _, s := range slices.Backward(x.sealed) {
		if s == keep || s.table == nil || !s.failed {
			continue
		}
		if kept++; kept > unsavedMax {
			s.table = nil
		}
	}
}
