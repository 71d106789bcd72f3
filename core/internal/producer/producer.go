// Package producer keeps, for one partition, what makes idempotent producers' retries safe.
package producer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// recentMax is the most batches that a Kafka client has in flight to one partition.
	recentMax = 5
	// Expiry is how long an idle producer is remembered, as in Kafka.
	Expiry = 24 * time.Hour
	// StateBytes is about what one producer costs on one partition.
	StateBytes = 200
)

// Why a batch is refused.
var (
	ErrOutOfOrder = errors.New("the batch is out of sequence")
	ErrStaleEpoch = errors.New("the producer has a newer epoch")
)

var (
	markJump      = cover.New("producer: a sequence jumps over a gap")
	markDuplicate = cover.New("producer: a retry is recognised")
)

// Set is the producers of one partition. The zero value is empty.
type Set struct {
	// states is sorted by id.
	states   []*state
	refusals Refusals
}

type state struct {
	id    meta.ProducerID
	epoch batch.ProducerEpoch
	seen  meta.Timestamp
	// recent has the latest batch last, and is never empty.
	recent []Stored
}

func (p *state) last() Stored { return p.recent[len(p.recent)-1] }

// Stored is a batch that a producer may send again.
type Stored struct {
	Base     meta.Offset
	sequence batch.Sequence
	count    int32
}

// History is what a partition's past means for its producers.
type History struct {
	// Virgin means that no offset has been used.
	Virgin bool
	// Resume is the offset after the last gap that a restart left, or zero.
	Resume meta.Offset
	// Gaps is the offsets that are in the ledger.
	Gaps []meta.Range
}

func (h History) hasLost(s Stored) bool {
	return slices.ContainsFunc(h.Gaps, func(gap meta.Range) bool { return gap.First <= s.Base && s.Base <= gap.Last })
}

// Len is the number of producers.
func (s *Set) Len() int { return len(s.states) }

func (s *Set) find(id meta.ProducerID) (int, bool) {
	return slices.BinarySearchFunc(s.states, id, func(state *state, id meta.ProducerID) int { return cmp.Compare(state.id, id) })
}

// Check says whether b may be appended, or else gives the stored batch that it repeats.
func (s *Set) Check(b batch.Batch, history History) (original *Stored, err error) {
	if b.Producer() < 0 {
		return nil, nil
	}
	at, known := s.find(b.Producer())
	if known && b.ProducerEpoch() < s.states[at].epoch {
		return nil, ErrStaleEpoch
	}
	if known && b.ProducerEpoch() == s.states[at].epoch {
		for _, stored := range s.states[at].recent {
			if stored.isRepeatedBy(b) && !history.hasLost(stored) {
				markDuplicate.Hit()
				return &stored, nil
			}
		}
	}
	if err := s.refusals.Check(TurnOf(b)); err != nil {
		return nil, err
	}
	if known {
		return nil, s.states[at].follows(b, history)
	}
	// A producer that has expired may go on from anywhere. But where nothing was ever written,
	// a later batch must be waiting for a first one that was refused.
	if history.Virgin && b.Sequence() != 0 {
		return nil, outOfOrder(b, 0)
	}
	return nil, nil
}

func (p *state) follows(b batch.Batch, history History) error {
	last := p.last()
	expected := last.sequence.Add(last.count)
	if b.ProducerEpoch() > p.epoch {
		expected = 0
	}
	switch {
	case b.Sequence() == expected:
		return nil
	case b.ProducerEpoch() == p.epoch && p.endsInLossOf(b, history):
		return nil
	case last.Base < history.Resume && isAfter(b.Sequence(), expected):
		// The batches between were acknowledged and then lost, and no client sends those again.
		markJump.Hit()
		return nil
	}
	return outOfOrder(b, expected)
}

func (s Stored) isRepeatedBy(b batch.Batch) bool {
	return s.sequence == b.Sequence() && s.count == b.Count()
}

// endsInLossOf reports whether the batch was stored and has been lost, with all that came after it.
func (p *state) endsInLossOf(b batch.Batch, history History) bool {
	for _, stored := range slices.Backward(p.recent) {
		if lost := history.hasLost(stored); !lost || stored.isRepeatedBy(b) {
			return lost
		}
	}
	return false
}

func outOfOrder(b batch.Batch, expected batch.Sequence) error {
	return fmt.Errorf("%w: producer %d sent %d where %d was due", ErrOutOfOrder, b.Producer(), b.Sequence(), expected)
}

// isAfter allows for sequences that wrap.
func isAfter(a, b batch.Sequence) bool {
	ahead := a.Add(-int32(b))
	return ahead > 0 && ahead < 1<<30
}

// Refuse notes that b was refused for a passing cause. See Refusals. A retry of what is already
// stored leaves no hole, and nothing would ever end its refusal.
func (s *Set) Refuse(b batch.Batch) {
	if at, known := s.find(b.Producer()); known {
		if p := s.states[at]; p.epoch == b.ProducerEpoch() && !isAfter(b.Sequence(), p.last().sequence) {
			return
		}
	}
	s.refusals.Add(TurnOf(b))
}

// Record notes a batch that has its offsets.
func (s *Set) Record(b batch.Batch, now meta.Timestamp) {
	if b.Producer() < 0 {
		return
	}
	at, known := s.find(b.Producer())
	if !known {
		s.states = slices.Insert(s.states, at, &state{id: b.Producer(), epoch: b.ProducerEpoch()})
	}
	p := s.states[at]
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.recent = b.ProducerEpoch(), p.recent[:0]
	}
	if len(p.recent) == recentMax {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	p.seen, p.recent = now, append(p.recent, Stored{b.Base(), b.Sequence(), b.Count()})
}

// Expire forgets the producers that have been idle for Expiry.
func (s *Set) Expire(now meta.Timestamp) {
	s.states = slices.DeleteFunc(s.states, func(p *state) bool { return int64(now-p.seen) > Expiry.Milliseconds() })
}

// ForgetOldest forgets the producer that has been idle the longest.
func (s *Set) ForgetOldest() {
	oldest := slices.MinFunc(s.states, func(a, b *state) int { return cmp.Compare(a.last().Base, b.last().Base) })
	s.states = slices.DeleteFunc(s.states, func(p *state) bool { return p == oldest })
}

// Merge takes from other each producer that has come further there.
func (s *Set) Merge(other Set) {
	for _, theirs := range other.states {
		if at, known := s.find(theirs.id); !known {
			s.states = slices.Insert(s.states, at, theirs)
		} else if ours := s.states[at]; ours.last().Base < theirs.last().Base {
			s.states[at] = theirs
		}
	}
}
