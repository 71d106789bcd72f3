package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
)

// Journal makes records durable.
type Journal interface {
	// Append calls done later, in the order of the calls, once the record is synced. It leaves
	// the record unchanged. An error leaves the outcome unknown, and is permanent.
	Append(record []byte, done func(error))
}

const rereadBytesMax = 64 << 10

var (
	markJournalFailed = cover.New("group: the journal failed")
	markJournalBehind = cover.New("group: too much waits for the journal")
)

// write is a record of a group on its way to the disk.
type write struct {
	// waiters learn the outcome, after the record has been applied.
	waiters []func(*kerr.Error)
}

func (w *write) release(err *kerr.Error) {
	waiters := w.waiters
	w.waiters = nil
	for _, waiter := range waiters {
		waiter(err)
	}
}

// checkWritable is asked before a request changes anything that would need a record.
func (c *Coordinator) checkWritable() *kerr.Error {
	if c.journalFailed {
		return kerr.CoordinatorNotAvailable
	}
	return c.checkQueue()
}

func (c *Coordinator) checkQueue() *kerr.Error {
	if c.memory.queued >= c.memory.queuedMax() {
		markJournalBehind.Hit()
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// write applies a record of the group once it is synced.
func (g *group) write(r record) {
	w := new(write)
	g.writes = append(g.writes, w)
	r.group = g.id
	g.coordinator.append(g.partition, r, func(err *kerr.Error) {
		assert.That(g.writes[0] == w, "the journal keeps order")
		g.writes = slices.Delete(g.writes, 0, 1)
		w.release(err)
		g.account()
	})
}

// whenSynced calls then once all that the group has written so far is applied, or has failed.
func (g *group) whenSynced(then func(*kerr.Error)) {
	if len(g.writes) == 0 {
		then(nil)
		return
	}
	memory, last := &g.coordinator.memory, g.writes[len(g.writes)-1]
	memory.queued += waiterBytes
	last.waiters = append(last.waiters, func(err *kerr.Error) {
		memory.queued -= waiterBytes
		then(err)
	})
}

// answerWhenSynced is whenSynced for a client's function.
func (g *group) answerWhenSynced(done func(*kerr.Error)) {
	g.whenSynced(func(err *kerr.Error) { answer(g.coordinator, done, err) })
}

func (c *Coordinator) append(p *partition, r record, done func(*kerr.Error)) {
	r.partition, r.clock = p.index, p.clock(c.env.Clock.Now())
	data := r.encode()
	cost := int64(len(data)) + waiterBytes
	c.memory.queued += cost
	c.journal.Append(data, func(err error) {
		defer c.deliver()
		c.memory.queued -= cost
		if err != nil {
			c.failJournal(err)
			done(kerr.CoordinatorNotAvailable)
			return
		}
		// Going through the bytes makes a running coordinator and a restarted one agree. A roster is
		// kept as bytes anyway, so a large one need not hold the loop while it is read back.
		if r.kind == kindConsumers && len(data) > rereadBytesMax {
			err = c.apply(r, data)
		} else {
			err = c.Replay(data)
		}
		assert.NoError(err, "a record that was just written can be read")
		done(nil)
	})
}

// failJournal leaves stable groups reading: only commits and rebalances need the journal.
func (c *Coordinator) failJournal(err error) {
	if c.journalFailed || c.stopped {
		return
	}
	markJournalFailed.Hit()
	c.journalFailed = true
	c.env.Log.Error("consumer groups can neither commit nor rebalance: repair the disk and restart the broker", "error", err)
}
