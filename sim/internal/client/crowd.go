// Package client is the simulator's Kafka clients. They speak real bytes over the simulated
// network, retry as stock clients do, and tell the history all that they see.
//
// Each has a file, and its name in a trace:
//
//	admin       creates, alters, trims and deletes topics
//	producer    writes, and consumer reads on its own
//	member      reads in a classic group, and subscriber under the consumer protocol
//	keeper      keeps offsets without joining; mob presses on the limits of groups
//	freezer     freezes groups and has them rebalance
//	viewer      makes, reads and deletes views
//	warden      sets flow rules and controls, and sipper is held to them
//	porter      gives guests rights and takes them away; intruder has none
//	steward     does what the admin port does
//	archivist   feeds another cluster, and reads and promotes its archive
//	rude        sends nonsense
//	auditor     makes the last reading
package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

// Crowd is all the clients of a run.
type Crowd struct {
	world   *world.World
	history *check.History
	mix     mix.Mix
	tasks   *env.Tasks
	// brokers are the machines that the clients are given. In a cluster they find the rest from those.
	brokers []string
	// epochs has the highest leader epoch that any client has seen of each partition.
	epochs map[*check.Partition]int32
	// archive is the copy of another cluster's topic, which only the archivist uses. It may be nil.
	archive *check.Topic
	// balanced means that the subscribers have shared out all partitions in the calm.
	balanced bool
	// auditing means that every node has had the time to learn of every change.
	auditing bool
	// Hosts are those that the clients run on.
	Hosts []string
	// Delivered, if set, is called whenever a client has had an ack or records.
	Delivered func()
	// Port gives a node that serves, for its admin port, or nil.
	Port func(mix.Dice) *cluster.Node
	// Nodes gives those that an operator can reach. It must be set before time passes.
	Nodes func() []Node

	// stopping tells the clients to finish what they have begun, and busy names those that have not.
	stopping bool
	busy     []string
	sleepers []func()
	groups   []string
}

// Start sets the clients of a mix going.
func Start(w *world.World, history *check.History, m mix.Mix, tasks *env.Tasks, brokers ...string) *Crowd {
	c := &Crowd{world: w, history: history, mix: m, tasks: tasks, brokers: brokers, epochs: map[*check.Partition]int32{}}
	c.spawn("admin", func(a *actor) { newAdmin(a).run() })
	for i := range m.Workload.Producers {
		c.spawn(fmt.Sprint("producer", i), func(a *actor) { newProducer(a).run() })
	}
	for i := range m.Workload.Consumers {
		c.spawn(fmt.Sprint("consumer", i), func(a *actor) { newConsumer(a).run() })
	}
	for i := range m.Workload.Members {
		c.spawn(fmt.Sprint("member", i), func(a *actor) { newMember(a).run() })
	}
	for i := range m.Workload.Viewers {
		c.spawn(fmt.Sprint("viewer", i), beViewer)
	}
	if m.Workload.Warden {
		c.spawn("warden", beWarden)
		c.spawn("sipper", func(a *actor) { newSipper(a, sippers).run() })
	}
	for i := range m.Workload.Subscribers {
		c.spawn(fmt.Sprint("subscriber", i), func(a *actor) { newSubscriber(a).run() })
	}
	if m.Workload.Freezer {
		c.spawn("freezer", beFreezer)
	}
	if c.guarded() {
		c.spawn("porter", bePorter)
		c.spawn("intruder", beIntruder)
	}
	if m.Workload.Steward {
		c.spawn("steward", beSteward)
	}
	if m.Workload.Rude {
		c.spawn("rude", beRude)
	}
	if m.Workload.Keeper {
		c.spawn("keeper", func(a *actor) { newKeeper(a, "kept").run() })
	}
	if m.Workload.Mob {
		c.spawn("mob", beMob)
	}
	if c.clustered() && m.Cluster.Archive {
		c.spawn("archivist", beArchivist)
	}
	return c
}

// Redirect sends new connections to another machine.
func (c *Crowd) Redirect(broker string) { c.brokers = []string{broker} }

// Stop has each client finish. Busy then names those that have yet to.
func (c *Crowd) Stop() {
	c.stopping = true
	for _, wake := range c.sleepers {
		wake()
	}
}

// Busy names the clients that are still at work.
func (c *Crowd) Busy() []string { return c.busy }

// actor is one client: a coroutine with a connection and random numbers of its own.
type actor struct {
	*Crowd
	name string
	t    *env.Task
	r    mix.Dice
	conn *connection
	routes
	// wake ends the wait that the client is in, if it is in one.
	wake func()
}

func (c *Crowd) spawn(name string, body func(*actor)) {
	c.Hosts, c.busy = append(c.Hosts, name), append(c.busy, name)
	c.tasks.Go(func(t *env.Task) {
		a := &actor{Crowd: c, name: name, t: t, r: mix.Dice{Rand: c.world.Rand(name)}}
		c.sleepers = append(c.sleepers, a.rouse)
		body(a)
		a.hangUp()
		a.closeParked()
		c.busy = slices.DeleteFunc(c.busy, func(other string) bool { return other == name })
	})
}

// until waits for holds, which is asked again whenever the actor is roused, for up to limit.
func (a *actor) until(limit time.Duration, holds func() bool) bool {
	if holds() {
		return true
	}
	expired := false
	timer := a.world.After(limit, func() {
		expired = true
		a.rouse()
	})
	for !expired && !holds() {
		a.t.Wait(func(wake func()) { a.wake = wake })
	}
	timer.Stop()
	return holds()
}

func (a *actor) rouse() {
	if wake := a.wake; wake != nil {
		a.wake = nil
		wake()
	}
}

func (a *actor) sleep(d time.Duration) { a.until(d, func() bool { return false }) }

// rest is a sleep that ends when the clients are told to stop.
func (a *actor) rest(d time.Duration) { a.until(d, func() bool { return a.stopping }) }

func (a *actor) backOff() {
	a.forgetRoutes()
	a.sleep(a.r.Duration(20*time.Millisecond, time.Second))
}

// partitions lists those of the topics that exist as far as the clients know.
func (c *Crowd) partitions() (all []*check.Partition) {
	for _, topic := range c.history.Topics {
		if !topic.Deleted {
			all = append(all, topic.Partitions...)
		}
	}
	return all
}

func (c *Crowd) partition(topic string, index int32) *check.Partition {
	if c.archive != nil && topic == c.archive.Name {
		return c.archive.Partitions[index]
	}
	if view := c.history.ViewNamed(topic); view != nil {
		topic = view.Base.Name
	}
	for _, known := range c.history.Topics {
		if known.Name == topic && int(index) < len(known.Partitions) {
			return known.Partitions[index]
		}
	}
	return nil
}

// useGroup returns the history of a group, whose offsets the last reading will ask for.
func (c *Crowd) useGroup(name string) *check.Group {
	if !slices.Contains(c.groups, name) {
		c.groups = append(c.groups, name)
	}
	return c.history.Group(name)
}

func (c *Crowd) noteDelivery() {
	if c.Delivered != nil {
		c.Delivered()
	}
}
