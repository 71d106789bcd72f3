package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// Coordinator runs the groups of the partitions that its node owns.
//
// A method that takes a done function calls it exactly once, before it returns or later. A nil
// *kerr.Error means success. Nothing that is passed in is kept without being copied.
type Coordinator struct {
	env        env.Env
	master     meta.Master
	node       meta.NodeID
	partitions [meta.GroupPartitions]partition
	memory     memory
	session    time.Duration

	// journal is nil until Start.
	journal       Journal
	tier          Tier
	journalFailed bool
	stopped       bool
	sweeper       env.Timer

	gate     Gate
	rights   Rights
	lapsed   func() time.Duration
	watchers []func(group string)
	// revision counts the changes to the metadata, any of which may change who may read what.
	revision uint64

	// answers holds calls to clients back until the state is whole again, because a client
	// that is answered may send its next request from within the call.
	answers   []func()
	answering bool
}

// New returns a coordinator without groups. It serves once Start has been called.
func New(e env.Env, master meta.Master, node meta.NodeID, limits Limits) *Coordinator {
	assert.That(limits.MemoryBytes > 0, "groups have some memory")
	c := &Coordinator{env: e, master: master, node: node, memory: memory{limit: limits.MemoryBytes}, session: cmp.Or(limits.Session, DefaultSession)}
	for index := range c.partitions {
		c.partitions[index].index = meta.Index(index)
	}
	return c
}

// Start begins to serve what was restored and replayed.
func (c *Coordinator) Start(journal Journal) {
	assert.That(c.journal == nil && !c.stopped, "a coordinator starts once")
	defer c.deliver()
	c.journal = journal
	c.dropStale()
	for index := range c.partitions {
		c.serve(&c.partitions[index])
	}
	c.master.Subscribe(c.topicChanged)
}

// Stop sends everyone who waits to look for the coordinator again, and stops the timers.
// Records in flight still count towards a Snapshot once they are synced.
func (c *Coordinator) Stop() {
	defer c.deliver()
	c.stopped = true
	if c.sweeper != nil {
		c.sweeper.Stop()
	}
	for index := range c.partitions {
		c.partitions[index].halt()
	}
}

// Owner is the node that coordinates a group. There is none before a broker has registered.
func Owner(state *meta.State, id string) (node meta.NodeID, found bool) {
	return ownerOf(state, partitionOf(id))
}

func ownerOf(state *meta.State, index meta.Index) (node meta.NodeID, found bool) {
	if int(index) >= len(state.GroupOwners) {
		return 0, false
	}
	return state.GroupOwners[index], true
}

func (c *Coordinator) owns(index meta.Index) bool {
	owner, found := ownerOf(c.master.State(), index)
	return found && owner == c.node
}

func (c *Coordinator) checkServing() *kerr.Error {
	switch {
	case c.stopped:
		return kerr.NotCoordinator
	case c.journal == nil:
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// find returns neither a group nor an error if the group could be here but is not. As in
// Kafka, the empty id is good for keeping offsets.
func (c *Coordinator) find(id string) (*group, *kerr.Error) {
	if len(id) > nameBytesMax {
		return nil, kerr.InvalidGroupID
	}
	if err := c.checkServing(); err != nil {
		return nil, err
	}
	index := partitionOf(id)
	if err := c.checkPartition(index); err != nil {
		return nil, err
	}
	return c.partitions[index].find(id), nil
}

// findNamed is find for the requests that refuse the empty id.
func (c *Coordinator) findNamed(id string) (*group, *kerr.Error) {
	if id == "" {
		return nil, kerr.InvalidGroupID
	}
	return c.find(id)
}

// groups returns a list that stays good while groups come and go.
func (c *Coordinator) groups() (all []*group) {
	for index := range c.partitions {
		all = append(all, c.partitions[index].groups...)
	}
	return all
}

func (c *Coordinator) topicChanged(id meta.TopicID) {
	if c.revision++; id == meta.Shared {
		c.dropStale()
	}
	if !c.master.State().Deleted(id) {
		return
	}
	for _, g := range c.groups() {
		if g.offsets.hasTopic(id) {
			g.dropOffsets(func(o Offset) bool { return o.Key.Topic == id })
		}
	}
}

// answer has done called by the deliver that ends the current event.
func answer[T any](c *Coordinator, done func(T), result T) {
	c.answers = append(c.answers, func() { done(result) })
}

func (c *Coordinator) deliver() {
	if c.answering {
		return
	}
	c.answering = true
	for next := 0; next < len(c.answers); next++ {
		c.answers[next]()
	}
	c.answers, c.answering = slices.Delete(c.answers, 0, len(c.answers)), false
}
