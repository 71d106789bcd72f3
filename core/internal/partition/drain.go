package partition

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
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
	command, own := meta.Drain{Directory: d.id, Cancel: cancel}, s.master.State().OwnStores(d.id)
	for range own {
		command.Stores = append(command.Stores, meta.StoreID(s.env.Rand.Uint64()|1))
	}
	if err := s.propose(t, meta.Command{Drain: &command}); err != nil {
		return fmt.Errorf("drain %s: %w", name, err)
	}
	for _, store := range own {
		s.changed(store.Topic)
	}
	s.env.Tasks.Go(s.evacuate)
	return nil
}

// evacuate moves partitions for as long as any is on a store that drains.
func (s *Set) evacuate(t *env.Task) {
	if s.evacuating || s.tier == nil {
		return
	}
	s.evacuating = true
	for !s.closed && s.fence == nil {
		leaving := slices.DeleteFunc(s.All(), func(p *Partition) bool { return !p.leaves() || p.upload.moving })
		if len(leaving) == 0 {
			break
		}
		// Most of it is uploaded while writes go on, so that the pause is short.
		leaving = slices.DeleteFunc(leaving, func(p *Partition) bool { return p.Stuck() != nil })
		if !s.awaitSecured(t, leaving, time.Minute) || !s.move(t, leaving) {
			t.Sleep(s.env.Clock, moveRetry)
		}
	}
	s.evacuating = false
}

func (p *Partition) leaves() bool {
	record := p.log.set.master.State().Store(p.placement.Store)
	return !p.closed && record != nil && record.Draining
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
		if len(moves) > 0 && s.propose(t, meta.Command{Move: moves}) != nil {
			// It may yet apply, after a restart, and would then strand whatever was written since.
			return false
		}
	}
	for _, p := range leaving {
		p.upload.moving = false
	}
	for _, l := range slices.Clone(s.logs) {
		moved = l.letGo() || moved
	}
	if !moved {
		markMoveGivenUp.Hit()
	}
	return moved
}

// letGo reopens the partitions that the master has placed on another store.
func (l *log) letGo() bool {
	gone := l.remove(func(p *Partition) bool { return p.placement.Store != l.store.ID() })
	var topics []meta.TopicID
	for _, p := range gone {
		markMoved.Hit()
		p.close(source.ErrClosed)
		topics = append(topics, p.Key.Topic)
	}
	slices.SortFunc(topics, meta.TopicID.Compare)
	for _, id := range slices.Compact(topics) {
		l.set.changed(id)
	}
	return len(gone) > 0
}
