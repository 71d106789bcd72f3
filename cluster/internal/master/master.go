// Package master keeps the cluster's metadata, by putting every command through a raft log.
//
// Every node has a Master, since its journal holds the node's identity. Only those with the role
// take part in raft. The one that leads follows the nodes' heartbeats, sends them the changes, and
// journals the state to the bucket.
package master

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// uncommittedBytesMax bounds the proposals that wait for the disks.
const uncommittedBytesMax = 16 * units.MiB

var errStopped = errors.New("it has stopped")

// Master is one node's part in the masters' raft group.
type Master struct {
	env     env.Env
	node    meta.NodeID
	link    *link.Link
	journal core.Journal
	// tier describes the bucket's journal, unless it is nil.
	tier *vault.Config

	home    meta.Home
	cluster meta.ClusterID
	raft    *raft.RawNode
	storage *raft.MemoryStorage
	// members is nil until the node has founded a cluster or been sent its state.
	members *raftpb.ConfState
	// compactable is the index of the last snapshot. The entries since are kept for slow followers.
	compactable uint64

	state   *meta.State
	applied uint64
	recent  recent
	// busy means that a round is scheduled, or waits for the journal.
	busy    bool
	leader  *leader
	changed bell.Bell
	err     error

	election
}

// New returns a master that is ready to have its journal replayed.
func New(e env.Env, node meta.NodeID) *Master {
	return &Master{env: e, node: node, storage: raft.NewMemoryStorage(), state: meta.NewState()}
}

// Home is the node's identity, once the journal has been replayed.
func (m *Master) Home() meta.Home { return m.home }

// Cluster is the one that the node's data belongs to, or zero.
func (m *Master) Cluster() meta.ClusterID { return cmp.Or(m.cluster, m.state.Cluster) }

// IsMember reports whether the node has the log.
func (m *Master) IsMember() bool { return m.members != nil }

// IsAlone reports whether no other node has the log.
func (m *Master) IsAlone() bool {
	return m.members != nil && len(m.members.GetLearners()) == 0 && slices.Equal(m.members.GetVoters(), []uint64{uint64(m.home)})
}

// IsInTouch reports whether the master leads, or follows one that does. Until then it adds nothing
// to a majority, and a rolling restart must not go on.
func (m *Master) IsInTouch() bool { return m.err != nil || m.raft.BasicStatus().Lead != raft.None }

// State is what the master has applied. Unlike a node's copy, it may be replaced.
func (m *Master) State() *meta.State { return m.state }

// Err is why the master can record no more changes, or nil.
func (m *Master) Err() error { return cmp.Or(m.err, m.journal.Err()) }

// Open gives the master its journal, which has been replayed.
func (m *Master) Open(journal core.Journal) { m.journal = journal }

// Start takes part in raft from now on.
func (m *Master) Start(l *link.Link, tier *vault.Config) (err error) {
	m.link, m.tier = l, tier
	m.recent.last = m.applied
	m.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(m.home), ElectionTick: quorumTicks, HeartbeatTick: 1, Storage: onDemand{m.storage, m}, Applied: m.applied,
		MaxSizePerMsg: units.MiB, MaxInflightMsgs: 256, MaxInflightBytes: 16 * units.MiB, MaxUncommittedEntriesSize: uncommittedBytesMax,
		PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err != nil {
		return fmt.Errorf("start the master: %w", err)
	}
	m.startTimer()
	m.schedule()
	return nil
}

// AwaitTier is for a master that is alone. It returns once that leads, with why the bucket cannot be used.
func (m *Master) AwaitTier(t *env.Task) error {
	for m.err == nil && m.IsAlone() && (m.leader == nil || !m.leader.checked) {
		m.changed.Wait(t)
	}
	if m.err != nil {
		return unavailable(m.err)
	}
	if m.leader == nil {
		return nil
	}
	return m.leader.tierErr
}

func unavailable(cause error) error { return fmt.Errorf("%w: %s", meta.ErrUnavailable, cause.Error()) }

// Stop ends the master's part, and closes the journal.
func (m *Master) Stop(t *env.Task) {
	m.fail(errStopped)
	_ = m.journal.Close(t) // A failure was logged when it fenced the journal.
}

