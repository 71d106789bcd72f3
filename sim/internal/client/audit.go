package client

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const lookupsPerPartition = 2

// Audit starts the last reading: all the records, topics and offsets that there are. It is for
// when the other clients have finished. Ledger gives the ledger as an operator would get it.
func (c *Crowd) Audit(ledger func() []core.Loss) {
	c.auditing = true
	c.spawn("auditor", func(a *actor) {
		for !newAdmin(a).census() {
			a.backOff()
		}
		for _, p := range c.partitions() {
			before := ledger()
			drain(a, p)
			c.history.JudgeReadable(p, before)
			lookUp(a, p, ledger)
			auditLag(a, p, ledger)
			newAdmin(a).checkSettings(p.Topic)
		}
		auditViews(a, func() { c.history.Ledger(ledger()) })
		for _, group := range c.groups {
			a.lastCommitted(group)
		}
		c.history.Ledger(ledger())
		measure(a)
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

// measure asks how much of each partition is on the broker's own disks.
func measure(a *actor) {
	response, _, ok := ask[*kmsg.DescribeLogDirsResponse](a, &kmsg.DescribeLogDirsRequest{Version: a.version(1, 4)})
	for i := 0; ok && i < len(response.Dirs); i++ {
		for _, topic := range response.Dirs[i].Topics {
			for _, listed := range topic.Partitions {
				if p := a.partition(topic.Topic, listed.Partition); p != nil {
					a.history.KeptLocally(p, listed.Size)
				}
			}
		}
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

// TrimAll starts to delete every record, and those topics that a restore may have brought back.
func (c *Crowd) TrimAll() {
	c.spawn("trimmer", func(a *actor) {
		for _, topic := range c.history.Topics {
			if topic.Doomed {
				topic.Deleted = false
				newAdmin(a).delete(topic)
			}
		}
		for _, p := range c.partitions() {
			for !newAdmin(a).deleteRecords(p, insist(a, p, latestOffset)) {
				a.backOff()
			}
		}
	})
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
