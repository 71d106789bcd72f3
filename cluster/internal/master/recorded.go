package master

import (
	"math"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/internal/meta"
)

// Recorded is the state as of the last entry of a journal that has been replayed, for a master that
// is not going to start. In a cluster, the last few entries may never have been committed.
func (m *Master) Recorded() (*meta.State, error) {
	last, _ := m.storage.LastIndex() // Storage in memory has no errors of its own.
	if last <= m.applied {
		return m.state, nil
	}
	entries, err := m.storage.Entries(m.applied+1, last+1, math.MaxUint64)
	for _, entry := range entries {
		if m.applied = entry.GetIndex(); entry.GetType() != raftpb.EntryNormal || len(entry.GetData()) == 0 {
			continue
		}
		command, err := meta.DecodeCommand(entry.GetData())
		if err != nil {
			return nil, err
		}
		_, _ = m.state.Apply(command) // One that was refused then is refused now.
	}
	return m.state, err
}
