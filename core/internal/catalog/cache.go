package catalog

import (
	"container/list"
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
)

const (
	itemBytes = 256
	// damageKept spares the bucket a visit from every search, yet finds an object that is put back.
	damageKept = 10 * time.Minute
)

// cache keeps the most recently used indexes and dictionaries, and loads each only once at a time.
type cache struct {
	clock       env.Clock
	limit, held int64
	items       map[meta.ObjectName]*list.Element
	recent      *list.List
	loading     map[meta.ObjectName]*load
}

// item has an index, a dictionary or the damage that was found in its place.
type item struct {
	name       meta.ObjectName
	index      *object.Index
	dictionary *block.Dictionary
	damage     error
	loaded     env.Instant
}

type load struct {
	done  bell.Bell
	found item
	err   error
}

func newCache(clock env.Clock, limit int64) cache {
	return cache{clock: clock, limit: limit, items: map[meta.ObjectName]*list.Element{}, recent: list.New(), loading: map[meta.ObjectName]*load{}}
}

func (i item) bytes() int64 {
	switch {
	case i.index != nil:
		return itemBytes + i.index.MemoryBytes()
	case i.dictionary != nil:
		return itemBytes + int64(i.dictionary.MemoryBytes())
	}
	return itemBytes
}

func (c *cache) get(t *env.Task, name meta.ObjectName, fetch func() (item, error)) (item, error) {
	if element := c.items[name]; element != nil {
		if found := element.Value.(item); found.damage == nil || c.clock.Now().Sub(found.loaded) < damageKept {
			c.recent.MoveToFront(element)
			return found, found.damage
		}
		c.remove(element)
	}
	if l := c.loading[name]; l != nil {
		l.done.Wait(t)
		return l.found, l.err
	}
	l := new(load)
	c.loading[name] = l
	l.found, l.err = fetch()
	delete(c.loading, name)
	if l.err == nil || errors.Is(l.err, ErrDamaged) {
		l.found.damage = l.err
		c.put(name, l.found)
	}
	l.done.Ring(c.clock)
	return l.found, l.err
}

func (c *cache) put(name meta.ObjectName, i item) {
	if c.items[name] != nil {
		return
	}
	i.name, i.loaded = name, c.clock.Now()
	c.items[name] = c.recent.PushFront(i)
	for c.held += i.bytes(); c.held > c.limit && c.recent.Len() > 1; {
		c.remove(c.recent.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	i := c.recent.Remove(element).(item)
	delete(c.items, i.name)
	c.held -= i.bytes()
}
