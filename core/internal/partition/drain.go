package partition

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// pauseMax is how long writes are refused for a move before it is given up for now.
	pauseMax  = 5 * time.Second
	movePoll  = 10 * time.Millisecond
	moveRetry = time.Second
)

var (
	markMoved       = cover.New("partition: moves to another store through the tier")
	markMoveGivenUp = cover.New("partition: a move is given up, and writes go on")
)

// Drain begins to move a directory's partitions to the others, or with cancel stops that.
func (s *Set) Drain(t *env.Task, name string, cancel bool) error {
	d, err := s.directoryNamed(name)
	if err != nil {
		return err
	}
	if s.tier == nil {
		return errors.New("partitions move through the tier, and this broker has none")
	}
	if err := s.propose(t, meta.Command{Drain: &meta.Drain{Directory: d.id, Cancel: cancel}}); err != nil {
		return fmt.Errorf("drain %s: %w", name, err)
	}
	return nil
}

func (s *Set) evacuateSoon() {
	if !s.evacuating && s.tier != nil {
		s.evacuating = true
		s.env.Clock.After(0, func() { s.env.Tasks.Go(s.evacuate) })
	}
}

// Leaving reports whether any partition has yet to move away.
func (s *Set) Leaving() bool { return slices.ContainsFunc(s.All(), (*Partition).leaves) }

// evacuate moves partitions for as long as the master wants any elsewhere.
func (s *Set) evacuate(t *env.Task) {
	for !s.closed && s.fence == nil {
		leaving := slices.DeleteFunc(s.All(), func(p *Partition) bool { return !p.leaves() || p.upload.moving })
		if len(leaving) == 0 {
			break
		}
		// Most of it is uploaded while writes go on, so that the pause is short.
		leaving = slices.DeleteFunc(leaving, func(p *Partition) bool { return p.Stuck() != nil })
		if !s.master.State().HasRoom() || !s.awaitSecured(t, leaving, time.Minute) || !s.move(t, leaving) {
			t.Sleep(s.env.Clock, moveRetry)
		}
	}
	s.evacuating = false
}

func (p *Partition) leaves() bool {
	return !p.closed && p.log.set.master.State().Leaves(p.topic.record, p.placement)
}

func (s *Set) awaitSecured(t *env.Task, partitions []*Partition, limit time.Duration) bool {
	ends := make([]meta.Offset, len(partitions))
	for i, p := range partitions {
		ends[i] = p.Need()
	}
	deadline := s.env.Clock.Now().Add(limit)
	for i, p := range partitions {
		for !p.closed && (!p.IsSecured(ends[i]) || p.upload.moving && len(p.pending) > 0) {
			if s.env.Clock.Now() >= deadline || p.Stuck() != nil {
				return false
			}
			t.Sleep(s.env.Clock, movePoll)
		}
	}
	return true
}

// move refuses writes, uploads the tails and reopens the partitions from the tier.
func (s *Set) move(t *env.Task, leaving []*Partition) (moved bool) {
	leaving = slices.DeleteFunc(leaving, func(p *Partition) bool { return !p.leaves() })
	for _, p := range leaving {
		p.upload.moving = true
	}
	if s.awaitSecured(t, leaving, pauseMax) && len(leaving) > 0 {
		var moves []meta.Move
		for _, p := range leaving {
			if !p.closed {
				moves = append(moves, meta.Move{Key: p.Key, End: p.state.End, Producers: []byte(p.producers.Text())})
			}
		}
		for _, l := range s.logs {
			l.giveBack(func(p *Partition) bool { return p.upload.moving })
		}
		var err error
		if len(moves) > 0 {
			err = s.propose(t, meta.Command{Move: moves})
		}
		if errors.Is(err, meta.ErrUnavailable) && !errors.Is(err, meta.ErrNotSent) {
			// It may yet apply, after a restart, and would then strand whatever was written since.
			return false
		}
	}
	for _, p := range leaving {
		p.upload.moving, moved = false, moved || p.closed
	}
	if moved {
		markMoved.Hit()
	} else {
		markMoveGivenUp.Hit()
	}
	return moved
}
