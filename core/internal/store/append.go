package store

import (
	"cmp"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markBuffersFull = cover.New("store: both buffers are full")
	markOverdraft   = cover.New("store: the cache has no room for a whole buffer")
)

// Ticket follows one frame, and so each entry in it, to the disk. A nil Ticket is synced.
type Ticket struct {
	level setting.Level
	start frame.Position
	// bytes is the frame in its chunk, padded once the frame is closed and nil once written.
	bytes []byte
	size  int
	chunk *Chunk
	chain frame.Chain
	time  meta.Timestamp
	// capacity is that of the frame's segment.
	capacity int64
	// before is all that arrived before this frame, and load is what it holds.
	before, load, exposed flush.Load
	// wanted is why a sync must cover the frame, if it must.
	wanted reason
}

// Reached reports whether the entry has come as far as level.
func (t *Ticket) Reached(level setting.Level) bool { return t == nil || t.level >= level }

func (t *Ticket) end() frame.Position { return t.start.Add(env.RoundUp(t.size)) }

func (t *Ticket) reachesPast(position frame.Position) bool { return t != nil && t.end() > position }

// buffers is the part of a Store that takes entries.
type buffers struct {
	// frames has every frame that is not yet synced, in order.
	frames []*Ticket
	// open is the last of frames, as long as it can take more entries.
	open *Ticket
	// next is where the next entry or frame goes.
	next frame.Position
	// chunks is in order of position, and chunk is the one that next lies in, if it is there.
	chunks  []*Chunk
	chunk   *Chunk
	arrived flush.Load
	// starved means that an entry is waiting for buffered ones to be written.
	starved bool
	// justRolled means that the active segment holds only its checkpoint.
	justRolled bool
}

// Admit makes room for entries of size bytes in all, rolling the segment if it must.
func (s *Store) Admit(size int) error {
	if s.err != nil {
		return s.err
	}
	// The end of a segment is kept for reservations and witnesses, which a full disk must not stop.
	// An entry that no segment could hold gets one to itself, and makes its file longer.
	if limit := s.capacity - min(s.capacity/16, 1<<20); s.endAfter(size) > limit && !s.justRolled {
		if err := s.Roll(); err != nil {
			return err
		}
	}
	unwritten := s.written < len(s.frames)
	if s.buffered().Bytes >= s.config.BufferBytes || unwritten && !s.chunkHolds(size) && !s.config.Cache.makeRoom(s.chunkBytes(size)) {
		markBuffersFull.Hit()
		s.starved = true
		s.schedule()
		return ErrBusy
	}
	return nil
}

// Fits reports whether a small entry can be appended without Admit.
func (s *Store) Fits(payloadBytes int) bool {
	return s.err == nil && s.endAfter(frame.EntryBytes(payloadBytes)) <= s.capacity
}

// endAfter is the furthest that the segment can reach with size more bytes of entries.
func (s *Store) endAfter(size int) int64 {
	return env.RoundUp(s.next.Offset()) + env.RoundUp(int64(frame.HeaderBytes+size))
}

// Append copies an entry into the buffer. Records is how many it counts for towards the cap.
func (s *Store) Append(entry frame.Entry, payload []byte, records int64) (*Ticket, frame.Position) {
	assert.That(s.err == nil, "a fenced store is given no entries")
	size := frame.EntryBytes(len(payload))
	if s.open != nil && (!s.chunkHolds(size) || s.wouldStraddle(size)) {
		s.closeFrame()
	}
	if s.open == nil {
		s.openFrame(size, entry.Time)
	}
	f, position := s.open, s.next
	into := f.bytes[f.size : f.size+size]
	entry.Put(into, payload, s.id, position)
	f.chain = f.chain.With(into)
	s.extend(size)
	s.justRolled = entry.Kind == frame.Checkpoint

	if records > 0 {
		if f.load.Bytes == 0 {
			f.load.Since = s.env.Clock.Now()
		}
		f.load.Records, f.load.Bytes = f.load.Records+records, f.load.Bytes+int64(len(payload))
		s.arrived.Records, s.arrived.Bytes = s.arrived.Records+records, s.arrived.Bytes+int64(len(payload))
	}
	s.schedule()
	return f, position
}

