package group

import (
	"strings"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// group is what a group has whichever protocol its members speak.
type group struct {
	coordinator *Coordinator
	partition   *partition
	id          string

	// These four change only when a record is synced or replayed, or a topic is deleted. They
	// are all that a snapshot holds.
	recorded bool
	offsets  Offsets
	roster   []byte // the latest roster record of either protocol, whole
	rosterAt uptime

	// writes are the group's records in flight, oldest first.
	writes []*write
	// classic runs ahead of roster: members are told of a change once roster has caught up.
	classic classic
	// consumer does too. It is nil for a classic group, and otherwise classic is unused.
	consumer *consumer
	// forced is the last rebalance that the group has made at an operator's request.
	forced meta.RebalanceSerial
	// committers read without being members. While announcing, the watchers are about to be told.
	committers committers
	announcing bool
	// charged is the group's part of memory.state.
	charged int64
	// unsaved counts the changes that wait for the tier, and dropped means that its partition has gone.
	unsaved int
	dropped bool
}

// emptyGroupBytes counts the id twice because a roster record repeats it.
func emptyGroupBytes(id string) int64 { return groupBytes + 2*int64(len(id)) }

// findOrAdd must be followed by account, which also takes back a group that came to nothing.
func (c *Coordinator) findOrAdd(id string) *group {
	p := &c.partitions[partitionOf(id)]
	g := p.find(id)
	if g == nil {
		g = &group{coordinator: c, partition: p, id: strings.Clone(id)}
		g.classic.group = g
		p.add(g)
		g.charge(emptyGroupBytes(id))
		c.planSweep()
	}
	return g
}

// account ends every change to a group.
func (g *group) account() {
	if g.dropped {
		return
	}
	if !g.recorded && len(g.writes) == 0 && g.unused() {
		g.stop()
		g.partition.remove(g)
		g.charge(0)
		return
	}
	// Members are charged for their copy in the roster from the moment they join.
	members := g.classic.members.bytes + int64(len(g.classic.protocolType))
	if g.consumer != nil {
		members = g.consumer.bytes()
	}
	g.charge(emptyGroupBytes(g.id) + g.offsets.bytes + g.committers.bytes + g.classic.invitees.bytes + members + max(members, int64(len(g.roster))))
}

// stop sends everyone who waits to look for the coordinator again, and stops the timers.
func (g *group) stop() {
	g.classic.stop()
	if g.consumer != nil {
		g.consumer.stop()
	}
	g.forgetCommitters()
}

// resume takes the group up where its roster left it.
func (g *group) resume() {
	defer g.account()
	g.classic, g.consumer = classic{group: g}, nil
	if g.roster == nil {
		return
	}
	saved, err := decodeRecord(g.roster)
	assert.NoError(err, "a roster that was replayed can be read")
	if saved.kind == kindConsumers {
		g.useConsumer().resume(saved.consumers)
	} else {
		g.classic.resume(saved.roster)
	}
}

func (g *group) hasMembers() bool {
	return g.classic.state != Empty || g.consumer != nil && len(g.consumer.list) > 0
}

// unused also means that no roster is about to be written.
func (g *group) unused() bool {
	return !g.hasMembers() && len(g.classic.invitees.list) == 0 && (g.consumer == nil || g.consumer.written == g.consumer.latest)
}

func (g *group) subscription() subscription {
	if g.consumer != nil {
		return g.consumer.subscription()
	}
	return g.classic.subscription()
}

func (g *group) charge(bytes int64) {
	g.coordinator.memory.state += bytes - g.charged
	g.charged = bytes
}

func (g *group) dropOffsets(unwanted func(Offset) bool) {
	g.offsets.drop(unwanted)
	g.account()
}
