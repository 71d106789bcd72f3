package group

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

const (
	node             meta.NodeID = 1
	billing                      = "billing"
	sessionTimeout               = 10 * time.Second
	rebalanceTimeout             = time.Minute
	syncTime                     = time.Millisecond
	day                          = 24 * time.Hour
)

// tester is what testing and rapid have in common.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// localMaster applies commands at once.
type localMaster struct {
	meta.Master
	state       *meta.State
	subscribers []func(meta.TopicID)
}

func (m *localMaster) State() *meta.State { return m.state }

func (m *localMaster) Subscribe(changed func(meta.TopicID)) {
	m.subscribers = append(m.subscribers, changed)
}

// memoryJournal syncs each record syncTime after it came, unless it is held.
type memoryJournal struct {
	clock    env.Clock
	snapshot []byte
	synced   [][]byte
	queue    []queuedRecord
	held     bool
	broken   bool
}

type queuedRecord struct {
	data []byte
	done func(error)
}

func (j *memoryJournal) Append(data []byte, done func(error)) {
	j.queue = append(j.queue, queuedRecord{bytes.Clone(data), done})
	j.clock.After(syncTime, func() {
		if !j.held {
			j.syncOne()
		}
	})
}

func (j *memoryJournal) syncOne() {
	if len(j.queue) == 0 {
		return
	}
	next := j.queue[0]
	j.queue = j.queue[1:]
	if j.broken {
		next.done(errors.New("the disk is gone"))
		return
	}
	j.synced = append(j.synced, next.data)
	next.done(nil)
}

func (j *memoryJournal) release() {
	j.held = false
	for len(j.queue) > 0 {
		j.syncOne()
	}
}

// rig is a coordinator on a simulated machine, with the topics "orders" and "clicks".
type rig struct {
	*Coordinator
	t       tester
	world   *world.World
	machine *world.Machine
	master  *localMaster
	disk    *memoryJournal
	limits  Limits
}

func newRig(t tester) *rig { return newRigWithMemory(t, 64<<20) }

func newRigWithMemory(t tester, memoryBytes int64) *rig {
	r := &rig{t: t, world: world.New(1), master: &localMaster{state: meta.NewState()}, disk: new(memoryJournal), limits: Limits{MemoryBytes: memoryBytes}}
	t.Cleanup(r.world.Close)
	r.machine = r.world.AddMachine("broker")
	r.command(meta.Command{Register: &meta.Register{Broker: meta.Broker{ID: node}, Stores: []meta.StoreID{1}}})
	r.createTopic("orders")
	r.createTopic("clicks")
	r.boot()
	return r
}

func (r *rig) boot() {
	e := r.machine.Start().Env
	r.master.subscribers = nil
	r.disk = &memoryJournal{clock: e.Clock, snapshot: r.disk.snapshot, synced: r.disk.synced}
	r.Coordinator = New(e, r.master, node, r.limits)
	if r.disk.snapshot != nil {
		require.NoError(r.t, r.Restore(r.disk.snapshot))
	}
	for _, data := range r.disk.synced {
		data = bytes.Clone(data)
		require.NoError(r.t, r.Replay(data))
		clear(data)
	}
	r.Start(r.disk)
}

// restart loses the records that are not synced.
func (r *rig) restart() {
	r.machine.Crash(world.ProcessKill)
	r.boot()
}

func (r *rig) compact() { r.disk.snapshot, r.disk.synced = r.Snapshot(), nil }

// afterEachKindOfRestart checks a running coordinator, one that replayed and one that restored.
func (r *rig) afterEachKindOfRestart(check func()) {
	check()
	r.restart()
	check()
	r.compact()
	r.restart()
	check()
}

func (r *rig) command(command meta.Command) {
	result, err := r.master.state.Apply(command)
	require.NoError(r.t, err)
	for _, changed := range r.master.subscribers {
		for _, topic := range result.Changed {
			changed(topic)
		}
	}
}

func (r *rig) createTopic(name string) {
	r.command(meta.Command{CreateTopic: &meta.CreateTopic{Name: name, Partitions: 4}})
}

func (r *rig) deleteTopic(name string) {
	r.command(meta.Command{DeleteTopic: &r.master.state.TopicNamed(name).ID})
}

func (r *rig) key(topic string, index meta.Index) meta.Key {
	return meta.Key{Topic: r.master.state.TopicNamed(topic).ID, Index: index}
}

// reply is an answer that may still be on its way.
type reply[T any] struct {
	rig     *rig
	arrived bool
	value   T
}

func ask[T any](r *rig, send func(done func(T))) *reply[T] {
	p := &reply[T]{rig: r}
	send(func(value T) {
		require.False(r.t, p.arrived, "a request is answered once")
		p.arrived, p.value = true, value
	})
	return p
}

// wait allows for the journal and for an empty group to gather, but not for a timeout.
func (p *reply[T]) wait() T {
	p.rig.t.Helper()
	require.True(p.rig.t, p.rig.world.RunUntil(func() bool { return p.arrived }, 500*time.Millisecond), "the request is answered")
	return p.value
}

func (r *rig) commit(caller Caller, offsets ...Offset) *reply[*kerr.Error] {
	return ask(r, func(done func(*kerr.Error)) { r.Commit(Commit{Caller: caller, Offsets: offsets}, done) })
}

