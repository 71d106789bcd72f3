package view

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// levelPoll is how often a reader that waits for records to reach the view's visibility looks again.
	levelPoll = 10 * time.Millisecond
	// readMax is how long a read goes on taking steps. Its fetch cannot be answered meanwhile, even if due.
	readMax = 100 * time.Millisecond
	// queuedMax is how long a read waits to begin, before it lets its fetch be answered without it.
	queuedMax = 2 * time.Second
)

var (
	markPassed       = cover.New("view: retention passes a reader that misses no known match")
	markMatchExpired = cover.New("view: a reader's next match has expired")
	markUnfinished   = cover.New("view: a read ends with no match and more to look through")
	markPutOff       = cover.New("view: a read is put off by a crowd")
	markWithheld     = cover.New("view: records wait for the view's visibility")
)

// Partition is one partition of a view.
type Partition struct {
	set  *Set
	view *view
	base *partition.Partition
	// barren is where the base is known to have no match.
	barren barren
	// shown is the furthest that End has been.
	shown meta.Offset
	// readBytes is about how much of the base inflates to a chunk, or zero before the first load.
	readBytes int

	watcher  source.Watcher
	watchers source.Watchers
	// used means since the last sweep, and nudging that the watchers are about to be told.
	used, nudging bool
}

var _ source.Source = (*Partition)(nil)

func newPartition(s *Set, v *view) *Partition {
	p := &Partition{set: s, view: v}
	p.watcher.Changed = p.watchers.Notify
	return p
}

// attach keeps what is known when the base is opened anew, since an offset is never used twice.
func (p *Partition) attach(base *partition.Partition) {
	if p.used = true; p.base != base {
		p.base, p.shown = base, 0
		p.watcher.Watch(base.Watchers())
	}
}

// Placement is the base's.
func (p *Partition) Placement() *meta.Partition { return p.base.Placement() }

// Watchers are told what the base's are, and when a read is worth repeating.
func (p *Partition) Watchers() *source.Watchers { return &p.watchers }

// End follows the last record of the base that has reached the view's visibility.
func (p *Partition) End() meta.Offset {
	p.shown = min(max(p.shown, p.base.EndAt(p.view.visibility)), p.base.End())
	return p.shown
}

// Watermark is End while there may be a match to find. Otherwise it follows the last match, so
// that a consumer which has that one knows that it has all.
func (p *Partition) Watermark() meta.Offset {
	end, start := p.End(), p.Placement().Start
	if known, found := p.barren.at(end - 1); found {
		end = known.from
	}
	if end <= start {
		return 0 // A consumer that retention has passed is at the end too.
	}
	return end
}

// Read is part of source.Source. It does a bounded amount of work. If that finds nothing, the
// watchers are told to read again, and the next read goes on from there.
func (p *Partition) Read(offset meta.Offset, limit int, reply *source.Reply, done func(source.Records, error)) {
	from, err := p.resume(offset)
	if err != nil || from >= p.End() {
		done(p.records(nil, from), err)
		return
	}
	gate, late := &p.set.reads, p.set.env.Clock.Now().Add(queuedMax)
	if from < p.Placement().Tier.Local {
		gate = &p.set.coldReads
	}
	gate.admit(p.due(from), func() {
		p.set.env.Tasks.Go(func(t *env.Task) {
			var batches []byte
			if p.set.env.Clock.Now() < late {
				out := &output{reply: reply, limit: limit, data: p.set.takeOutput()}
				batches, from, err = p.gather(t, from, out)
				p.set.keepOutput(out.data)
			} else {
				markPutOff.Hit()
				p.nudge(0)
			}
			gate.leave()
			done(p.records(batches, from), err)
		})
	})
}

// gather gives the next matches, and the offset at which to look for more.
func (p *Partition) gather(t *env.Task, from meta.Offset, out *output) (batches []byte, next meta.Offset, err error) {
	s := &scan{Partition: p, t: t, reply: out.reply, at: from, stop: p.End(), gatherer: out}
	goOn, clock := true, p.set.env.Clock
	for late := clock.Now().Add(readMax); goOn && err == nil && !s.finished() && !s.hasDoneEnough(len(out.data)) && clock.Now() < late; {
		goOn, err = s.step()
	}
	switch {
	case out.count == 0:
		if goOn && err == nil && !s.finished() {
			markUnfinished.Hit()
			p.nudge(0)
		}
		return nil, s.at, err
	case !out.isStillKept(p.Placement()):
		p.nudge(0)
		return nil, from, nil
	}
	if batches = out.deliver(); batches == nil {
		return nil, from, nil
	}
	return batches, s.at, nil
}

func (s *scan) hasDoneEnough(matchedBytes int) bool {
	size := s.set.chunks.chunkBytes()
	if matchedBytes > 0 {
		return matchedBytes >= size/8 || s.cost >= s.set.chunks.strideBytes(s.base.Key, s.at)
	}
	return s.cost >= 2*size
}

// resume gives where a consumer's read has to begin. One that reads a sparse view stays behind its
// last match for long, and would skip records if it were told that retention had passed it.
func (p *Partition) resume(offset meta.Offset) (meta.Offset, error) {
	if p.hasExpired(offset) {
		markMatchExpired.Hit()
		return 0, source.ErrOutOfRange
	}
	if start := p.Placement().Start; offset < start {
		markPassed.Hit()
		offset = start
	}
	return p.skipKnown(offset), p.base.CheckRead(offset)
}

// hasExpired reports whether an offset is negative, or a match from there on is known to be gone.
func (p *Partition) hasExpired(offset meta.Offset) bool {
	p.barren.forgetBelow(p.Placement().Start)
	return offset < p.barren.expired
}

// skipKnown passes over the offsets that are gone, or known to hold no match.
func (p *Partition) skipKnown(offset meta.Offset) meta.Offset {
	for end := p.End(); offset < end; {
		next := min(end, p.Placement().FirstKept(offset))
		if known, found := p.barren.at(next); found {
			next = known.to
		}
		if next == offset {
			break
		}
		p.barren.add(stretch{from: offset, to: next})
		offset = next
	}
	return offset
}

func (p *Partition) records(batches []byte, next meta.Offset) source.Records {
	if level := p.view.visibility; level > setting.Memory && p.End() < p.base.End() {
		markWithheld.Hit()
		p.base.Hasten(level)
		p.nudge(levelPoll)
	}
	records := source.Records{Bytes: len(batches), More: next < p.End(), Filtered: true}
	if len(batches) > 0 {
		records.Parts = [][]byte{batches}
	}
	return records
}

func (p *Partition) nudge(delay time.Duration) {
	if p.nudging {
		return
	}
	p.nudging = true
	p.set.env.Clock.After(delay, func() {
		p.nudging = false
		p.watchers.Notify(0)
	})
}

func (p *Partition) foundAt(offset meta.Offset, time meta.Timestamp) batch.Found {
	return batch.Found{Offset: offset, Time: time, Epoch: p.Placement().EpochAt(offset)}
}
