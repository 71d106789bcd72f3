package group

import (
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/meta"
)

// Offset is where a group goes on reading a partition.
type Offset struct {
	Key meta.Key
	// Epoch is the leader epoch of the last record that was read, or -1.
	Epoch    meta.Epoch
	Offset   meta.Offset
	Metadata string

	committed uptime
	// retention is what the client asked for, or zero.
	retention uptime
}

func compareOffsets(a, b Offset) int { return a.Key.Compare(b.Key) }

func (o Offset) bytes() int64 { return offsetBytes + int64(len(o.Metadata)) }

// Offsets is the synced offsets of a group. The zero value has none.
type Offsets struct {
	// list is sorted by key.
	list  []Offset
	bytes int64
}

// Get returns the offset of a partition, if it has one.
func (t Offsets) Get(key meta.Key) (offset Offset, found bool) {
	if at, found := t.search(key); found {
		return t.list[at], true
	}
	return Offset{}, false
}

// All gives the offsets in the order of their keys.
func (t Offsets) All() iter.Seq[Offset] { return slices.Values(t.list) }

func (t Offsets) search(key meta.Key) (at int, found bool) {
	return slices.BinarySearchFunc(t.list, key, func(o Offset, key meta.Key) int { return o.Key.Compare(key) })
}

func (t Offsets) hasTopic(id meta.TopicID) bool {
	at, _ := t.search(meta.Key{Topic: id})
	return at < len(t.list) && t.list[at].Key.Topic == id
}

// growth is the most that putting the offsets would add to bytes.
func (t Offsets) growth(offsets []Offset) (bytes int64) {
	for _, o := range offsets {
		if old, found := t.Get(o.Key); found {
			bytes += max(0, o.bytes()-old.bytes())
		} else {
			bytes += o.bytes()
		}
	}
	return bytes
}

// put takes offsets in ascending order, and may overwrite the slice.
func (t *Offsets) put(offsets []Offset) {
	added := offsets[:0]
	for _, o := range offsets {
		t.bytes += o.bytes()
		if at, found := t.search(o.Key); found {
			t.bytes -= t.list[at].bytes()
			t.list[at] = o
		} else {
			added = append(added, o)
		}
	}
	t.merge(added)
}

// merge works from the back, so that each offset moves once however many are added.
func (t *Offsets) merge(added []Offset) {
	old := len(t.list)
	t.list = append(t.list, added...)
	for left := len(added); left > 0; {
		if old > 0 && compareOffsets(t.list[old-1], added[left-1]) > 0 {
			old--
			t.list[old+left] = t.list[old]
		} else {
			left--
			t.list[old+left] = added[left]
		}
	}
}

// forget takes keys in ascending order.
func (t *Offsets) forget(keys []meta.Key) {
	t.drop(func(o Offset) bool {
		_, found := slices.BinarySearchFunc(keys, o.Key, meta.Key.Compare)
		return found
	})
}

func (t *Offsets) drop(unwanted func(Offset) bool) {
	var kept Offsets
	for _, o := range t.list {
		if !unwanted(o) {
			kept.list, kept.bytes = append(kept.list, o), kept.bytes+o.bytes()
		}
	}
	*t = kept
}

// stepsBack reports whether any of the offsets is the first for its partition, or below the last.
func (t Offsets) stepsBack(offsets []Offset) bool {
	return slices.ContainsFunc(offsets, func(o Offset) bool {
		last, found := t.Get(o.Key)
		return !found || o.Offset < last.Offset
	})
}
