package master

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// The journal holds updates to raft's state, after a snapshot. The numbers are varints:
//
//	update    | version | has hard state | term | vote | commit | count | term, index, type, data | ...
//	snapshot  | version | index | term | count | voters | metadata | the update since that index |
const formatVersion = 1

var errNewer = errors.New("the master's log was written in a newer format: run a newer Sluice")

// update is a part of raft's state that must survive a crash.
type update struct {
	hard    *raftpb.HardState
	entries []*raftpb.Entry
}

func (u update) encode() []byte {
	var w wire.Writer
	wire.Put(&w, formatVersion)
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
	hasHard := r.Bool()
	if hard := (&raftpb.HardState{Term: number(), Vote: number(), Commit: number()}); hasHard {
		u.hard = hard
	}
	for range r.Count() {
		u.entries = append(u.entries, &raftpb.Entry{Term: number(), Index: number(), Type: new(wire.Get[raftpb.EntryType](r)), Data: r.Bytes()})
	}
	return u, r.Close()
}

func (m *Master) store(u update) error {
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

// Replayed is part of core.Machine. If there was nothing to replay, it founds a group of one.
func (m *Master) Replayed() error {
	if m.voters == nil {
		first := uint64(1)
		return errors.Join(m.resetTo(first, first, []uint64{uint64(m.node)}), m.store(update{hard: &raftpb.HardState{Term: &first, Commit: &first}}))
	}
	if !slices.Contains(m.voters.GetVoters(), uint64(m.node)) {
		return fmt.Errorf("this is node %d, but the data directory belongs to node %d: give that as --node-id", m.node, m.voters.GetVoters()[0])
	}
	return nil
}

func (m *Master) resetTo(index, term uint64, voters []uint64) error {
	m.applied, m.voters = index, &raftpb.ConfState{Voters: voters}
	return m.storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{ConfState: m.voters, Index: &index, Term: &term}})
}

// Snapshot is part of core.Machine. It also drops the entries that the snapshot replaces.
func (m *Master) Snapshot() []byte {
	term, err := m.storage.Term(m.applied)
	assert.NoError(err, "the last entry applied is still known")
	var rest update
	rest.hard, _, _ = m.storage.InitialState()
	if last, _ := m.storage.LastIndex(); last > m.applied {
		rest.entries, err = m.storage.Entries(m.applied+1, last+1, math.MaxUint64)
		assert.NoError(err, "the entries that are not applied are still known")
	}
	if first, _ := m.storage.FirstIndex(); first <= m.applied {
		assert.NoError(m.storage.Compact(m.applied), "the entries applied can be dropped")
	}

	var w wire.Writer
	wire.Put(&w, formatVersion)
	wire.Put(&w, m.applied)
	wire.Put(&w, term)
	wire.Put(&w, len(m.voters.GetVoters()))
	for _, voter := range m.voters.GetVoters() {
		wire.Put(&w, voter)
	}
	w.Bytes(m.state.Encode())
	w.Bytes(rest.encode())
	return w.Record()
}

// Restore is part of core.Machine.
func (m *Master) Restore(snapshot []byte) (err error) {
	r := wire.NewReader(snapshot)
	if wire.Get[int](r) > formatVersion {
		return errNewer
	}
	index, term, voters := wire.Get[uint64](r), wire.Get[uint64](r), make([]uint64, r.Count())
	for i := range voters {
		voters[i] = wire.Get[uint64](r)
	}
	state, rest := r.Bytes(), r.Bytes()
	if len(voters) == 0 {
		r.Fail()
	}
	if err := r.Close(); err != nil {
		return err
	}
	if m.state, err = meta.DecodeState(state); err != nil {
		return err
	}
	if err := m.resetTo(index, term, voters); err != nil {
		return err
	}
	return m.Replay(rest)
}
