package store

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
)

// Read fills buffer from the disk. The position is on a block.
func (s *Store) Read(buffer []byte, position frame.Position, done func(error)) {
	s.files.read(s.fileName(position.Segment(), logSuffix), buffer, position.Offset(), done)
}

// ReadIndex fills buffer from a segment's index file.
func (s *Store) ReadIndex(t *env.Task, segment frame.Segment, buffer []byte, offset int64) error {
	return s.readPatiently(t, s.IndexName(segment), buffer, offset)
}

// WriteIndex replaces a sealed segment's index file. A failure is harmless, since an index can
// always be rebuilt.
func (s *Store) WriteIndex(t *env.Task, segment frame.Segment, data []byte) error {
	if s.err != nil {
		return s.err
	}
	s.chores++
	name := s.IndexName(segment)
	err := writeFile(t, s.config.Disk, name, data)
	s.files.forget(name)
	if err != nil || s.place(segment) < 0 {
		_ = remove(t, s.config.Disk, name) // What stays is removed when the store is next opened.
	}
	s.choreDone()
	return err
}

// Probe reads one of a few blocks that are always there. If that works, an error on another block
// is a bad sector and not a failing device.
func (s *Store) Probe(t *env.Task) (err error) {
	buffer := env.NewBuffer(env.BlockBytes)
	names := []string{s.config.Name + identitySuffix, s.fileName(s.list[len(s.list)-1].id, logSuffix)}
	for _, name := range names {
		for _, offset := range []int64{0, env.BlockBytes} {
			if err = t.Do(func(done func(error)) { s.files.read(name, buffer, offset, done) }); err == nil {
				return nil
			}
		}
	}
	return err
}
