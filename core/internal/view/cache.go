package view

import (
	"container/list"
	"math"
	"slices"
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// cache holds the chunks that were used last. A chunk that is being read stays good when it leaves.
type cache struct {
	limit, held int64
	// byKey has each partition's chunks in order of offset. They do not overlap.
	byKey map[meta.Key][]*cached
	// order has the next to go last.
	order   list.List
	loading map[place]*bell.Bell
}

type place struct {
	key    meta.Key
	offset meta.Offset
}

type cached struct {
	*chunk
	// first and end are the offsets that it stands for, which may be fewer than it has.
	first, end meta.Offset
	use        *list.Element
}

// newCache leaves a quarter of the memory to the chunks that are being made.
func newCache(memoryBytes int64) cache {
	return cache{limit: memoryBytes / 4 * 3, byKey: map[meta.Key][]*cached{}, loading: map[place]*bell.Bell{}}
}

// chunkBytes leaves room for the readers of a few dozen partitions to be at different chunks.
func (c *cache) chunkBytes() int { return int(min(units.MiB, max(units.KiB, c.limit/64))) }

// strideBytes is how far a read goes for more matches. A longer stride saves fetches, but the
// readers of all partitions share chunks only if a few strides of each fit in the cache. Those
// in front take shorter ones, so that the others catch up with them.
func (c *cache) strideBytes(key meta.Key, offset meta.Offset) int {
	stride := int(c.limit) / max(8, 3*len(c.byKey))
	if all, at := c.place(key, offset); at == len(all) {
		stride /= 3
	}
	return max(c.chunkBytes()/2, stride)
}

// partBytes is how much of an outsize batch is kept each time that it is inflated.
func (c *cache) partBytes() int { return int(max(1, c.limit/4)) }

func (c *cache) place(key meta.Key, offset meta.Offset) ([]*cached, int) {
	all := c.byKey[key]
	return all, sort.Search(len(all), func(i int) bool { return all[i].end > offset })
}

func (c *cache) at(key meta.Key, offset meta.Offset) *chunk {
	all, at := c.place(key, offset)
	if at == len(all) || all[at].first > offset {
		return nil
	}
	c.order.MoveToFront(all[at].use)
	return all[at].chunk
}

// run gives the chunks that follow one another from an offset on, up to about bytesMax.
func (c *cache) run(key meta.Key, offset meta.Offset, bytesMax int) (run []*chunk) {
	for next := c.at(key, offset); next != nil; next = c.at(key, next.to) {
		if run, bytesMax = append(run, next), bytesMax-next.plainBytes(); bytesMax <= 0 {
			break
		}
	}
	return run
}

// nextAfter is where the first chunk beyond offset begins.
func (c *cache) nextAfter(key meta.Key, offset meta.Offset) meta.Offset {
	if all, at := c.place(key, offset); at < len(all) {
		return all[at].first
	}
	return math.MaxInt64
}

// announce has the other readers of a place wait, until the function that it gives is called.
func (c *cache) announce(clock env.Clock, p place) (ended func()) {
	loaded := new(bell.Bell)
	c.loading[p] = loaded
	return func() {
		delete(c.loading, p)
		loaded.Ring(clock)
	}
}

// add keeps the part of a chunk that others have not loaded meanwhile, from its start on.
func (c *cache) add(made *chunk) {
	added := &cached{chunk: made, first: made.from, end: made.to}
	all, at := c.place(made.key, made.from)
	for ; at < len(all) && all[at].first <= added.first; at++ {
		added.first = all[at].end
	}
	if at < len(all) {
		added.end = min(added.end, all[at].first)
	}
	if added.first >= added.end || made.bytes() > c.limit {
		return
	}
	c.byKey[made.key], added.use = slices.Insert(all, at, added), c.order.PushFront(added)
	c.held += made.bytes()
	c.shed(c.limit)
}

func (c *cache) shed(limit int64) {
	for c.held > limit {
		oldest := c.order.Remove(c.order.Back()).(*cached)
		all, at := c.place(oldest.key, oldest.first)
		if c.byKey[oldest.key] = slices.Delete(all, at, at+1); len(all) == 1 {
			delete(c.byKey, oldest.key)
		}
		c.held -= oldest.bytes()
	}
}
