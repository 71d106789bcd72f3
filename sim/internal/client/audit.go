package client

import (
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const lookupsPerPartition = 2

// Audit starts the last reading: all the records, topics and offsets that there are. It is for
// when the other clients have finished. Ledger gives the ledger as an operator would get it.
func (c *Crowd) Audit(ledger func() []core.Loss) {
	c.spawn("auditor", func(a *actor) {
		for !newAdmin(a).census() {
			a.backOff()
		}
		for _, p := range c.partitions() {
			before := ledger()
			drain(a, p)
			c.history.Frozen(p, before)
			lookUp(a, p, ledger)
		}
		for _, group := range c.groups {
			a.lastCommitted(group)
		}
		c.history.Ledger(ledger())
	})
}

func drain(a *actor, p *check.Partition) {
	reader := &consumer{actor: a, fetchVersion: 12, minBytes: 1, maxBytes: units.MiB, wait: 50 * time.Millisecond, last: true}
	reader.assign([]*check.Partition{p})
	for at := reader.cursors[0]; at.end < 0 || at.offset < at.end; {
		reader.poll()
	}
	p.Drained(insist(a, p, earliestOffset))
}

func lookUp(a *actor, p *check.Partition, ledger func() []core.Loss) {
	times := p.Times()
	for range min(len(times), lookupsPerPartition) {
		millis := max(0, mix.OneOf(a.r, times...)+a.r.Int64N(3)-1)
		from := insist(a, p, earliestOffset)
		got := insist(a, p, millis)
		until := insist(a, p, earliestOffset)
		a.history.Ledger(ledger())
		a.history.Lookup(p, millis, got, from, until)
	}
}

func insist(a *actor, p *check.Partition, millis int64) check.Offset {
	for {
		if offset, ok := a.listOffset(p, millis); ok {
			return offset
		}
		a.backOff()
	}
}

func (a *actor) lastCommitted(group string) map[*check.Partition]check.Offset {
	for {
		if offsets, ok := a.committed(group); ok {
			return offsets
		}
		a.backOff()
	}
}

// DeleteAll starts to delete every topic.
func (c *Crowd) DeleteAll() {
	c.spawn("cleaner", func(a *actor) {
		for _, topic := range c.history.Topics {
			topic.Deleted = false
			newAdmin(a).delete(topic)
		}
	})
}
