package store

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
)

var markTornCheckpoint = cover.New("store: recovery erases a torn checkpoint")

// Start begins writing. When it returns, the end that recovery chose is durable.
func (s *Store) Start(t *env.Task, owner Owner) error {
	s.owner = owner
	s.arrived.Since = s.env.Clock.Now()
	if err := s.start(t); err != nil {
		return fmt.Errorf("start %s: %w", s, err)
	}
	return nil
}

func (s *Store) start(t *env.Task) error {
	blank := s.file == nil
	if s.identityMissing {
		// A store with segments can do without the file, which a full disk would refuse.
		if err := s.writeIdentity(t); err != nil && blank {
			return err
		}
	}
	if err := s.removeStrayIndexes(t); err != nil {
		return err
	}
	if err := s.recycleBeyondEnd(t); err != nil {
		return err
	}
	if blank {
		return s.RollNow(t)
	}
	if s.tornCheckpoint {
		if err := s.eraseCheckpoint(t, s.Active()+1); err != nil {
			return err
		}
	}
	// This frame overwrites the first of any that were cut off, and disowns the others.
	s.witness()
	err := s.Drain(t)
	s.afterCheckpoint()
	return err
}

// eraseCheckpoint wipes the header of one that was cut off. The next attempt at that place is
// mostly the same bytes, so if it too were torn it could make this one whole. Recovery would
// then begin there, and never see what had been written in between.
func (s *Store) eraseCheckpoint(t *env.Task, id frame.Segment) error {
	markTornCheckpoint.Hit()
	file, err := open(t, s.config.Disk, s.fileName(id, logSuffix))
	if err != nil {
		return err
	}
	return overwrite(t, file, env.NewBuffer(env.BlockBytes))
}

// recycleBeyondEnd renames the files beyond a lost end. The log will reach their numbers again,
// and until then they would report the same loss at every start.
func (s *Store) recycleBeyondEnd(t *env.Task) error {
	for _, id := range s.beyondEnd {
		log, free := s.fileName(id, logSuffix), s.fileName(id, freeSuffix)
		if err := rename(t, s.config.Disk, log, free); err != nil {
			return err
		}
		s.files.forget(log)
		s.recycled = slices.Insert(s.recycled, 0, free)
	}
	s.beyondEnd = nil
	return nil
}

func (s *Store) removeStrayIndexes(t *env.Task) error {
	for _, id := range s.indexed {
		if id >= s.Active() || s.place(id) < 0 {
			if err := remove(t, s.config.Disk, s.IndexName(id)); err != nil {
				return err
			}
		}
	}
	s.indexed = nil
	return nil
}
