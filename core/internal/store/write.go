package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
)

var markHeldBack = cover.New("store: a partial stripe is held back")

// writer is the part of a Store that moves frames to the disk.
type writer struct {
	// file is the segment being written. After a roll, nextFile takes its place once all of
	// it is synced, so that a frame in one segment vouches for every segment before it.
	file, nextFile env.File
	writerID       frame.Writer
	writerStart    frame.Position

	// The first covered of frames are in the sync in flight, the first written are written,
	// and the first sent have been handed to the disk whole.
	covered, written, sent int
	// issued is the end of the last write begun, which may lie inside a frame.
	issued frame.Position
	// synced is the end of the last sync completed, and syncMark of the last one begun.
	synced, syncMark frame.Position
	writing, syncing bool

	// lastAwaited is the last frame whose write an ack waits for, and lastWanted the last that
	// must be synced.
	lastAwaited, lastWanted *Ticket
	// syncDue is why the frames written so far must be synced, if they must.
	syncDue reason
	syncBy  env.Instant
	align   int64

	unwitnessed               bool
	syncedAt                  env.Instant
	writeLatency, syncLatency time.Duration

	scheduled bool
	timer     env.Timer
	timerAt   env.Instant
	waiters   []func()
}

// write hands the disk what is buffered, or as much of it as makes whole stripes.
func (s *Store) write(overdue, full bool) {
	if s.sent == len(s.frames) || !s.reachSegment(s.frames[s.sent].start) {
		return
	}
	start, end := s.issued, s.writeEnd(overdue, full)
	if end <= start {
		return
	}
	if s.open != nil && s.open.start < end {
		s.closeFrame()
	}
	buffers := s.issue(end)
	if s.starved {
		s.env.Clock.After(0, s.progress) // The other buffer can fill while this one is written.
	}
	s.writing, s.starved = true, false
	s.stats.Writes++
	s.stats.WrittenBytes += int64(end - start)
	began := s.env.Clock.Now()
	s.file.Write(buffers, start.Offset(), func(err error) {
		s.writing = false
		if err != nil {
			s.Fence(fmt.Errorf("write: %w", err))
		} else {
			s.writeLatency = average(s.writeLatency, s.env.Clock.Now().Sub(began))
			s.writeDone()
		}
		s.progress()
	})
}

// reachSegment moves on to the next file if the frame at start is there and it is time.
func (s *Store) reachSegment(start frame.Position) bool {
	if start.Segment() == s.issued.Segment() {
		return true
	}
	if s.synced != s.issued {
		return false
	}
	if s.file != nil {
		s.file.Close()
	}
	s.file, s.nextFile, s.issued = s.nextFile, nil, start
	return true
}

func (s *Store) writeEnd(overdue, full bool) frame.Position {
	last := s.sent
	for last+1 < len(s.frames) && s.frames[last+1].start.Segment() == s.issued.Segment() {
		last++
	}
	end := s.frames[last].end()
	if s.align == 0 || overdue {
		return end
	}
	shift := s.file.StripeOffset()
	aligned := frame.At(end.Segment(), max(0, (end.Offset()+shift)/s.align*s.align-shift))
	if s.lastWanted.reachesPast(max(aligned, s.issued)) || full && aligned <= s.issued {
		return end
	}
	if aligned < end {
		markHeldBack.Hit()
	}
	return aligned
}

// issue completes the headers of the frames up to end and gathers their bytes.
func (s *Store) issue(end frame.Position) (buffers [][]byte) {
	var previous *Chunk
	for s.issued < end {
		f := s.frames[s.sent]
		if s.issued == f.start {
			frame.Header{Store: s.id, Position: f.start, Size: f.size, Capacity: f.capacity, Writer: s.writerID,
				WriterStart: s.writerStart, Chain: f.chain, Synced: s.synced, Time: f.time}.Put(f.bytes)
		}
		upTo := min(end, f.end())
		part := f.bytes[s.issued-f.start : upTo-f.start]
		if last := len(buffers) - 1; f.chunk == previous {
			buffers[last] = buffers[last][:len(buffers[last])+len(part)]
		} else {
			buffers = append(buffers, part)
		}
		previous, s.issued = f.chunk, upTo
		if upTo == f.end() {
			s.sent++
		}
	}
	return buffers
}

func (s *Store) writeDone() {
	for _, f := range s.frames[s.written:s.sent] {
		f.chunk.unwritten--
		f.level, f.bytes, f.chunk = setting.Written, nil, nil
		s.syncDue |= f.wanted
	}
	s.written = s.sent
	s.schedule()
}

// A sync vouches only for the writes that finished before it began, so it notes them now. By
// the time it completes, more will be written that a power cut can still erase.
func (s *Store) sync() {
	assert.That(s.written > 0, "only written frames are synced")
	s.stats.Syncs++
	if s.syncDue == forCap {
		s.stats.CapSyncs++
	}
	s.syncing, s.syncDue = true, 0
	s.covered, s.syncMark = s.written, s.frames[s.written-1].end()
	if s.covered == len(s.frames) {
		s.syncBy = 0
	}
	began := s.env.Clock.Now()
	s.file.Sync(func(err error) {
		s.syncing = false
		if err != nil {
			s.Fence(fmt.Errorf("sync: %w", err))
		} else {
			s.syncedAt = s.env.Clock.Now()
			s.syncLatency = average(s.syncLatency, s.syncedAt.Sub(began))
			s.measureSync(s.syncedAt.Sub(began))
			s.syncDone()
		}
		s.progress()
	})
}

func (s *Store) syncDone() {
	for _, f := range s.frames[:s.covered] {
		f.level = setting.Synced
		s.unwitnessed = s.unwitnessed || f.size > frame.HeaderBytes
	}
	s.frames = slices.Delete(s.frames, 0, s.covered)
	s.written, s.sent, s.covered = s.written-s.covered, s.sent-s.covered, 0
	s.synced = s.syncMark
	s.recountExposure()
	if s.synced.Segment() > s.checkpointed {
		s.checkpointed = s.synced.Segment()
		s.afterCheckpoint()
	}
	s.schedule()
}

func average(current, sample time.Duration) time.Duration {
	if current == 0 {
		return sample
	}
	return current + (sample-current)/8
}
