package client

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// progress knows which records to print, and when the end is reached. It never counts on
// meeting a given offset, or on the end staying put: a crash can cut a log short, and the
// record after that lies beyond a gap.
type progress struct {
	follow  bool
	windows map[partitionID]*window
	unread  int // windows that are not finished
}

// window is the part of one partition that is wanted.
type window struct {
	first, next, end int64
}

func (w *window) finished() bool { return w.next >= w.end }

func newProgress(places []place, follow bool) *progress {
	p := &progress{follow: follow, windows: map[partitionID]*window{}}
	for _, place := range places {
		p.add(place)
	}
	return p
}

// add starts on a partition, unless it is known already, and says whether it did.
func (p *progress) add(place place) bool {
	if p.windows[place.partitionID] != nil {
		return false
	}
	w := &window{first: place.offset, next: place.offset, end: place.end}
	if p.follow {
		w.end = math.MaxInt64
	}
	if p.windows[place.partitionID] = w; !w.finished() {
		p.unread++
	}
	return true
}

func (p *progress) finished() bool { return !p.follow && p.unread == 0 }

// admit notes that a record has arrived, and says whether it is wanted.
func (p *progress) admit(partition partitionID, offset int64) bool {
	w, known := p.windows[partition]
	if !known {
		return p.follow
	}
	p.narrow(partition, offset+1, w.end)
	return w.first <= offset && offset < w.end
}

// narrow notes that there is nothing left to read before next, or from end on, and says
// whether that is news.
func (p *progress) narrow(partition partitionID, next, end int64) bool {
	w, known := p.windows[partition]
	if !known || w.finished() {
		return false
	}
	before := *w
	w.next = max(w.next, next)
	if !p.follow {
		w.end = min(w.end, end)
	}
	if w.finished() {
		p.unread--
	}
	return *w != before
}

// waitingFor names the first partition that is not finished.
func (p *progress) waitingFor() (partitionID, window) {
	partitions := slices.SortedFunc(maps.Keys(p.windows), func(a, b partitionID) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	})
	first := partitions[slices.IndexFunc(partitions, func(id partitionID) bool { return !p.windows[id].finished() })]
	return first, *p.windows[first]
}
