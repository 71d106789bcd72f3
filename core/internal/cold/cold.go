// Package cold serves consumers that are far behind, apart from those that keep up.
//
// A read never waits: it gives what is in memory, and begins to load what is not. A load outlives
// the fetch that began it, and readers of one block share it. Each reader has an equal share of
// the memory, which bounds how far ahead its blocks are loaded, and so its share of the bandwidth.
package cold

import (
	"container/list"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// blockOverheadBytes keeps very many tiny blocks from outgrowing the memory.
const blockOverheadBytes = 512

var markRateLimited = cover.New("cold: a load waits for the rate limit")

// Config bounds the cold reads of a broker.
type Config struct {
	MemoryBytes int64
	// BytesPerSecond of zero sets no limit.
	BytesPerSecond int64
	// Disk, if there is one, keeps up to DiskBytes of the blocks that were loaded.
	Disk      env.Disk
	DiskBytes int64
}

// Origin is a partition whose batches can be loaded.
type Origin interface {
	// Plan gives the piece to read at offset, or none if that is no longer a cold read.
	Plan(t *env.Task, offset meta.Offset) (*Piece, error)
	// Loaded means that a read which gave nothing is worth repeating.
	Loaded()
}

// Piece is the batches between two offsets, not yet loaded.
type Piece struct {
	From, To meta.Offset
	// MemoryBytes is what they take once loaded, and TransferBytes what counts for the rate limit.
	MemoryBytes, TransferBytes int64
	Load                       func(*env.Task) ([]batch.Batch, error)
}

// Cache holds the blocks that cold reads have loaded.
type Cache struct {
	env    env.Env
	config Config
	// blocks are in order of offset, and do not overlap.
	blocks map[meta.Key][]*loaded
	// idle lists the blocks that nobody uses, the next to go last.
	idle            list.List
	held, idleBytes int64
	// free is when the rate limit lets the next load begin.
	free env.Instant
	ring *ring

	streams
}

// loaded is a piece that is in memory, or on its way there.
type loaded struct {
	cache    *Cache
	key      meta.Key
	origin   Origin
	from, to meta.Offset
	bytes    int64
	batches  []batch.Batch
	ready    bool
	err      error
	// users counts the streams, the replies and the load itself.
	users int
	idle  *list.Element
}

// New returns an empty cache.
func New(e env.Env, config Config) *Cache {
	c := &Cache{env: e, config: config, blocks: map[meta.Key][]*loaded{}, streams: newStreams()}
	if config.Disk != nil {
		c.ring = newRing(e, config)
	}
	return c
}

// HasDisk reports whether blocks are kept beyond memory.
func (c *Cache) HasDisk() bool { return c.ring != nil && !c.ring.broken }

// MemoryBytes is what the blocks hold now.
func (c *Cache) MemoryBytes() int64 { return c.held }

// Holds reports whether the batch at offset is in memory, or on its way there.
func (c *Cache) Holds(key meta.Key, offset meta.Offset) bool { return c.blockAt(key, offset) != nil }

func (c *Cache) place(key meta.Key, offset meta.Offset) ([]*loaded, int) {
	blocks := c.blocks[key]
	return blocks, sort.Search(len(blocks), func(i int) bool { return blocks[i].to > offset })
}

func (c *Cache) blockAt(key meta.Key, offset meta.Offset) *loaded {
	if blocks, at := c.place(key, offset); at < len(blocks) && blocks[at].from <= offset {
		return blocks[at]
	}
	return nil
}

// fits lets any block in while none is in use, so that one larger than the cache can be read.
func (c *Cache) fits(piece *Piece) bool {
	used := c.held - c.idleBytes
	return used == 0 || used+piece.cost() <= c.config.MemoryBytes
}

func (p *Piece) cost() int64 { return p.MemoryBytes + blockOverheadBytes }

// begin loads the piece that was planned for offset, which no block holds.
func (c *Cache) begin(key meta.Key, origin Origin, offset meta.Offset, piece *Piece) *loaded {
	b := &loaded{cache: c, key: key, origin: origin, from: min(piece.From, offset), to: piece.To, bytes: piece.cost(), users: 1}
	for c.held += b.bytes; c.held > c.config.MemoryBytes && c.idle.Len() > 0; {
		c.idle.Back().Value.(*loaded).discard()
	}
	blocks, at := c.place(key, offset)
	if at > 0 {
		b.from = max(b.from, blocks[at-1].to)
	}
	if at < len(blocks) {
		b.to = min(b.to, blocks[at].from)
	}
	c.blocks[key] = slices.Insert(blocks, at, b)
	// Always later, so that the stream has its claim before the load can end.
	c.env.Clock.After(c.delay(piece.TransferBytes), func() {
		c.env.Tasks.Go(func(t *env.Task) {
			b.batches, b.err = piece.Load(t)
			if b.ready = b.err == nil; !b.ready {
				b.unlist()
			}
			b.Release()
			origin.Loaded()
		})
	})
	return b
}

func (c *Cache) delay(bytes int64) time.Duration {
	if c.config.BytesPerSecond == 0 || bytes == 0 {
		return 0
	}
	now := c.env.Clock.Now()
	start := max(now, c.free)
	if start > now {
		markRateLimited.Hit()
	}
	c.free = start.Add(time.Duration(float64(bytes) / float64(c.config.BytesPerSecond) * float64(time.Second)))
	return start.Sub(now)
}

func (b *loaded) retain() {
	if b.users++; b.idle != nil {
		b.cache.idle.Remove(b.idle)
		b.idle, b.cache.idleBytes = nil, b.cache.idleBytes-b.bytes
	}
}

// Release is part of source.Lent.
func (b *loaded) Release() {
	c := b.cache
	if b.users--; b.users > 0 {
		return
	}
	b.idle, c.idleBytes = c.idle.PushFront(b), c.idleBytes+b.bytes
	if !b.ready || c.held > c.config.MemoryBytes {
		b.discard()
	}
	c.rouse()
}

func (b *loaded) discard() {
	b.retain()
	b.unlist()
	b.cache.held -= b.bytes
}

func (b *loaded) unlist() {
	c := b.cache
	blocks, at := c.place(b.key, b.from)
	if at == len(blocks) || blocks[at] != b {
		return
	}
	if c.blocks[b.key] = slices.Delete(blocks, at, at+1); len(blocks) == 1 {
		delete(c.blocks, b.key)
	}
}

// plan prefers the disk, and has what comes from elsewhere copied there.
func (c *Cache) plan(t *env.Task, key meta.Key, origin Origin, offset meta.Offset) (*Piece, error) {
	if !c.HasDisk() {
		return origin.Plan(t, offset)
	}
	if piece := c.ring.plan(key, offset); piece != nil {
		return piece, nil
	}
	piece, err := origin.Plan(t, offset)
	if piece != nil {
		load := piece.Load
		piece.Load = func(t *env.Task) ([]batch.Batch, error) {
			batches, err := load(t)
			if err == nil {
				c.ring.keep(key, min(piece.From, offset), piece.To, batches)
			}
			return batches, err
		}
	}
	return piece, err
}

// Close lets go of the disk.
func (c *Cache) Close() {
	if c.ring != nil {
		c.ring.close()
	}
}
