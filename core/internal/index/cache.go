package index

import (
	"container/list"

	"github.com/sluice/sluice/internal/units"
)

const pageBytes = 32 * units.KiB

// Cache is the memory that the indexes of all stores share: half for pages of their files,
// and half for the tables of segments that are being filled or saved.
type Cache struct {
	limit, held int64
	pages       map[pageKey]*list.Element
	// recent has the most recently used page in front.
	recent list.List

	indexes, activeEntries, activeEntriesMax int
}

// pageKey includes the edition, so that the pages of an earlier file are never found again.
type pageKey struct {
	segment *segment
	edition int
	number  int
}

type page struct {
	key   pageKey
	bytes []byte
}

// NewCache returns a cache of limit bytes.
func NewCache(limit int64) *Cache {
	return &Cache{limit: limit / 2, pages: map[pageKey]*list.Element{}, activeEntriesMax: int(limit / 4 / slotBytes)}
}

// Held is about how much memory the indexes have now.
func (c *Cache) Held() int64 { return c.held + int64(c.activeEntries)*slotBytes }

func (c *Cache) get(key pageKey) []byte {
	element := c.pages[key]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(page).bytes
}

func (c *Cache) put(key pageKey, bytes []byte) {
	if c.pages[key] != nil {
		return
	}
	c.pages[key] = c.recent.PushFront(page{key, bytes})
	c.held += int64(len(bytes))
	for c.held > c.limit && c.recent.Len() > 1 {
		oldest := c.recent.Remove(c.recent.Back()).(page)
		delete(c.pages, oldest.key)
		c.held -= int64(len(oldest.bytes))
	}
}
