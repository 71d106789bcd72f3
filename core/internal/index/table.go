package index

import (
	"math"
	"sort"

	"github.com/sluice/sluice/internal/meta"
)

// Table is one segment's index while it is in memory.
type Table struct {
	head
	runs    map[meta.Key]*run
	entries int
	// rows is set when the table is sealed.
	rows []row
}

type run struct {
	entries []Entry
	time    meta.Timestamp
}

// row is what one segment's index knows of one partition.
type row struct {
	Totals
	// segmentTime is the latest Time among this segment's entries.
	segmentTime meta.Timestamp
	// first is the slot of the first entry in a file. In a table the row has the entries.
	first, count int
	entries      []Entry
}

// NewTable returns the empty index of a segment that began at the given time.
func NewTable(began meta.Timestamp) *Table {
	return &Table{head: head{began: began}, runs: map[meta.Key]*run{}}
}

// Add appends an entry to a partition's.
func (t *Table) Add(key meta.Key, entry Entry) {
	r := t.runs[key]
	if r == nil {
		r = &run{time: math.MinInt64}
		t.runs[key] = r
	}
	r.entries, r.time = append(r.entries, entry), max(r.time, entry.Time)
	t.entries++
}

// Seal ends the table with the totals of the store's partitions, in order of key. A partition
// that has nothing left to read may be left out. If others may be missing too, say partial.
func (t *Table) Seal(totals []Totals, partial bool) {
	t.rows = make([]row, len(totals))
	t.entries = 0
	for i, total := range totals {
		t.rows[i] = t.rowOf(total)
		t.entries += t.rows[i].count
	}
	t.head.rows, t.partial, t.runs = len(totals), partial, nil
}

func (t *Table) rowOf(totals Totals) row {
	r := t.runs[totals.Key]
	if r == nil {
		return row{Totals: totals}
	}
	return row{Totals: totals, segmentTime: r.time, count: len(r.entries), entries: r.entries}
}

// from returns a partition's entries in an unsealed table, from the first that reaches bound.
func (t *Table) from(key meta.Key, bound Bound) []Entry {
	r := t.runs[key]
	if r == nil || r.time < bound.Time {
		return nil
	}
	return r.entries[sort.Search(len(r.entries), func(i int) bool { return bound.reachedBy(r.entries[i]) }):]
}
