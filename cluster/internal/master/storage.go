package master

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// The journal holds updates. Its snapshot is one that says everything. The numbers are varints:
//
//	update  | version | home | cluster:16 | has state | state | has vote | term | vote | commit | count | entry | ... |
//	state   | index | term | count | voters | count | learners | metadata |
//	entry   | term | index | type | command |
//
// A home or a cluster of zero says nothing.
const formatVersion = 1

var errNewer = errors.New("the master's log was written in a newer format: run a newer Sluice")

var markSnapshotSent = cover.New("master: sends another its whole state")

// update is a part of the node's state that must survive a crash.
type update struct {
	home     meta.Home
	cluster  meta.ClusterID
	snapshot *raftpb.Snapshot
	hard     *raftpb.HardState
	entries  []*raftpb.Entry
}

func (u update) encode() []byte {
	var w wire.Writer
	wire.Put(&w, formatVersion)
	wire.Put(&w, u.home)
	w.Fixed(u.cluster[:])
	if w.Bool(u.snapshot != nil); u.snapshot != nil {
		head := u.snapshot.GetMetadata()
		wire.Put(&w, head.GetIndex())
		wire.Put(&w, head.GetTerm())
		for _, ids := range [][]uint64{head.GetConfState().GetVoters(), head.GetConfState().GetLearners()} {
			wire.Put(&w, len(ids))
			for _, id := range ids {
				wire.Put(&w, id)
			}
		}
		w.Bytes(u.snapshot.GetData())
	}
	w.Bool(!raft.IsEmptyHardState(u.hard))
	wire.Put(&w, u.hard.GetTerm())
	wire.Put(&w, u.hard.GetVote())
	wire.Put(&w, u.hard.GetCommit())
	wire.Put(&w, len(u.entries))
	for _, entry := range u.entries {
		wire.Put(&w, entry.GetTerm())
		wire.Put(&w, entry.GetIndex())
		wire.Put(&w, entry.GetType())
		w.Bytes(entry.GetData())
	}
	return w.Record()
}

func decodeUpdate(record []byte) (u update, err error) {
	r := wire.NewReader(record)
	if wire.Get[int](r) > formatVersion {
		return update{}, errNewer
	}
	number := func() *uint64 { return new(wire.Get[uint64](r)) }
	numbers := func() (list []uint64) {
		for range r.Count() {
			list = append(list, *number())
		}
		return list
	}
	u.home = wire.Get[meta.Home](r)
	if r.Fixed(u.cluster[:]); r.Bool() {
		head := &raftpb.SnapshotMetadata{Index: number(), Term: number(), ConfState: &raftpb.ConfState{Voters: numbers(), Learners: numbers()}}
		u.snapshot = &raftpb.Snapshot{Metadata: head, Data: r.Bytes()}
	}
	hasHard := r.Bool()
	if hard := (&raftpb.HardState{Term: number(), Vote: number(), Commit: number()}); hasHard {
		u.hard = hard
	}
	for range r.Count() {
		u.entries = append(u.entries, &raftpb.Entry{Term: number(), Index: number(), Type: new(wire.Get[raftpb.EntryType](r)), Data: r.Bytes()})
	}
	return u, r.Close()
}

// store can be given the same update twice, as it is when a snapshot was taken while that waited.
func (m *Master) store(u update) error {
	if u.home != 0 {
		m.home = u.home
	}
	if u.cluster != (meta.ClusterID{}) {
		m.cluster = u.cluster
	}
	if head := u.snapshot.GetMetadata(); head.GetIndex() > m.applied {
		state, err := meta.DecodeState(u.snapshot.GetData())
		if err == nil {
			err = m.storage.ApplySnapshot(&raftpb.Snapshot{Metadata: head})
		}
		if err != nil {
			return err
		}
		m.state, m.members, m.applied, m.recent = state, head.GetConfState(), head.GetIndex(), recent{last: head.GetIndex()}
	}
	last, _ := m.storage.LastIndex() // Storage in memory has no errors of its own.
	for i, entry := range u.entries {
		if index := entry.GetIndex(); index > last+1 || i > 0 && index != last+1 {
			return fmt.Errorf("the master's log skips from entry %d to %d", last, index)
		}
		last = entry.GetIndex()
	}
	if !raft.IsEmptyHardState(u.hard) {
		if err := m.storage.SetHardState(u.hard); err != nil {
			return err
		}
	}
	return m.storage.Append(u.entries)
}

// Replay is part of core.Machine.
func (m *Master) Replay(record []byte) error {
	u, err := decodeUpdate(record)
	if err != nil {
		return err
	}
	return m.store(u)
}

// Restore is part of core.Machine.
func (m *Master) Restore(snapshot []byte) error { return m.Replay(snapshot) }

// Replayed is part of core.Machine. If there was nothing to replay, it gives the node an identity.
func (m *Master) Replayed() error {
	if m.home == 0 {
		m.home = meta.NewHome(m.node, m.env.Rand.Uint64())
	}
	if m.home.Node() != m.node {
		return fmt.Errorf("this is node %d, but the data directory belongs to node %d: give that as --node-id", m.node, m.home.Node())
	}
	return m.checkUnapplied()
}

// checkUnapplied finds a command of a later release before an election has written to its log.
func (m *Master) checkUnapplied() error {
	for _, entry := range m.unapplied() {
		if entry.GetType() == raftpb.EntryNormal && len(entry.GetData()) > 0 {
			if _, err := meta.DecodeCommand(entry.GetData()); err != nil {
				return err
			}
		}
	}
	return nil
}

// MembersMayChange reports whether the log has a change of the masters that is not yet applied.
// Before Start, that is any since the last snapshot.
func (m *Master) MembersMayChange() bool {
	return slices.ContainsFunc(m.unapplied(), func(entry *raftpb.Entry) bool { return entry.GetType() != raftpb.EntryNormal })
}

func (m *Master) unapplied() []*raftpb.Entry {
	last, _ := m.storage.LastIndex()
	if last <= m.applied {
		return nil
	}
	entries, err := m.storage.Entries(m.applied+1, last+1, math.MaxUint64)
	assert.NoError(err, "the entries that are not applied are still known")
	return entries
}

// Snapshot is part of core.Machine. It also drops the entries from before the last one.
func (m *Master) Snapshot() []byte {
	all := update{home: m.home, cluster: m.cluster}
	all.hard, _, _ = m.storage.InitialState()
	if m.members != nil {
		all.snapshot = m.snapshot()
	}
	all.entries = m.unapplied()
	if m.IsAlone() {
		m.compactable = m.applied
	}
	if first, _ := m.storage.FirstIndex(); first <= m.compactable {
		assert.NoError(m.storage.Compact(m.compactable), "the entries applied can be dropped")
	}
	m.compactable = m.applied
	return all.encode()
}

func (m *Master) snapshot() *raftpb.Snapshot {
	term, err := m.storage.Term(m.applied)
	assert.NoError(err, "the last entry applied is still known")
	return &raftpb.Snapshot{Data: m.state.Encode(), Metadata: &raftpb.SnapshotMetadata{ConfState: m.members, Index: new(m.applied), Term: &term}}
}

// onDemand makes a snapshot only when a follower needs one, so that none is kept in memory.
type onDemand struct {
	*raft.MemoryStorage
	master *Master
}

func (s onDemand) Snapshot() (*raftpb.Snapshot, error) {
	markSnapshotSent.Hit()
	return s.master.snapshot(), nil
}
