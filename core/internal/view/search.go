package view

import (
	"errors"
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// A question about a view is given up after searchChunksMax chunks, or after searchMax.
	searchChunksMax = 64
	searchMax       = time.Second
	searchPause     = 5 * time.Millisecond
	// tailFirst is how many offsets the search for the last match begins with.
	tailFirst = 256
)

// ErrTooFar is the answer to a question that has no safe estimate.
var ErrTooFar = errors.New("the view has too many records to look through: ask by a time")

var markGivenUp = cover.New("view: a search reaches its bound")

// search is the effort that one question may take.
type search struct {
	*Partition
	t        *env.Task
	deadline env.Instant
	cost     int
}

func (p *Partition) newSearch(t *env.Task) *search {
	return &search{Partition: p, t: t, deadline: p.set.env.Clock.Now().Add(searchMax)}
}

// visitor sees each match on a worker, until it returns false.
type visitor struct {
	visit   func(*record) bool
	stopped bool
}

func (v *visitor) prepare() bool { return !v.stopped }

func (v *visitor) take(_ *chunk, r *record) bool {
	v.stopped = !v.visit(r)
	return !v.stopped
}

// run gives how far it got, which is stop unless visit or the search's bound ended it.
func (s *search) run(from, stop meta.Offset, visit func(*record) bool) (meta.Offset, error) {
	v := &visitor{visit: visit}
	way := &scan{Partition: s.Partition, t: s.t, gatherer: v, at: from, stop: stop, cost: s.cost}
	for clock := s.set.env.Clock; !way.finished() && !v.stopped; {
		if way.cost >= searchChunksMax*s.set.chunks.chunkBytes() || clock.Now() >= s.deadline {
			markGivenUp.Hit()
			break
		}
		goOn, err := way.step()
		if err != nil && !errors.Is(err, source.ErrOutOfRange) {
			return way.at, err
		}
		if !goOn && !v.stopped {
			s.t.Sleep(clock, searchPause)
		}
	}
	s.cost = way.cost
	return min(way.at, stop), nil
}

// Tail follows the last match. It looks back over ever longer stretches, and past its bound gives End.
func (p *Partition) Tail(t *env.Task) (meta.Offset, error) {
	s, end := p.newSearch(t), p.End()
	for stop, width := end, meta.Offset(tailFirst); ; width = min(4*width, math.MaxInt32) {
		start := p.Placement().Start
		if known, found := p.barren.at(stop - 1); found && known.afterMatch {
			return max(known.from, start), nil
		} else if found {
			stop = known.from
		}
		if gap, lost := p.Placement().GapAt(stop - 1); lost {
			p.barren.add(stretch{from: gap.First, to: stop})
			stop = gap.First
		}
		if stop <= start {
			return start, nil
		}
		from, last := max(start, stop-width), meta.Offset(-1)
		reached, err := s.run(from, stop, func(r *record) bool { last = r.offset; return true })
		switch {
		case err != nil || reached < stop:
			return end, err
		case last >= 0:
			return max(last+1, p.Placement().Start), nil
		}
		stop = from
	}
}

// FirstAt finds the first match whose timestamp is at least time. Past its bound it gives how far
// it has looked, from where a consumer misses no such match.
func (p *Partition) FirstAt(t *env.Task, time meta.Timestamp) (found batch.Found, ok bool, err error) {
	first, exists, err := p.base.FirstAt(t, time)
	if !exists || err != nil {
		return found, false, err
	}
	end := p.End()
	reached, err := p.newSearch(t).run(first.Offset, end, func(r *record) bool {
		found, ok = batch.Found{Offset: r.offset, Time: r.time, Epoch: r.epoch}, r.time >= time
		return !ok
	})
	if !ok && reached < end {
		found, ok = p.foundAt(reached, time), true
	}
	return found, ok && err == nil, err
}

// Latest finds the first match that has the highest timestamp.
func (p *Partition) Latest(t *env.Task) (found batch.Found, ok bool, err error) {
	end := p.End()
	reached, err := p.newSearch(t).run(p.Placement().Start, end, func(r *record) bool {
		if r.time >= 0 && (!ok || r.time > found.Time) {
			found, ok = batch.Found{Offset: r.offset, Time: r.time, Epoch: r.epoch}, true
		}
		return true
	})
	if err == nil && reached < end {
		err = ErrTooFar
	}
	return found, ok && err == nil, err
}

// Lag counts the matches from an offset on. Past its bound it takes the rest to be like what it has seen.
func (p *Partition) Lag(t *env.Task, offset meta.Offset) (source.Lag, error) {
	placement, end := p.Placement(), p.End()
	from := min(placement.FirstKept(offset), end)
	var first meta.Offset
	var count int64
	reached, err := p.newSearch(t).run(from, end, func(r *record) bool {
		if count++; count == 1 {
			first = r.offset
		}
		return true
	})
	if err != nil || count == 0 && reached == end {
		return source.Lag{}, err
	}
	if count == 0 {
		first = reached
	}
	lag, err := p.base.Lag(t, first)
	if lag.Records, lag.Estimate = count, reached < end; lag.Estimate {
		seen, unseen := max(1, placement.KeptIn(from, reached)), placement.KeptIn(reached, end)
		lag.Records += int64(math.Ceil(float64(max(count, 1)) / float64(seen) * float64(unseen)))
	}
	return lag, err
}
