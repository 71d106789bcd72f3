package producer

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const refusalsMax = 1024

// ErrOvertaking is passing: the batch can be sent again after the one before it.
var ErrOvertaking = errors.New("an earlier batch of this producer was refused and has not been sent again")

var markOvertaking = cover.New("producer: a batch may not overtake a refused one")

// Turn is a batch's place among those that its producer sends to one partition.
type Turn struct {
	id       meta.ProducerID
	epoch    batch.ProducerEpoch
	sequence batch.Sequence
}

// TurnOf reads a batch's header.
func TurnOf(b batch.Batch) Turn { return Turn{b.Producer(), b.ProducerEpoch(), b.Sequence()} }

// Refusals holds the batches of one partition that failed for a passing cause. Until one is sent
// again its producer's later batches are refused too, or one of them could be taken as a legal
// jump and leave it with no place to go.
type Refusals []refusal

type refusal struct {
	Turn
	// furthest is the latest batch that CheckStream has held back behind it.
	furthest batch.Sequence
}

// Add notes a refusal, unless an earlier one already holds the batch back.
func (r *Refusals) Add(turn Turn) {
	if turn.id < 0 || r.Check(turn) != nil {
		return
	}
	if len(*r) == refusalsMax {
		*r = slices.Delete(*r, 0, 1)
	}
	*r = append(*r, refusal{turn, turn.sequence})
}

// Check refuses a batch that would overtake. Any other ends its producer's refusal.
func (r *Refusals) Check(turn Turn) error {
	at := r.find(turn)
	if at < 0 {
		return nil
	}
	if refused := (*r)[at]; refused.epoch == turn.epoch && isAfter(turn.sequence, refused.sequence) {
		markOvertaking.Hit()
		return ErrOvertaking
	}
	*r = slices.Delete(*r, at, at+1)
	return nil
}

// CheckStream is Check for the batches of one connection. A client that tries again begins with
// its oldest batch, so if it goes back to one after the refused one, another broker has taken that.
func (r *Refusals) CheckStream(turn Turn) error {
	at := r.find(turn)
	if at >= 0 && !isAfter(turn.sequence, (*r)[at].furthest) {
		*r = slices.Delete(*r, at, at+1)
		return nil
	}
	err := r.Check(turn)
	if err != nil {
		(*r)[at].furthest = turn.sequence
	}
	return err
}

func (r *Refusals) find(turn Turn) int {
	return slices.IndexFunc(*r, func(refused refusal) bool { return refused.id == turn.id })
}
