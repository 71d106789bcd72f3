package master

import (
	"encoding/binary"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// Found makes the node the only master of a new cluster. It comes before Start.
func (m *Master) Found(t *env.Task) error { return m.record(t, m.founding(meta.NewState())) }

// Inherit is Found for a cluster that has a state already. It comes before the journal is
// opened, so that its very first write holds all of it.
func (m *Master) Inherit(state *meta.State) error {
	if err := m.Replayed(); err != nil {
		return err
	}
	return m.store(m.founding(state))
}

func (m *Master) founding(state *meta.State) update {
	if state.Cluster == (meta.ClusterID{}) {
		binary.BigEndian.PutUint64(state.Cluster[:], m.env.Rand.Uint64()>>1)
		binary.BigEndian.PutUint64(state.Cluster[8:], m.env.Rand.Uint64())
	}
	first := uint64(1)
	head := &raftpb.SnapshotMetadata{Index: &first, Term: &first, ConfState: &raftpb.ConfState{Voters: []uint64{uint64(m.home)}}}
	return update{cluster: state.Cluster, snapshot: &raftpb.Snapshot{Metadata: head, Data: state.Encode()}, hard: &raftpb.HardState{Term: &first, Commit: &first}}
}

// Remember ties the node's data to a cluster.
func (m *Master) Remember(t *env.Task, cluster meta.ClusterID) error {
	if m.cluster == cluster {
		return nil
	}
	return m.record(t, update{cluster: cluster})
}

func (m *Master) record(t *env.Task, u update) error {
	if err := m.store(u); err != nil {
		return err
	}
	return t.Do(func(done func(error)) { m.journal.Append(u.encode(), done) })
}
