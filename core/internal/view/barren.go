package view

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/meta"
)

// stretchesMax is about how many readers of one partition can be at different places.
const stretchesMax = 64

// stretch is the offsets from one up to another, of which none matches.
type stretch struct {
	from, to meta.Offset
	// afterMatch means that the offset before it does.
	afterMatch bool
	used       uint64
}

// barren lists stretches in order. None touches another.
type barren struct {
	stretches []stretch
	uses      uint64
	// expired follows the last match that is known to lie before the partition's start.
	expired meta.Offset
}

func (b *barren) at(offset meta.Offset) (stretch, bool) {
	at := sort.Search(len(b.stretches), func(i int) bool { return b.stretches[i].to > offset })
	if at == len(b.stretches) || b.stretches[at].from > offset {
		return stretch{}, false
	}
	b.uses++
	b.stretches[at].used = b.uses
	return b.stretches[at], true
}

// add takes an empty stretch too, for the sake of the match before it.
func (b *barren) add(added stretch) {
	first := sort.Search(len(b.stretches), func(i int) bool { return b.stretches[i].to >= added.from })
	end := first
	for ; end < len(b.stretches) && b.stretches[end].from <= added.to; end++ {
		known := b.stretches[end]
		if known.from <= added.from {
			added.from, added.afterMatch = known.from, known.afterMatch || added.afterMatch && known.from == added.from
		}
		added.to = max(added.to, known.to)
	}
	b.uses++
	added.used = b.uses
	if b.stretches = slices.Replace(b.stretches, first, end, added); len(b.stretches) > stretchesMax {
		oldest := 0
		for at, known := range b.stretches {
			if known.used < b.stretches[oldest].used {
				oldest = at
			}
		}
		b.stretches = slices.Delete(b.stretches, oldest, oldest+1)
	}
}

func (b *barren) forgetBelow(start meta.Offset) {
	gone := 0
	for _, known := range b.stretches {
		if known.from > start {
			break
		}
		if known.afterMatch {
			b.expired = max(b.expired, known.from)
		}
		if known.to < start {
			gone++
		}
	}
	b.stretches = slices.Delete(b.stretches, 0, gone)
}
