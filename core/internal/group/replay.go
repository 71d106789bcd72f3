package group

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/wire"
)

// Replay applies a record of the journal. One that cannot be read changes nothing.
func (c *Coordinator) Replay(data []byte) error {
	r, err := decodeRecord(data)
	if err != nil {
		return fmt.Errorf("read a record of the consumer groups: %w", err)
	}
	return c.apply(r, data)
}

// apply takes a roster from data, and leaves the members in r alone.
func (c *Coordinator) apply(r record, data []byte) (err error) {
	p := &c.partitions[r.partition]
	if r.kind == kindAdopt {
		if p.clear(); len(r.part) > 0 {
			err = c.restorePartition(r.part)
		}
		p.epoch = r.epoch
		return err
	}
	p.saved = max(p.saved, r.clock)
	if r.kind == kindTick {
		return nil
	}
	g := c.findOrAdd(r.group)
	g.recorded = r.kind != kindDelete
	switch r.kind {
	case kindCommit:
		g.offsets.put(c.withoutDeletedTopics(r.offsets))
	case kindForget:
		g.offsets.forget(r.keys)
	case kindDelete:
		g.offsets, g.roster, g.rosterAt = Offsets{}, nil, 0
	case kindRoster, kindConsumers:
		g.roster, g.rosterAt = bytes.Clone(data), r.clock
	}
	g.account()
	return nil
}

// withoutDeletedTopics covers a topic that is deleted while a commit is in flight. Until Start
// the master may not be ready to be asked.
func (c *Coordinator) withoutDeletedTopics(offsets []Offset) []Offset {
	if c.journal == nil {
		return offsets
	}
	return slices.DeleteFunc(offsets, func(o Offset) bool { return c.master.State().Deleted(o.Key.Topic) })
}

// Snapshot holds the effect of every record that is synced, and of no other.
func (c *Coordinator) Snapshot() []byte {
	var parts [][]byte
	for index := range c.partitions {
		if p := &c.partitions[index]; len(p.groups) > 0 || p.saved > 0 || p.epoch != 0 {
			parts = append(parts, p.snapshot())
		}
	}
	return bundle(parts)
}

// Restore loads a snapshot into a coordinator that has not started.
func (c *Coordinator) Restore(snapshot []byte) error {
	assert.That(c.journal == nil, "a snapshot is restored before the start")
	if err := unbundle(snapshot, c.restorePartition); err != nil {
		return fmt.Errorf("read the snapshot of the consumer groups: %w", err)
	}
	return nil
}

// snapshot stands alone: it is all that another broker needs to take over the partition.
func (p *partition) snapshot() []byte {
	var records [][]byte
	if p.epoch != 0 {
		records = append(records, record{kind: kindAdopt, partition: p.index, epoch: p.epoch}.encode())
	}
	records = append(records, record{kind: kindTick, partition: p.index, clock: p.saved}.encode())
	for _, g := range p.groups {
		if g.recorded {
			records = append(records, record{kind: kindCommit, partition: p.index, group: g.id, offsets: g.offsets.list}.encode())
		}
		if g.roster != nil {
			records = append(records, g.roster)
		}
	}
	return bundle(records)
}

func (c *Coordinator) restorePartition(snapshot []byte) error { return unbundle(snapshot, c.Replay) }

func bundle(parts [][]byte) []byte {
	w := new(wire.Writer)
	wire.Put(w, formatVersion)
	putList(w, parts, (*wire.Writer).Bytes)
	return w.Record()
}

func unbundle(data []byte, load func(part []byte) error) error {
	in := wire.NewReader(data)
	if err := checkVersion(in); err != nil {
		return err
	}
	parts := getList(in, (*wire.Reader).Bytes)
	if err := in.Close(); err != nil {
		return err
	}
	for _, part := range parts {
		if err := load(part); err != nil {
			return err
		}
	}
	return nil
}
