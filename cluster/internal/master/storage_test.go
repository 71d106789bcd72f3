package master

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

func entry(term, index uint64, data []byte) *raftpb.Entry {
	return &raftpb.Entry{Term: &term, Index: &index, Type: new(raftpb.EntryNormal), Data: data}
}

// founded gives a master that has replayed the first record of a cluster, and that record.
func founded(t require.TestingT) (*Master, []byte) {
	m, state := New(env.Env{}, 1), meta.NewState()
	m.home, state.Cluster = meta.NewHome(1, 7), meta.ClusterID{1}
	first := m.founding(state)
	first.home = m.home
	require.NoError(t, m.Replay(first.encode()))
	return m, first.encode()
}

func TestTheJournalGivesBackTheLogWhereverItsSnapshotIsTaken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, first := founded(t)
		journal, want := [][]byte{first}, [][]byte(nil)
		var term, vote uint64
		for term = 2; term < 8; term++ {
			// A new leader may replace the end of the log.
			want, vote = want[:rapid.IntRange(0, len(want)).Draw(t, "kept")], rapid.Uint64().Draw(t, "vote")
			u := update{hard: &raftpb.HardState{Term: new(term), Vote: new(vote), Commit: new(uint64(1))}}
			for _, data := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 1, 3), 1, 3).Draw(t, "commands") {
				u.entries, want = append(u.entries, entry(term, uint64(len(want)+2), data)), append(want, data)
			}
			require.NoError(t, m.store(u))
			if rapid.Bool().Draw(t, "snapshot while the record waits") {
				journal = [][]byte{m.Snapshot()}
			}
			journal = append(journal, u.encode())
		}

		again := New(env.Env{}, 1)
		for _, record := range journal {
			require.NoError(t, again.Replay(record))
		}
		require.Equal(t, m.Home(), again.Home())
		require.Equal(t, m.Cluster(), again.Cluster())
		require.True(t, again.IsAlone())
		hard, _, _ := again.storage.InitialState()
		require.Equal(t, []uint64{term - 1, vote}, []uint64{hard.GetTerm(), hard.GetVote()})
		last, _ := again.storage.LastIndex()
		entries, err := again.storage.Entries(2, last+1, units.MiB)
		require.NoError(t, err)
		require.Len(t, entries, len(want))
		for i, e := range entries {
			require.Equal(t, want[i], e.GetData())
		}
	})
}

func TestARecordThatCannotBeTrustedIsRefused(t *testing.T) {
	m, first := founded(t)
	require.ErrorContains(t, m.Replay(update{entries: []*raftpb.Entry{entry(1, 3, nil)}}.encode()), "skips from entry 1 to 3")
	require.Error(t, m.Replay(first[:len(first)-1]))
	first[0] += 2 // The version is a signed varint.
	require.ErrorIs(t, m.Replay(first), errNewer)
}

func FuzzReplay(f *testing.F) {
	_, first := founded(f)
	f.Add(first)
	f.Add(update{hard: &raftpb.HardState{Term: new(uint64(2))}, entries: []*raftpb.Entry{entry(2, 2, []byte("{}"))}}.encode())
	f.Fuzz(func(t *testing.T, record []byte) {
		if m, _ := founded(t); m.Replay(record) == nil {
			require.NoError(t, New(env.Env{}, 1).Restore(m.Snapshot()))
		}
	})
}

func TestOnlyWhatIsStillRecentIsGivenAsChanges(t *testing.T) {
	r := recent{last: 10}
	for mark := range byte(3) {
		r.add(bytes.Repeat([]byte{mark}, recentBytesMax/2))
	}
	r.trim()
	for index, count := range map[uint64]int{0: -1, 10: -1, 11: 2, 12: 1, 13: 0, 14: -1} {
		entries, known := r.after(index)
		require.Equal(t, count >= 0, known)
		require.Len(t, entries, max(count, 0))
		for i, e := range entries {
			require.EqualValues(t, int(index)-10+i, e[0])
		}
	}
}