// store is a commit that must succeed.
func (r *rig) store(caller Caller, offsets ...Offset) {
	r.t.Helper()
	require.Nil(r.t, r.commit(caller, offsets...).wait())
}

func outsider(group string) Caller { return Caller{Group: group, Generation: NoGeneration} }

func (r *rig) at(topic string, index meta.Index, offset meta.Offset) Offset {
	return Offset{Key: r.key(topic, index), Offset: offset}
}

// fetched has only the fields that a client sees.
type fetched struct {
	offsets []Offset
	err     *kerr.Error
}

func (r *rig) fetch(group string) *reply[fetched] {
	return ask(r, func(done func(fetched)) {
		r.Fetch(group, func(offsets Offsets, err *kerr.Error) {
			result := fetched{err: err}
			for o := range offsets.All() {
				o.committed, o.retention = 0, 0
				result.offsets = append(result.offsets, o)
			}
			done(result)
		})
	})
}

func (r *rig) requireOffsets(group string, want ...Offset) {
	r.t.Helper()
	require.Equal(r.t, fetched{offsets: want}, r.fetch(group).wait())
}

func (r *rig) delete(group string) *reply[*kerr.Error] {
	return ask(r, func(done func(*kerr.Error)) { r.Delete(group, done) })
}

func (r *rig) forget(group string, keys ...meta.Key) *reply[Forgotten] {
	return ask(r, func(done func(Forgotten)) { r.Forget(group, keys, done) })
}

func (r *rig) describe(group string) Description {
	r.t.Helper()
	description, err := r.Describe(group)
	require.Nil(r.t, err)
	return description
}

func (r *rig) requireState(state State, members int) {
	r.t.Helper()
	description := r.describe(billing)
	require.Equal(r.t, state.String(), description.State.String())
	require.Len(r.t, description.Members, members)
}

// client is a consumer. It joins as old clients do, without asking for an id first.
type client struct {
	rig        *rig
	request    Join
	generation Generation
}

func subscribing(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
}

func offering(names ...string) (protocols []Protocol) {
	for _, name := range names {
		protocols = append(protocols, Protocol{Name: name, Metadata: subscribing("orders")})
	}
	return protocols
}

func (r *rig) client(name string) *client {
	return &client{rig: r, request: Join{Group: billing, ProtocolType: consumerProtocol, Profile: Profile{
		ClientID: name, ClientHost: "/10.0.0.1", SessionTimeout: sessionTimeout, RebalanceTimeout: rebalanceTimeout,
		Protocols: offering("range"),
	}}}
}

func (r *rig) static(instance string) *client {
	c := r.client(instance)
	c.request.Member.Instance = instance
	return c
}

func (c *client) id() string { return c.request.Member.ID }

func (c *client) caller() Caller {
	return Caller{Group: c.request.Group, Member: c.request.Member, Generation: c.generation}
}

func (c *client) join() *reply[Joined] {
	return ask(c.rig, func(done func(Joined)) {
		c.rig.Join(c.request, func(joined Joined) {
			if joined.Err == nil || joined.Err == kerr.MemberIDRequired {
				c.request.Member.ID, c.generation = joined.MemberID, joined.Generation
			}
			done(joined)
		})
	})
}

// sync assigns to each of the members its own client id.
func (c *client) sync(members ...*client) *reply[Synced] {
	assignments := map[string][]byte{}
	for _, m := range members {
		assignments[m.id()] = []byte(m.request.ClientID)
	}
	return c.syncWith(assignments)
}

func (c *client) syncWith(assignments map[string][]byte) *reply[Synced] {
	return ask(c.rig, func(done func(Synced)) { c.rig.Sync(Sync{Caller: c.caller(), Assignments: assignments}, done) })
}

func (c *client) heartbeat() *kerr.Error { return c.rig.Heartbeat(c.caller()) }

func (c *client) leave() {
	outcomes, err := c.rig.Leave(c.request.Group, []Identity{c.request.Member})
	require.Nil(c.rig.t, err)
	require.Nil(c.rig.t, outcomes[0])
}

func (r *rig) joinAll(clients ...*client) (answers []Joined) {
	r.t.Helper()
	var replies []*reply[Joined]
	for _, c := range clients {
		replies = append(replies, c.join())
	}
	for _, p := range replies {
		require.Nil(r.t, p.wait().Err)
		answers = append(answers, p.value)
	}
	return answers
}

// form makes a stable group of clients that are new, led by the first.
func (r *rig) form(clients ...*client) {
	r.t.Helper()
	r.joinAll(clients...)
	for _, c := range clients {
		require.Equal(r.t, c.request.ClientID, string(c.sync(clients...).wait().Assignment))
	}
}

func (r *rig) pair() (leader, follower *client) {
	leader, follower = r.client("ann"), r.client("bob")
	r.form(leader, follower)
	return leader, follower
}

// live lets time pass while the clients send heartbeats.
func (r *rig) live(d time.Duration, clients ...*client) {
	for step := clients[0].request.SessionTimeout / 2; d > 0; d -= step {
		r.world.RunFor(min(step, d))
		for _, c := range clients {
			_ = c.heartbeat()
		}
	}
}

// requireCode compares by identity, which also tells a nil *kerr.Error from any other.
func requireCode(t *testing.T, want, got *kerr.Error) {
	t.Helper()
	require.True(t, want == got, "want %v, got %v", want, got)
}
