package partition

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markUnreserved = cover.New("partition: an ack waits for its reservation")
	markUncertain  = cover.New("partition: a fenced store leaves a batch uncertain")
)

// pending is a batch that has its offsets and has yet to be acknowledged or shown. One with no
// records is a retry of an earlier batch.
type pending struct {
	sender  Sender
	receipt Receipt
	ticket  *store.Ticket
	level   setting.Level
	end     meta.Offset
	records int64
	bytes   int
}

func (p *Partition) await(w pending) {
	l := p.log
	l.store.Await(w.ticket, max(w.level, min(p.topic.settings.Visibility, setting.Written)))
	p.pending = append(p.pending, w)
	if !p.listed {
		p.listed, l.waiting = true, append(l.waiting, p)
	}
	if w.ticket.Reached(w.level) || !p.isReserved(w.end) && w.level < setting.Synced || l.store.Err() != nil {
		l.schedule()
	}
}

// release acknowledges batches in order, each once it is as safe as it has to be, and then
// shows those that have also reached the topic's visibility.
func (p *Partition) release() {
	for p.acked < len(p.pending) && p.mayAcknowledge(&p.pending[p.acked]) {
		w := &p.pending[p.acked]
		p.acked++
		w.sender.Settled(w.receipt, nil)
	}
	shown, bytes := 0, 0
	for ; shown < p.acked && p.pending[shown].ticket.Reached(p.topic.settings.Visibility); shown++ {
		p.visible = max(p.visible, p.pending[shown].end)
		bytes += p.pending[shown].bytes
	}
	p.pending, p.acked = slices.Delete(p.pending, 0, shown), p.acked-shown
	if bytes > 0 {
		p.watchers.Notify(bytes)
	}
	if err := p.log.store.Err(); err != nil && p.acked < len(p.pending) {
		markUncertain.Hit()
		p.failPending(fmt.Errorf("%w: %w", ErrUncertain, err))
	}
}

func (p *Partition) mayAcknowledge(w *pending) bool {
	switch {
	case !w.ticket.Reached(w.level):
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
		w.sender.Settled(Receipt{}, cause)
	}
}
