package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
)

const (
	recycledMax     = 4
	spareRetryPause = time.Second
)

var (
	markRecycled = cover.New("store: a freed segment is written over")
	markFull     = cover.New("store: no room for a spare")
)

type segment struct {
	id    frame.Segment
	bytes int64
}

// segments is the part of a Store that knows its files.
type segments struct {
	// list ends with the active segment, the one that takes new entries.
	list []segment
	// capacity is the durable length of the active segment's file.
	capacity int64
	// checkpointed is the latest segment whose checkpoint is synced.
	checkpointed frame.Segment
	// checkpointBytes is the size of the latest checkpoint that this writer made.
	checkpointBytes int64
	recycled        []string

	// spare is ready to become the active segment.
	spare      env.File
	spareBytes int64
	// spareExists means that a file already has the spare's name.
	spareExists bool
	preparing   bool
	// spareErr is why the last attempt to prepare a spare failed.
	spareErr error
	// chores counts the tasks that are changing files.
	chores int

	// What Open found and Start has to put right.
	indexed, beyondEnd              []frame.Segment
	identityMissing, tornCheckpoint bool
}

// Active is the segment that takes new entries.
func (s *Store) Active() frame.Segment { return s.next.Segment() }

// Checkpointed is the latest segment whose checkpoint is synced. Recovery needs none before it.
func (s *Store) Checkpointed() frame.Segment { return s.checkpointed }

// Synced is the position below which every entry is synced.
func (s *Store) Synced() frame.Position { return s.synced }

// Sealed lists the segments before the active one.
func (s *Store) Sealed() (ids []frame.Segment) {
	for _, segment := range s.list {
		if segment.id < s.Active() {
			ids = append(ids, segment.id)
		}
	}
	return ids
}

// Full reports whether the store has no spare and cannot make one.
func (s *Store) Full() bool { return s.spareErr != nil }

func (s *Store) place(id frame.Segment) int {
	at, found := slices.BinarySearchFunc(s.list, id, func(s segment, id frame.Segment) int { return cmp.Compare(s.id, id) })
	if !found {
		return -1
	}
	return at
}

// Roll begins a new segment, or returns why it cannot yet.
func (s *Store) Roll() error {
	switch {
	case s.err != nil:
		return s.err
	case s.spare == nil && s.spareErr != nil:
		return s.spareErr
	case s.spare == nil:
		s.wantAll(forStore) // The spare is prepared once the last checkpoint is synced.
		s.prepareSpare()
		return ErrBusy
	}
	s.closeFrame()
	s.wantAll(forStore)
	next := s.Active() + 1
	checkpoint := s.owner.Checkpoint(next)

	s.list = append(s.list, segment{next, s.spareBytes})
	s.next, s.capacity, s.checkpointBytes = frame.At(next, 0), s.spareBytes, int64(len(checkpoint))
	s.nextFile, s.spare, s.chunk = s.spare, nil, nil
	s.Append(frame.Entry{Kind: frame.Checkpoint, Time: s.wall()}, checkpoint, 0)
	s.closeFrame()
	return nil
}

// RollNow begins a new segment and waits until its checkpoint is synced.
func (s *Store) RollNow(t *env.Task) error {
	err := ErrBusy
	if fenced := s.await(t, func() bool { err = s.Roll(); return !errors.Is(err, ErrBusy) }); fenced != nil {
		return fenced
	}
	if err != nil {
		return err
	}
	return s.Drain(t)
}

// AwaitSpare waits until the next segment is allocated, or returns why it cannot be.
func (s *Store) AwaitSpare(t *env.Task) error {
	return cmp.Or(s.await(t, func() bool { return !s.preparing }), s.spareErr)
}

func (s *Store) afterCheckpoint() {
	for s.config.Ring && s.list[0].id < s.checkpointed {
		s.recycled = append(s.recycled, s.fileName(s.list[0].id, logSuffix))
		s.list = s.list[1:]
	}
	s.prepareSpare()
}

func (s *Store) prepareSpare() {
	blank := s.checkpointed == 0 && s.file == nil && s.nextFile == nil
	if s.preparing || s.spare != nil || s.err != nil || s.checkpointed != s.Active() && !blank {
		return
	}
	s.preparing = true
	s.chore(func(t *env.Task) {
		err := s.makeSpare(t)
		s.preparing = false
		if err == nil {
			if s.spareErr != nil {
				s.env.Log.Info("a store has room again", "store", s.config.Name, "directory", s.config.Disk.Name())
			}
			s.spareErr = nil
			return
		}
		markFull.Hit()
		if s.spareErr == nil {
			s.env.Log.Warn("a store has no room for its next segment, and will refuse writes once the current one is full",
				"store", s.config.Name, "directory", s.config.Disk.Name(), "cause", err)
			s.env.Clock.After(spareRetryPause, s.retrySpare)
		}
		s.spareErr = fmt.Errorf("%w: %s: %w", ErrFull, s, err)
	})
}