// Cut makes the next entry begin a new frame.
func (s *Store) Cut() { s.closeFrame() }

// wouldStraddle keeps the entries before a stripe's end out of the frame that crosses it, so
// that their acks need not wait for the next stripe to fill.
func (s *Store) wouldStraddle(size int) bool {
	file := cmp.Or(s.nextFile, s.file)
	if s.align == 0 || file == nil {
		return false
	}
	last := s.next.Offset() + file.StripeOffset() - 1
	return last/s.align != (last+int64(size))/s.align
}

func (s *Store) chunkHolds(size int) bool {
	if s.open == nil {
		size += frame.HeaderBytes
	}
	return s.chunk != nil && s.chunk.used+size <= len(s.chunk.buffer.Bytes)
}

// chunkBytes keeps a chunk small beside the cache, which is evicted a chunk at a time.
func (s *Store) chunkBytes(size int) int {
	return max(frame.HeaderBytes+size, int(min(s.config.BufferBytes, s.config.Cache.pool.Limit()/8, s.config.SegmentBytes)))
}

func (s *Store) openFrame(size int, time meta.Timestamp) {
	if !s.chunkHolds(size) {
		cache, bytes := s.config.Cache, s.chunkBytes(size)
		if !cache.makeRoom(bytes) {
			// Other stores hold all of it. Waiting for them could mean waiting for a dead disk.
			markOverdraft.Hit()
			bytes = frame.HeaderBytes + size
		}
		s.chunk = &Chunk{store: s, buffer: cache.pool.Take(bytes), start: s.next}
		s.chunks, cache.chunks = append(s.chunks, s.chunk), append(cache.chunks, s.chunk)
	}
	s.chunk.unwritten++
	s.open = &Ticket{level: setting.Memory, start: s.next, bytes: s.chunk.buffer.Bytes[s.chunk.used:], chunk: s.chunk,
		time: time, capacity: s.capacity, before: s.arrived}
	s.frames = append(s.frames, s.open)
	s.extend(frame.HeaderBytes)
}

func (s *Store) extend(size int) {
	s.open.size += size
	s.chunk.used += size
	s.next = s.next.Add(size)
	active := &s.list[len(s.list)-1]
	active.bytes = max(active.bytes, env.RoundUp(s.next.Offset()))
}

func (s *Store) closeFrame() {
	f := s.open
	if f == nil {
		return
	}
	f.bytes = f.bytes[:env.RoundUp(f.size)]
	clear(f.bytes[f.size:])
	f.chunk.used += len(f.bytes) - f.size
	s.next, s.open = f.end(), nil
}

// witness appends an empty frame. Its header proves that the frames before it were synced, so
// that damage to them is not mistaken for a torn tail.
func (s *Store) witness() {
	s.unwitnessed = false
	// A file that an outsize entry has made longer may grow by one more block.
	if s.open == nil && (s.endAfter(0) <= s.capacity || s.next.Offset() > s.capacity) {
		s.openFrame(0, s.wall())
		s.wantAll(forStore)
	}
}

func (s *Store) wall() meta.Timestamp { return meta.TimestampOf(s.env.Clock.Wall()) }

// loadFrom is the data in frames[at:].
func (s *Store) loadFrom(at int) flush.Load {
	for _, f := range s.frames[at:] {
		if f.load.Bytes > 0 {
			return flush.Load{Records: s.arrived.Records - f.before.Records, Bytes: s.arrived.Bytes - f.before.Bytes, Since: f.load.Since}
		}
	}
	return flush.Load{}
}

func (s *Store) buffered() flush.Load { return s.loadFrom(s.sent) }
