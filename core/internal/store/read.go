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
	return t.Do(func(done func(error)) { s.files.read(s.IndexName(segment), buffer, offset, done) })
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

// Probe reads a block that is always there. If that works, an error on another block is a bad
// sector and not a failing device.
func (s *Store) Probe(t *env.Task) error {
	buffer := env.NewBuffer(env.BlockBytes)
	return t.Do(func(done func(error)) { s.Read(buffer, frame.At(s.Active(), 0), done) })
}
