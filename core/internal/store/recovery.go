package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markTornTail        = cover.New("store: recovery cuts a torn tail")
	markOlderCheckpoint = cover.New("store: recovery goes back to an older checkpoint")
	markMissingEnd      = cover.New("store: recovery finds the end of the log missing")
)

// Found is what a store held when it was opened.
type Found struct {
	// Blank means that the store has no frames: it is new, or all of it is gone.
	Blank bool
	// Items begins with the last checkpoint that can be read, or else with a hole.
	Items []frame.Item
	// Cut is what the intact frames beyond a torn tail hold. It is not part of the log.
	Cut []frame.Item
	// Time is no later than the arrival of anything that was cut off.
	Time meta.Timestamp
}

// Open recovers a store and writes nothing, so it needs no space and can be interrupted. The
// owner replays what was found, records any loss, and then calls Start.
func Open(t *env.Task, config Config) (*Store, Found, error) {
	s := &Store{config: config, env: config.Env, files: &files{disk: config.Disk}}
	found, err := s.recover(t)
	if err != nil {
		s.files.closeAll()
		s.closeSegments()
		return nil, Found{}, fmt.Errorf("open %s: %w", s, err)
	}
	return s, found, nil
}

func (s *Store) recover(t *env.Task) (found Found, err error) {
	// After a process is killed, names and data can be visible that a power cut would still
	// take away. Sync before trusting either.
	if err := t.Do(s.config.Disk.SyncNames); err != nil {
		return Found{}, fmt.Errorf("sync the directory: %w", err)
	}
	if err := s.syncFile(t, s.config.Name+identitySuffix); err != nil && !errors.Is(err, env.ErrNotFound) {
		return Found{}, err
	}
	if err := s.listFiles(t); err != nil {
		return Found{}, err
	}
	if s.identityMissing, err = s.identify(t); err != nil {
		return Found{}, err
	}
	seen, first, err := s.scanBack(t)
	if err != nil {
		return Found{}, err
	}
	found = s.findEnd(seen, first)
	if found.Blank {
		return found, nil
	}
	s.file, err = open(t, s.config.Disk, s.fileName(s.Active(), logSuffix))
	return found, err
}

func (s *Store) listFiles(t *env.Task) error {
	listing, err := list(t, s.config.Disk)
	for _, file := range listing {
		name, id, suffix, ok := parseName(file.Name)
		if !ok || name != s.config.Name {
			continue
		}
		switch suffix {
		case logSuffix:
			s.list = append(s.list, segment{id, file.Bytes})
		case indexSuffix:
			s.indexed = append(s.indexed, id)
		case freeSuffix:
			s.recycled = append(s.recycled, file.Name)
		}
	}
	return err
}

// scanBack scans from the newest segment to the first one that has a sound checkpoint.
func (s *Store) scanBack(t *env.Task) (seen scan, first frame.Segment, err error) {
	for _, segment := range slices.Backward(s.list) {
		if err := s.syncFile(t, s.fileName(segment.id, logSuffix)); err != nil {
			return scan{}, 0, err
		}
		earlier, err := s.scanSegment(t, segment)
		if err != nil {
			return scan{}, 0, err
		}
		if earlier.foreign && len(earlier.frames) == 0 {
			return scan{}, 0, fmt.Errorf("%w: %s and %s%s are files of two different stores",
				ErrForeign, s.fileName(segment.id, logSuffix), s.config.Name, identitySuffix)
		}
		if len(seen.frames) > 0 {
			markOlderCheckpoint.Hit()
		}
		if len(earlier.frames) > 0 {
			first = segment.id
		}
		seen = scan{frames: append(earlier.frames, seen.frames...), unreadable: append(earlier.unreadable, seen.unreadable...)}
		if live := seen.live(); len(live) > 0 && live[0].intact && live[0].Position == frame.At(segment.id, 0) {
			break
		}
	}
	return seen, first, nil
}