// Handle takes a message for the master.
func (m *Master) Handle(message *link.Message) {
	foreign := message.Cluster != (meta.ClusterID{}) && m.Cluster() != (meta.ClusterID{}) && message.Cluster != m.Cluster()
	switch {
	case m.raft == nil:
	case message.Beat != nil && foreign:
		message.Path.Send(&link.Message{Update: &link.Update{Refused: fmt.Sprintf("its data directory or its tier belongs to cluster %s, and node %d "+
			"is a master of cluster %s: correct --masters, --tier or --data-dir", message.Cluster, m.node, m.Cluster())}})
	case message.Beat != nil && m.err != nil && m.IsAlone():
		message.Path.Send(&link.Message{Update: &link.Update{Failed: m.err.Error()}})
	case m.err != nil || foreign:
	case message.Beat != nil && m.leader != nil:
		m.leader.heard(message)
	case message.Beat != nil:
		update := &link.Update{Leader: meta.Home(m.raft.BasicStatus().Lead).Node()}
		if known := m.state.Broker(update.Leader); update.Leader == m.node {
			update.Leader = 0 // It has been elected, and has yet to catch up with its own log.
		} else if known != nil {
			update.Peer = known.Peer
		}
		message.Path.Send(&link.Message{Update: update})
	default:
		m.step(message)
	}
}

func (m *Master) step(message *link.Message) {
	for _, blob := range message.Blobs {
		var in raftpb.Message
		// What is meant for an earlier disk of this node must not be answered.
		if proto.Unmarshal(blob, &in) != nil || in.GetTo() != uint64(m.home) {
			continue
		}
		m.backPaths.note(meta.Home(in.GetFrom()).Node(), message.Path)
		_ = m.raft.Step(&in) // It refuses only what comes from a node that is no longer a member.
		m.noteContact(&in)
	}
	m.schedule()
}

func (m *Master) send(messages []*raftpb.Message) {
	for _, out := range messages {
		blob, err := proto.Marshal(out)
		assert.NoError(err, "raft's own message can be encoded")
		to := meta.Home(out.GetTo()).Node()
		path := m.link.To(to)
		if path == nil {
			path = m.backPaths[to]
		}
		if to != m.node {
			path.Send(&link.Message{Raft: true, Blobs: [][]byte{blob}})
		}
		if out.GetType() == raftpb.MsgSnap {
			// Raft then asks how far the follower has come, and sends it again if it must.
			m.env.Clock.After(snapshotPause, func() { m.raft.ReportSnapshot(out.GetTo(), raft.SnapshotFinish) })
		}
	}
}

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
	u := update{hard: ready.HardState, entries: ready.Entries}
	if !raft.IsEmptySnap(ready.Snapshot) {
		u.snapshot = ready.Snapshot
	}
	if err := m.store(u); err != nil {
		m.fail(err)
		return
	}
	if !ready.MustSync && u.snapshot == nil {
		m.finishRound(ready)
		return
	}
	// The commit index goes with every write, so that a restart is at most one change of members behind.
	u.hard, _, _ = m.storage.InitialState()
	m.journal.Append(u.encode(), func(err error) {
		if err != nil {
			m.fail(err)
		} else if m.err == nil {
			m.finishRound(ready)
		}
	})
}

func (m *Master) finishRound(ready raft.Ready) {
	if m.send(ready.Messages); m.leader != nil {
		m.leader.confirm(ready.ReadStates)
	}
	for _, entry := range ready.CommittedEntries {
		if m.err == nil {
			m.apply(entry)
		}
	}
	m.raft.Advance(ready)
	m.busy = false
	m.schedule()
	m.followRole()
}

func (m *Master) apply(entry *raftpb.Entry) {
	m.applied = entry.GetIndex()
	data := entry.GetData()
	if entry.GetType() == raftpb.EntryConfChange {
		var change raftpb.ConfChange
		if err := proto.Unmarshal(data, &change); err != nil {
			m.fail(err)
			return
		}
		m.members, data = m.raft.ApplyConfChange(&change), nil
		m.startTimer()
	}
	m.recent.add(data)
	if len(data) == 0 {
		return
	}
	command, err := meta.DecodeCommand(data)
	if err != nil {
		m.applied--
		m.fail(err)
		return
	}
	result, err := m.state.Apply(command)
	if m.leader != nil {
		m.leader.applied(data, command, result, err)
	}
}

// followRole begins the leader's work once its state holds all that was ever committed.
func (m *Master) followRole() {
	status := m.raft.BasicStatus()
	leads := m.err == nil && status.RaftState == raft.StateLeader
	if m.leader != nil && (!leads || m.leader.term != status.GetTerm()) {
		m.leader.stop()
		m.leader = nil
		m.resetTimer()
	}
	if term, _ := m.storage.Term(m.applied); leads && m.leader == nil && term == status.GetTerm() {
		m.leader = newLeader(m, term)
		m.leader.start()
	}
	if m.leader != nil {
		m.leader.publish()
	}
	m.recent.trim()
	m.changed.Ring(m.env.Clock)
}

func (m *Master) fail(cause error) {
	if m.err != nil {
		return
	}
	m.err = cause
	if l := m.leader; l != nil {
		l.stop()
		m.leader = nil
	}
	if m.link != nil && m.IsAlone() {
		m.link.To(m.node).Send(&link.Message{Update: &link.Update{Failed: cause.Error()}})
	}
	m.changed.Ring(m.env.Clock)
}
