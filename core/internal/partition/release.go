package partition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

var (
	markUnreserved = cover.New("partition: an ack waits for its reservation")
	markUncertain  = cover.New("partition: a fenced store leaves a batch uncertain")
)

// ErrUnacknowledged is among the causes of a failed append whose batch had been written already.
// Kafka's clients send it again whatever the cause, but others need to know.
var ErrUnacknowledged = errors.New("the batch was written and not yet acknowledged")

// errDamagedMeanwhile has the producer send a batch again that was found damaged while its ack waited.
var errDamagedMeanwhile = fmt.Errorf("%w: its only copy has been damaged", ErrUncertain)

// pending is a batch that has its offsets and has yet to be acknowledged or shown. One with no
// records is a retry of an earlier batch.
type pending struct {
	sender  Sender
	receipt Receipt
	ticket  *store.Ticket
	level   setting.Level
	end     meta.Offset
	// reach is the partition's end when it came, which the level tier must have secured.
	reach   meta.Offset
	records int64
	bytes   int
}

// tierWaitsMax bounds the memory of the requests that an outage of the tier can leave unanswered.
func (s *Set) tierWaitsMax() int { return int(s.config.Budget.Requests / (2 * units.KiB)) }

func (p *Partition) hasReached(w *pending, level setting.Level) bool {
	return w.ticket.Reached(min(level, setting.Synced)) && (level < setting.Tier || p.IsSecured(w.reach))
}

func (p *Partition) settle(w pending, receipt Receipt, err error) {
	if w.level == setting.Tier {
		p.log.set.tierWaits--
	}
	w.sender.Settled(receipt, err)
}

func (p *Partition) await(w pending) {
	l := p.log
	l.store.Await(w.ticket, min(max(w.level, min(p.topic.settings.Visibility, setting.Written)), setting.Synced))
	if w.reach = p.state.End; w.level == setting.Tier {
		l.set.tierWaits++
		p.Need()
	}
	p.pending = append(p.pending, w)
	if !p.listed {
		p.listed, l.waiting = true, append(l.waiting, p)
	}
	if p.hasReached(&w, w.level) || !p.isReserved(w.end) && w.level < setting.Synced || l.store.Err() != nil {
		l.schedule()
	}
}

// release acknowledges batches in order, each once it is as safe as it has to be, and then
// shows those that have also reached the topic's visibility.
func (p *Partition) release() {
	for p.acked < len(p.pending) && p.mayAcknowledge(&p.pending[p.acked]) {
		w := p.pending[p.acked]
		p.acked++
		if _, lost := p.placement.GapAt(w.receipt.Base); lost {
			p.settle(w, Receipt{}, errDamagedMeanwhile)
		} else {
			p.settle(w, w.receipt, nil)
		}
	}
	shown, bytes := 0, 0
	for ; shown < p.acked && p.hasReached(&p.pending[shown], p.topic.settings.Visibility); shown++ {
		p.visible = max(p.visible, p.pending[shown].end)
		bytes += p.pending[shown].bytes
	}
	p.pending, p.acked = slices.Delete(p.pending, 0, shown), p.acked-shown
	if bytes > 0 {
		p.watchers.Notify(bytes)
	}
	if p.acked > 0 && p.topic.settings.Visibility == setting.Tier {
		p.awaitShowing()
	}
	if err := cmp.Or(p.log.store.Err(), p.log.set.fence); err != nil && p.acked < len(p.pending) {
		markUncertain.Hit()
		p.failPending(fmt.Errorf("%w: %w", ErrUncertain, err))
	}
}

// awaitShowing joins the batches that wait only for the tier, so that an outage costs no memory.
// The first few stay apart, or a steady flow would keep the last one from ever being reached.
func (p *Partition) awaitShowing() {
	const apartMax = 64
	if p.log.set.tier != nil && p.upload.needed < p.pending[p.acked-1].reach {
		p.Need()
	}
	if p.acked > apartMax {
		last := &p.pending[p.acked-1]
		for _, w := range p.pending[apartMax-1 : p.acked-1] {
			last.end, last.bytes = max(last.end, w.end), last.bytes+w.bytes
		}
		p.pending, p.acked = slices.Delete(p.pending, apartMax-1, p.acked-1), apartMax
	}
}

func (p *Partition) mayAcknowledge(w *pending) bool {
	switch {
	case !p.hasReached(w, w.level):
		return false
	case w.ticket.Reached(setting.Synced):
		return true
	case w.records == 0:
		// The original was acknowledged before it, unless a failure has since dropped it.
		return p.log.store.Err() == nil
	case !p.isReserved(w.end):
		markUnreserved.Hit()
		p.log.store.Await(w.ticket, setting.Synced)
		return false
	}
	return p.log.store.Expose(w.ticket, w.records, int64(w.bytes))
}

func (p *Partition) failPending(cause error) {
	failed := slices.Clone(p.pending[p.acked:])
	p.pending = slices.Delete(p.pending, p.acked, len(p.pending))
	if p.closed {
		p.pending, p.acked = nil, 0
	}
	for _, w := range failed {
		if w.level == setting.Tier && !errors.Is(cause, ErrUncertain) {
			p.settle(w, Receipt{}, fmt.Errorf("%w: %w", ErrUncertain, cause))
		} else {
			p.settle(w, Receipt{}, fmt.Errorf("%w: %w", cause, ErrUnacknowledged))
		}
	}
}