func (s *Store) retrySpare() {
	if s.spareErr != nil && s.err == nil {
		s.prepareSpare()
		s.env.Clock.After(spareRetryPause, s.retrySpare)
	}
}

// makeSpare leaves the next segment's file allocated, with its size and name durable.
func (s *Store) makeSpare(t *env.Task) error {
	disk, name := s.config.Disk, s.fileName(s.Active()+1, logSuffix)
	// A large checkpoint gets a large segment, so that most of what is written is still data.
	size := max(s.config.SegmentBytes, env.RoundUp(8*s.checkpointBytes))
	file, created, err := s.openSpare(t, name, size)
	if err != nil {
		return err
	}
	err = t.Do(func(done func(error)) { file.Allocate(size, done) })
	if errors.Is(err, env.ErrNoSpace) && size > s.config.SegmentBytes {
		size = s.config.SegmentBytes
		err = t.Do(func(done func(error)) { file.Allocate(size, done) })
	}
	if err == nil {
		if err = t.Do(file.Sync); err == nil {
			err = t.Do(disk.SyncNames)
		}
		if err != nil && !errors.Is(err, env.ErrNoSpace) {
			s.Fence(fmt.Errorf("sync %s: %w", name, err))
		}
	}
	if err != nil {
		file.Close()
		s.spareExists = !created || remove(t, disk, name) != nil
		return err
	}
	s.spare, s.spareBytes, s.spareExists = file, size, false
	return nil
}

func (s *Store) openSpare(t *env.Task, name string, size int64) (file env.File, created bool, err error) {
	disk := s.config.Disk
	if !s.spareExists && len(s.recycled) > 0 {
		old := s.recycled[0]
		s.recycled = s.recycled[1:]
		if err := rename(t, disk, old, name); err != nil {
			if !errors.Is(err, env.ErrNotFound) {
				s.recycled = append(s.recycled, old)
			}
			return nil, false, err
		}
		markRecycled.Hit()
		s.files.forget(old)
		s.spareExists = true
	}
	s.files.forget(name)
	if s.spareExists {
		file, err = open(t, disk, name)
		s.spareExists = !errors.Is(err, env.ErrNotFound)
		return file, false, err
	}
	// Data stops a segment short of a full disk, which leaves room for indexes and metadata.
	if space, err := env.Await(t, disk.Space); err == nil && !s.config.Ring && len(s.list) > 0 && space.FreeBytes < 2*size {
		return nil, false, env.ErrNoSpace
	}
	file, err = create(t, disk, name)
	return file, true, err
}

// Free gives up a segment before Checkpointed. It may come back after a crash, without its index.
func (s *Store) Free(t *env.Task, id frame.Segment) error {
	at := s.place(id)
	assert.That(at >= 0 && id < s.checkpointed, "a segment is freed only behind a synced checkpoint")
	if s.err != nil {
		return s.err
	}
	s.list = slices.Delete(s.list, at, at+1)
	s.chores++
	err := s.discardOrRetry(t, id)
	s.choreDone()
	return err
}

// discardOrRetry keeps at it, since nothing else remembers the segment until the next recovery.
func (s *Store) discardOrRetry(t *env.Task, id frame.Segment) error {
	err := s.discard(t, id)
	if err != nil && !errors.Is(err, env.ErrNotFound) {
		s.env.Clock.After(spareRetryPause, func() {
			if s.err == nil {
				s.chore(func(t *env.Task) { _ = s.discardOrRetry(t, id) })
			}
		})
	}
	s.prepareSpare()
	return err
}

func (s *Store) discard(t *env.Task, id frame.Segment) error {
	disk, log, free := s.config.Disk, s.fileName(id, logSuffix), s.fileName(id, freeSuffix)
	defer s.files.forget(log)
	defer s.files.forget(s.IndexName(id))
	if err := remove(t, disk, s.IndexName(id)); err != nil {
		return err
	}
	// On a full disk the space is worth more than the head start: another store may need it.
	if len(s.recycled) >= recycledMax || s.Full() && len(s.recycled) > 0 {
		return remove(t, disk, log)
	}
	if err := rename(t, disk, log, free); err != nil {
		return err
	}
	s.recycled = append(s.recycled, free)
	return nil
}

// chore runs a task that Close waits for.
func (s *Store) chore(body func(*env.Task)) {
	s.chores++
	s.env.Tasks.Go(func(t *env.Task) {
		body(t)
		s.choreDone()
	})
}

func (s *Store) choreDone() {
	s.chores--
	s.progress()
}

func (s *Store) closeSegments() {
	for _, file := range []env.File{s.file, s.nextFile, s.spare} {
		if file != nil {
			file.Close()
		}
	}
	s.file, s.nextFile, s.spare = nil, nil, nil
}
