package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/units"
)

const (
	scanWindowBytes = 4 * units.MiB
	// readTries tells a bad sector from a passing error.
	readTries = 6
	// badBlocksMax is how many unreadable blocks in one segment mean a failing device, from
	// which nothing should be concluded.
	badBlocksMax = 256
)

var (
	markBadBlock = cover.New("store: scan steps over an unreadable block")
	markGhost    = cover.New("store: scan discards a frame that an earlier recovery cut off")
)

// scanned is a frame whose header is sound.
type scanned struct {
	frame.Header
	items  []frame.Item
	intact bool
}

// scan is everything in some segments that looks like a frame of this store, in order.
type scan struct {
	frames     []scanned
	unreadable []frame.Position
	// foreign means that a segment begins with a frame of another store.
	foreign bool
}

// scanSegment looks at every block, because frames beyond a bad one decide what it means.
func (s *Store) scanSegment(t *env.Task, segment segment) (scan, error) {
	var found scan
	size := env.RoundUp(segment.bytes)
	buffer := s.config.Cache.borrow(int(min(size, scanWindowBytes, s.config.Cache.pool.Limit()/4)))
	defer func() { buffer.Release() }()

	for offset := int64(0); offset < size; {
		start := frame.At(segment.id, offset)
		window := buffer.Bytes[:min(int64(len(buffer.Bytes)), size-offset)]
		if err := s.readAround(t, window, start, &found); err != nil {
			return scan{}, err
		}
		var used, needed int
		var err error
		t.Work(s.env.Workers, func() { used, needed, err = found.parse(s, window, start, size) })
		if err != nil {
			return scan{}, err
		}
		if needed > len(buffer.Bytes) {
			buffer.Release()
			buffer = s.config.Cache.borrow(needed)
		}
		offset += int64(used)
	}
	return found, nil
}

// parse takes the frames in window. It stops before one that reaches beyond the window, and
// says how much room that one needs.
func (found *scan) parse(s *Store, window []byte, start frame.Position, fileBytes int64) (used, needed int, err error) {
	for used < len(window) {
		header, err := frame.ReadHeader(window[used:], s.id, start.Add(used))
		if errors.Is(err, frame.ErrNewer) {
			return 0, 0, err
		}
		step, size := env.BlockBytes, env.RoundUp(header.Size)
		switch {
		case err != nil && start.Add(used).Offset() == 0:
			_, err := frame.ReadHeader(window, 0, start)
			found.foreign = !errors.Is(err, frame.ErrNoFrame)
		case err != nil:
		case header.End().Offset() > fileBytes:
			found.frames = append(found.frames, scanned{Header: header, items: []frame.Item{frame.Hole(header.Position, size)}})
		case used+size > len(window):
			return used, size, nil
		default:
			items, intact := frame.Contents(header, window[used:])
			found.frames = append(found.frames, scanned{header, items, intact})
			if intact {
				step = size
			}
		}
		used += step
	}
	return used, 0, nil
}

// readAround fills window, with zeros in place of the blocks that cannot be read.
func (s *Store) readAround(t *env.Task, window []byte, start frame.Position, found *scan) error {
	name := s.fileName(start.Segment(), logSuffix)
	if len(window) > env.BlockBytes {
		err := t.Do(func(done func(error)) { s.Read(window, start, done) })
		if err == nil || errors.Is(err, env.ErrNotFound) {
			return err
		}
		half := env.RoundDown(len(window) / 2)
		if err := s.readAround(t, window[:half], start, found); err != nil {
			return err
		}
		return s.readAround(t, window[half:], start.Add(half), found)
	}
	// A block is given up only if others can be read between all the tries. While every read
	// fails, nothing is known of what the disk holds.
	var err error
	for range readTries {
		if err = t.Do(func(done func(error)) { s.Read(window, start, done) }); err == nil || errors.Is(err, env.ErrNotFound) {
			return err
		}
		if s.Probe(t) != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
	}
	markBadBlock.Hit()
	clear(window)
	if found.unreadable = append(found.unreadable, start); len(found.unreadable) > badBlocksMax {
		return fmt.Errorf("read %s: %w", name, err)
	}
	return nil
}

func (s *Store) readPatiently(t *env.Task, name string, buffer []byte, offset int64) (err error) {
	for range readTries {
		err = t.Do(func(done func(error)) { s.files.read(name, buffer, offset, done) })
		if err == nil || errors.Is(err, env.ErrNotFound) {
			break
		}
	}
	return err
}

// live returns the frames that no later writer has disowned.
func (found *scan) live() []scanned {
	type takeover struct {
		writer frame.Writer
		start  frame.Position
	}
	var takeovers []takeover
	for _, f := range found.frames {
		if this := (takeover{f.Writer, f.WriterStart}); !slices.Contains(takeovers, this) {
			takeovers = append(takeovers, this)
		}
	}
	return slices.DeleteFunc(slices.Clone(found.frames), func(f scanned) bool {
		ghost := slices.ContainsFunc(takeovers, func(later takeover) bool {
			return later.writer > f.Writer && later.start < f.End()
		})
		if ghost {
			markGhost.Hit()
		}
		return ghost
	})
}

// follow walks the log from start. A fault before synced is damage: it leaves a hole, and the
// walk goes on. A fault from synced on is the torn tail, and ends the log.
func follow(frames []scanned, start, synced frame.Position) (items []frame.Item, end frame.Position) {
	end = start
	for _, f := range frames {
		// A segment's first frame is written once the segment before it is synced to its end.
		adjacent := f.Position == end || f.Position.Offset() == 0 && f.Synced == end
		switch {
		case f.Position < end:
			continue
		case adjacent && (f.intact || f.Position < synced):
		case f.Position < synced || f.Position == synced && f.intact:
			items = append(items, holeBetween(end, f.Position))
		default:
			return closeHole(items, end, synced)
		}
		items, end = append(items, f.items...), f.End()
	}
	return closeHole(items, end, synced)
}

func closeHole(items []frame.Item, end, synced frame.Position) ([]frame.Item, frame.Position) {
	if end < synced {
		return append(items, holeBetween(end, synced)), synced
	}
	return items, end
}

func holeBetween(from, to frame.Position) frame.Item {
	if from.Segment() != to.Segment() {
		return frame.Hole(from, unknownBytes)
	}
	return frame.Hole(from, int(to-from))
}

// unknownBytes is the size of a hole whose end is not known.
const unknownBytes = 1<<31 - 1

// Rescan reads back the entries of a sealed segment, so that its index can be rebuilt.
func (s *Store) Rescan(t *env.Task, id frame.Segment) ([]frame.Item, error) {
	at := s.place(id)
	if at < 0 {
		return nil, env.ErrNotFound
	}
	found, err := s.scanSegment(t, s.list[at])
	if err != nil {
		return nil, err
	}
	frames := found.live()
	if len(frames) == 0 {
		return nil, nil
	}
	items, _ := follow(frames, frame.At(id, 0), frames[len(frames)-1].End())
	return items, nil
}
