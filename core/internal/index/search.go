package index

import (
	"errors"
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// repairsMax ends a search on a disk that spoils every index that is written to it.
	repairsMax = 64
	// likelySteps is how many guesses come before a binary search of the segments.
	likelySteps = 3
)

// Walk visits the entries of a partition that are within bound, in order, until visit returns
// false. It waits only for pages that are not cached, and visit must not wait.
func (x *Index) Walk(t *env.Task, key meta.Key, bound Bound, visit func(Entry) bool) error {
	var after frame.Segment
	for repairs := 0; ; {
		v, r, err := x.locate(t, key, bound, after)
		if err == nil && v == nil {
			break
		}
		if err == nil {
			if !v.walk(&r, &bound, visit) {
				return nil
			}
			err = v.err
		}
		if err == nil {
			after, bound.Offset, repairs = v.segment.id, max(bound.Offset, r.End), 0
		} else if repairs++; !errors.Is(err, errChanged) || repairs > repairsMax {
			return err
		}
	}
	for _, entry := range x.active.from(key, bound) {
		if entry.Time >= bound.Time && !visit(entry) {
			break
		}
	}
	return nil
}

// walk moves bound past each entry that it visits, so that a retry goes on from there.
func (v *view) walk(r *row, bound *Bound, visit func(Entry) bool) (more bool) {
	if r.segmentTime < bound.Time {
		return true
	}
	for i := sort.Search(r.count, func(i int) bool { return bound.reachedBy(v.entry(r, i)) }); i < r.count; i++ {
		entry := v.entry(r, i)
		if v.err != nil {
			break
		}
		if entry.Time >= bound.Time && !visit(entry) {
			return false
		}
		bound.Offset = entry.End()
	}
	return true
}

// locate finds the first sealed segment beyond after whose totals reach bound, or gives a nil
// view if there is none. Segments come and go while it waits, so it keeps ids, not places.
func (x *Index) locate(t *env.Task, key meta.Key, bound Bound, after frame.Segment) (best *view, bestRow row, err error) {
	const unbounded = ^frame.Segment(0)
	// Segments from before on are best, or are known to hold nothing of the partition.
	before := unbounded
	for step := 0; ; step++ {
		candidates := x.between(after, before)
		if len(candidates) == 0 && best == nil && len(x.between(after, unbounded)) > 0 {
			after, before = before, unbounded
			continue
		}
		if len(candidates) == 0 {
			if best != nil {
				x.lastFound, x.steady = best.segment.id, x.lastFound == best.segment.id
			}
			return best, bestRow, nil
		}
		probe := candidates[len(candidates)/2]
		switch {
		case step == 0 && after != 0:
			probe = candidates[0] // A busy partition goes on in the very next segment.
		case step < likelySteps && x.steady:
			// The partitions of one consumer are mostly at the same place, so try there and next to it.
			at := sort.Search(len(candidates)-1, func(i int) bool { return candidates[i].id >= x.lastFound })
			probe = candidates[at]
		}
		v, r, found := x.rowFrom(t, key, probe, before)
		switch {
		case v.err != nil:
			return nil, row{}, v.err
		case found && bound.within(r.Totals):
			best, bestRow, before = v, r, probe.id
		case found || !v.partial:
			after = v.segment.id
		default:
			before = probe.id
		}
	}
}

// rowFrom looks a partition up in s. A partial index that lacks it says nothing of which way
// to search, so then the next segments are asked.
func (x *Index) rowFrom(t *env.Task, key meta.Key, s *segment, before frame.Segment) (v *view, r row, found bool) {
	for {
		v = x.view(t, s)
		r, found = v.find(key)
		rest := x.between(s.id, before)
		if found || !v.partial || v.err != nil || len(rest) == 0 {
			return v, r, found
		}
		s = rest[0]
	}
}

// find first tries the place of the last row found, since segments mostly have the same rows.
func (v *view) find(key meta.Key) (r row, found bool) {
	x := v.x
	if at := x.lastPlace; key == x.lastKey && at < v.rows {
		if r = v.row(at); r.Key == key {
			return r, true
		}
	}
	at := v.search(key)
	if at == v.rows {
		return row{}, false
	}
	r = v.row(at)
	x.lastKey, x.lastPlace = key, at
	return r, r.Key == key
}

// search gives the place of the first row at or after key.
func (v *view) search(key meta.Key) int {
	return sort.Search(v.rows, func(i int) bool { return v.row(i).Key.Compare(key) >= 0 })
}

// between excludes both ends.
func (x *Index) between(after, before frame.Segment) []*segment {
	from := sort.Search(len(x.sealed), func(i int) bool { return x.sealed[i].id > after })
	to := sort.Search(len(x.sealed), func(i int) bool { return x.sealed[i].id >= before })
	return x.sealed[from:max(from, to)]
}

// Began is when the last segment before the given one began, or zero if that is not known.
// Whatever is missing just before a batch of that segment arrived no earlier.
func (x *Index) Began(t *env.Task, before frame.Segment) meta.Timestamp {
	earlier := x.between(0, before)
	if len(earlier) == 0 {
		return 0
	}
	return x.view(t, earlier[len(earlier)-1]).began
}
