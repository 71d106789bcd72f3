package store

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/internal/assert"
)

// Cache is the memory that several stores draw their buffers from. A buffer that has been
// written stays readable until its memory is needed for a newer one.
type Cache struct {
	pool *memory.Pool
	// chunks has the oldest first.
	chunks      []*Chunk
	pinnedBytes int64
}

// Chunk is a buffer that mirrors one stretch of a segment.
type Chunk struct {
	store  *Store
	buffer *memory.Buffer
	start  frame.Position
	used   int
	// unwritten counts the frames for which this is still the only copy.
	unwritten int
	pins      int
}

// NewCache returns a cache of limit bytes.
func NewCache(limit int64) *Cache { return &Cache{pool: memory.NewPool(limit)} }

// Held is how much memory the cache has now.
func (c *Cache) Held() int64 { return c.pool.Held() }

// makeRoom evicts until a buffer of size fits, and reports whether it does.
func (c *Cache) makeRoom(size int) bool {
	for !c.pool.Fits(size) {
		at := slices.IndexFunc(c.chunks, func(chunk *Chunk) bool { return chunk.unwritten == 0 })
		if at < 0 {
			return false
		}
		c.evict(c.chunks[at])
	}
	return true
}

func (c *Cache) evict(chunk *Chunk) {
	s, same := chunk.store, func(other *Chunk) bool { return other == chunk }
	c.chunks, s.chunks = slices.DeleteFunc(c.chunks, same), slices.DeleteFunc(s.chunks, same)
	if s.chunk == chunk {
		s.chunk = nil
	}
	chunk.buffer.Release()
}

func (c *Cache) borrow(size int) *memory.Buffer {
	c.makeRoom(size)
	return c.pool.Take(size)
}

// Cached returns size bytes at position if they are in memory. Unless the chunk is pinned,
// they are good only until the loop does something else.
func (s *Store) Cached(position frame.Position, size int) ([]byte, *Chunk) {
	after := len(s.chunks)
	if after > 0 && s.chunks[after-1].start > position {
		after = sort.Search(after, func(i int) bool { return s.chunks[i].start > position })
	}
	if after == 0 {
		return nil, nil
	}
	chunk := s.chunks[after-1]
	if position.Add(size) > chunk.start.Add(chunk.used) {
		return nil, nil
	}
	return chunk.buffer.Bytes[position-chunk.start:][:size:size], chunk
}

// Pin keeps the chunk's bytes as they are until Release. It refuses once half the cache is
// pinned, so that consumers who do not read their replies cannot take the producers' buffers.
func (chunk *Chunk) Pin() bool {
	c, size := chunk.store.config.Cache, int64(len(chunk.buffer.Bytes))
	if chunk.pins == 0 {
		if c.pinnedBytes+size > c.pool.Limit()/2 {
			return false
		}
		c.pinnedBytes += size
		chunk.buffer.Retain()
	}
	chunk.pins++
	return true
}

// Release undoes one Pin.
func (chunk *Chunk) Release() {
	assert.That(chunk.pins > 0, "a chunk is released once for each pin")
	if chunk.pins--; chunk.pins == 0 {
		chunk.store.config.Cache.pinnedBytes -= int64(len(chunk.buffer.Bytes))
		chunk.buffer.Release()
	}
}

func (s *Store) dropChunks() {
	for len(s.chunks) > 0 {
		s.config.Cache.evict(s.chunks[0])
	}
}
