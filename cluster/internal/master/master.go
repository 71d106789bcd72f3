// Package master keeps the cluster's metadata, by putting every command through a raft log.
//
// An entry of that log is the proposal's id and then the command:
//
//	| proposer:8 | number:8 | command |
package master

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	proposalIDBytes = 16
	// uncommittedBytesMax bounds the proposals that wait for the disk.
	uncommittedBytesMax = 16 * units.MiB
)

var errStopped = errors.New("it has stopped")

// Master is one member of the masters' raft group.
type Master struct {
	env     env.Env
	node    meta.NodeID
	journal core.Journal
	raft    *raft.RawNode
	storage *raft.MemoryStorage
	voters  *raftpb.ConfState

	state       *meta.State
	applied     uint64
	subscribers []func(meta.TopicID)
	observers   []func(command []byte)

	// proposer tells this process's proposals from those that an earlier one left in the log.
	proposer, proposed uint64
	waiting            []proposal
	// busy means that a round is scheduled, or waits for the journal.
	busy bool
	// leading is called, once, when this master has been elected or has failed.
	leading func()
	err     error
}

var _ meta.Master = (*Master)(nil)

type proposal struct {
	number uint64
	done   func(meta.Result, error)
}

// New returns a master that is ready to have its journal replayed.
func New(e env.Env, node meta.NodeID) *Master {
	return &Master{env: e, node: node, storage: raft.NewMemoryStorage(), state: meta.NewState(), proposer: e.Rand.Uint64()}
}

// Start returns once the master leads, and its state holds everything that was ever committed.
func (m *Master) Start(t *env.Task, journal core.Journal) (err error) {
	m.journal = journal
	// Raft is never ticked. Its election timeout comes from a source that cannot be seeded, and
	// a lone voter has nobody to send heartbeats to.
	m.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(m.node), ElectionTick: 10, HeartbeatTick: 1, Storage: m.storage, Applied: m.applied,
		MaxSizePerMsg: units.MiB, MaxInflightMsgs: 256, MaxUncommittedEntriesSize: uncommittedBytesMax,
		PreVote: true, CheckQuorum: true, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err == nil {
		err = m.raft.Campaign()
	}
	if err != nil {
		return fmt.Errorf("start the master: %w", err)
	}
	t.Wait(func(wake func()) {
		m.leading = wake
		m.schedule()
	})
	// This names a new cluster. In an old one it is applied after all that came before it.
	var id meta.ClusterID
	binary.BigEndian.PutUint64(id[:], m.env.Rand.Uint64()>>1)
	binary.BigEndian.PutUint64(id[8:], m.env.Rand.Uint64())
	_, err = env.Await(t, func(done func(meta.Result, error)) { m.Propose(meta.Command{Found: &id}, done) })
	return err
}

// Stop fails the proposals that are waiting, and closes the journal.
func (m *Master) Stop(t *env.Task) {
	m.fail(errStopped)
	_ = m.journal.Close(t) // A failure was logged when it fenced the journal.
}

// Err is why the master can record no more changes, or nil.
func (m *Master) Err() error { return cmp.Or(m.err, m.journal.Err()) }

// State is part of meta.Master.
func (m *Master) State() *meta.State { return m.state }

// Subscribe is part of meta.Master.
func (m *Master) Subscribe(changed func(meta.TopicID)) {
	m.subscribers = append(m.subscribers, changed)
}

// Applied is the index of the last entry applied.
func (m *Master) Applied() uint64 { return m.applied }

// Observe has applied called with each command that is not refused.
func (m *Master) Observe(applied func(command []byte)) { m.observers = append(m.observers, applied) }

// Inherit gives a master that has no log yet the state to begin with.
func (m *Master) Inherit(state *meta.State) { m.state = state }

// Propose is part of meta.Master.
func (m *Master) Propose(command meta.Command, done func(meta.Result, error)) {
	m.proposed++
	err := m.err
	if err == nil {
		id := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, m.proposer), m.proposed)
		err = m.raft.Propose(append(id, command.Encode()...))
	}
	if err != nil {
		m.env.Clock.After(0, func() { done(meta.Result{}, unavailable(err)) })
		return
	}
	m.waiting = append(m.waiting, proposal{m.proposed, done})
	m.schedule()
}

func unavailable(cause error) error { return fmt.Errorf("%w: %s", meta.ErrUnavailable, cause.Error()) }

func (m *Master) schedule() {
	if !m.busy {
		m.busy = true
		m.env.Clock.After(0, m.round)
	}
}

// round takes what raft has ready, makes it durable if it must be, and only then acts on it.
func (m *Master) round() {
	if m.err != nil || !m.raft.HasReady() {
		m.busy = false
		return
	}
	ready := m.raft.Ready()
	assert.That(len(ready.Messages) == 0 && raft.IsEmptySnap(ready.Snapshot), "a lone voter has no peers")
	update := update{hard: ready.HardState, entries: ready.Entries}
	assert.NoError(m.store(update), "raft's own entries fit its log")
	if !ready.MustSync {
		m.finishRound(ready)
		return
	}
	m.journal.Append(update.encode(), func(err error) {
		if err != nil {
			m.fail(err)
			return
		}
		m.finishRound(ready)
	})
}

func (m *Master) finishRound(ready raft.Ready) {
	for _, entry := range ready.CommittedEntries {
		if m.err == nil {
			m.apply(entry)
		}
	}
	m.raft.Advance(ready)
	m.busy = false
	m.schedule()
	if m.raft.BasicStatus().RaftState == raft.StateLeader {
		m.announce()
	}
}

func (m *Master) announce() {
	if leading := m.leading; leading != nil {
		m.leading = nil
		leading()
	}
}

func (m *Master) apply(entry *raftpb.Entry) {
	data := entry.GetData()
	if len(data) < proposalIDBytes {
		m.applied = entry.GetIndex() // A new leader's empty entry.
		return
	}
	command, err := meta.DecodeCommand(data[proposalIDBytes:])
	if err != nil {
		m.fail(err)
		return
	}
	result, err := m.state.Apply(command)
	m.applied = entry.GetIndex()
	for _, applied := range m.observers {
		if err == nil {
			applied(data[proposalIDBytes:])
		}
	}
	if result.Topic != (meta.TopicID{}) {
		for _, changed := range m.subscribers {
			changed(result.Topic)
		}
	}
	if binary.BigEndian.Uint64(data) == m.proposer && len(m.waiting) > 0 {
		next := m.waiting[0]
		assert.That(next.number == binary.BigEndian.Uint64(data[8:]), "proposals commit in order")
		m.waiting = m.waiting[1:]
		next.done(result, err)
	}
}

func (m *Master) fail(cause error) {
	if m.err != nil {
		return
	}
	m.err = cause
	waiting := m.waiting
	m.waiting = nil
	for _, p := range waiting {
		p.done(meta.Result{}, unavailable(cause))
	}
	m.announce()
}