func (s *Store) syncFile(t *env.Task, name string) error {
	file, err := open(t, s.config.Disk, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := t.Do(file.Sync); err != nil {
		return fmt.Errorf("sync %s: %w", name, err)
	}
	return nil
}

// findEnd finds the end of the log, and sets the store up to go on from there.
func (s *Store) findEnd(seen scan, first frame.Segment) (found Found) {
	for _, f := range seen.frames {
		s.writerID = max(s.writerID, f.Writer)
	}
	s.writerID++

	frames, start := seen.live(), frame.At(first, 0)
	var synced, end frame.Position
	for _, f := range frames {
		synced = max(synced, f.Synced)
	}
	found.Items, end = follow(frames, start, max(synced, s.vouchedBySpare(frames)))
	if end == start {
		return s.beginBlank()
	}
	var capacity int64
	for _, f := range frames {
		if f.Position < end {
			found.Time, capacity = f.Time, f.Capacity
			continue
		}
		markTornTail.Hit()
		if f.intact {
			found.Cut = append(found.Cut, f.items...)
		}
	}
	lost := s.endIsMissing(end, capacity) || tailIsUnreadable(seen, end) && !s.hasOtherCopy(seen, end)
	s.resumeAt(end)
	s.tornCheckpoint = slices.ContainsFunc(seen.frames, func(f scanned) bool { return f.Position == frame.At(end.Segment()+1, 0) })
	if lost {
		markMissingEnd.Hit()
		found.Items = append(found.Items, frame.Hole(end, unknownBytes))
	}
	return found
}

// vouchedBySpare is the end of the last checkpoint that has a later file beside it. A spare is
// named only behind a synced checkpoint, so it is a witness when no frame has become one yet.
func (s *Store) vouchedBySpare(frames []scanned) frame.Position {
	for _, f := range frames {
		switch {
		case f.Position.Segment()+1 != s.list[len(s.list)-1].id:
		case f.Position.Offset() == 0:
			return f.End()
		default:
			return f.Position
		}
	}
	return 0
}

// endIsMissing reports whether the files show that the log once went on beyond end. A spare
// is named, and an index written, only behind the synced checkpoint of the segment between.
func (s *Store) endIsMissing(end frame.Position, capacity int64) bool {
	last, at := end.Segment(), s.place(end.Segment())
	return at < 0 || s.list[at].bytes < capacity || s.list[len(s.list)-1].id > last+1 ||
		len(s.indexed) > 0 && s.indexed[len(s.indexed)-1] >= last
}

// tailIsUnreadable reports whether the log ends only because its next frame cannot be read.
func tailIsUnreadable(seen scan, end frame.Position) bool {
	next := end.Add(env.BlockBytes)
	for _, f := range seen.frames {
		if f.Position == end {
			next = f.End()
		}
	}
	return slices.ContainsFunc(seen.unreadable, func(block frame.Position) bool { return end <= block && block < next })
}

// hasOtherCopy reports whether all that an unreadable tail may hide can be read elsewhere. A
// journal writes everything twice, so one bad block hides nothing that is not also in Found.Cut.
func (s *Store) hasOtherCopy(seen scan, end frame.Position) bool {
	beyond := slices.DeleteFunc(slices.Clone(seen.unreadable), func(block frame.Position) bool { return block < end })
	return s.config.Ring && len(beyond) == 1
}

// beginBlank arranges for the first segment to take the newest name that there is.
func (s *Store) beginBlank() Found {
	found, before := Found{Blank: true}, frame.Segment(0)
	if len(s.list) > 0 {
		before = s.list[len(s.list)-1].id - 1
	}
	if before > 0 {
		found.Items = []frame.Item{frame.Hole(0, unknownBytes)}
	}
	s.resumeAt(frame.At(before, 0))
	s.checkpointed = 0
	return found
}

func (s *Store) resumeAt(end frame.Position) {
	s.next, s.issued, s.synced, s.writerStart = end, end, end, end
	s.checkpointed = end.Segment()
	for len(s.list) > 0 && s.list[len(s.list)-1].id > end.Segment() {
		beyond := s.list[len(s.list)-1].id
		s.list = s.list[:len(s.list)-1]
		if beyond == end.Segment()+1 {
			s.spareExists = true
		} else {
			s.beyondEnd = append(s.beyondEnd, beyond)
		}
	}
	if at := s.place(end.Segment()); at >= 0 {
		s.capacity = env.RoundDown(s.list[at].bytes)
	}
}
