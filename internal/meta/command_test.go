package meta

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// dice draws commands that name what the state has, and now and then what it has not.
type dice struct {
	*rapid.T
	state *State
}

func (d dice) upTo(most int) int { return rapid.IntRange(0, most).Draw(d.T, "n") }

func (d dice) topic() TopicID {
	if at := d.upTo(len(d.state.Topics)); at < len(d.state.Topics) {
		return d.state.Topics[at].ID
	}
	return TopicID{15: 1}
}

func (d dice) key() Key     { return Key{d.topic(), Index(d.upTo(1))} }
func (d dice) mark() []Mark { return []Mark{{d.key(), Offset(d.upTo(20))}} }
func (d dice) fresh() StoreID {
	return StoreID(rapid.Uint64Min(10).Filter(func(id uint64) bool { return d.state.Store(StoreID(id)) == nil }).Draw(d.T, "store"))
}

func (d dice) id() ObjectID { return ObjectID{Era: Era(d.upTo(2)), Random: uint64(d.upTo(20))} }

func (d dice) loss() Loss {
	first := Offset(d.upTo(20))
	return Loss{Key: d.key(), Offsets: Range{first, first + Offset(d.upTo(5))}, Cause: []Cause{Damage, TierDamage}[d.upTo(1)], RecordsMax: 3}
}

func (d dice) upload() *Upload {
	u := &Upload{Entry: Entry{ID: d.id(), Bytes: 1}}
	for range 1 + d.upTo(1) {
		e := Extent{Key: d.key(), Records: 3, Producers: "\xff\x00"}
		if p := d.state.Partition(e.Key); p != nil && d.upTo(4) > 0 {
			e.From, e.Epoch = p.Tier.End, p.Current().Epoch
		}
		e.To = Totals{End: e.From + 3, Bytes: 5, Time: 7}
		u.Extents = append(u.Extents, e)
	}
	return u
}

func (d dice) command() Command {
	makers := []func() Command{
		func() Command { return Command{Upload: d.upload()} },
		func() Command {
			create := CreateTopic{Name: fmt.Sprint(d.upTo(3)), Partitions: d.upTo(3)}
			if d.upTo(1) == 1 {
				create.Stores = []StoreID{d.fresh()}
			}
			return Command{CreateTopic: &create}
		},
		func() Command { return Command{DeleteTopic: new(d.topic())} },
		func() Command { return Command{AddPartitions: &AddPartitions{d.topic(), d.upTo(4)}} },
		func() Command {
			return Command{Configure: &Configure{Topic: d.topic(), Set: map[string]string{"a": "b"}}}
		},
		func() Command { return Command{Trim: d.mark()} },
		func() Command { return Command{Evict: d.mark()} },
		func() Command { return Command{Report: []Loss{d.loss()}} },
		func() Command { return Command{Reopen: []Reopen{{Loss: d.loss()}}} },
		func() Command { return Command{AddDictionary: &ObjectName{d.topic(), d.id()}} },
		func() Command {
			return Command{SaveGroups: &SaveGroups{ID: d.id(), Partitions: []SavedGroup{{Index: Index(d.upTo(2))}}}}
		},
		func() Command { return Command{BeginEra: Era(1 + d.upTo(2))} },
		func() Command { return Command{Deleted: []ObjectName{{ID: d.id()}}} },
		func() Command {
			ids := []ObjectID{d.id()}
			return Command{Rearrange: &Rearrange{Era: Era(d.upTo(2)), Remove: ids, Discard: ids, Split: []Split{{d.topic(), Entry{ID: d.id()}}}}}
		},
		func() Command {
			return Command{Drain: &Drain{Directory: StoreID(1 + d.upTo(2)), Cancel: d.upTo(3) == 0}}
		},
		func() Command { return Command{Move: []Move{{Key: d.key(), End: Offset(d.upTo(5))}}} },
	}
	return makers[d.upTo(len(makers)-1)]()
}

// running has one broker with two directories, and a topic with one partition.
func running(t require.TestingT) (*State, Key) {
	s := NewState()
	mustApply(t, s, Command{Register: &Register{Broker: Broker{ID: 1}, Stores: []StoreID{1, 2}}})
	mustApply(t, s, Command{CreateTopic: &CreateTopic{Name: "orders", Partitions: 1}})
	return s, Key{Topic: s.Topics[0].ID}
}

func mustApply(t require.TestingT, s *State, c Command) {
	_, err := s.Apply(c)
	require.NoError(t, err)
}

func TestASnapshotAndTheCommandsAfterItGiveTheSameState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, _ := clustered(t)
		var twin *State
		var err error
		for step, before := 0, s.Encode(); step < 40; step++ {
			command := dice{t, s}.anyCommand()
			if step%4 == 0 {
				twin, err = DecodeState(before)
				require.NoError(t, err)
			}
			logged, err := DecodeCommand(command.Encode())
			require.NoError(t, err)
			_, twinErr := twin.Apply(logged)
			_, err = s.Apply(command)
			after := s.Encode()
			if err != nil {
				require.Equal(t, before, after, "a refused command changes nothing")
			}
			require.Equal(t, err, twinErr)
			require.Equal(t, after, twin.Encode())
			before = after
		}

		s.Restore(0)
		mustApply(t, s, Command{Register: &Register{Broker: Broker{ID: 1}, Stores: []StoreID{9}}})
		for _, topic := range s.Topics {
			for _, p := range topic.Partitions {
				require.EqualValues(t, 9, s.Store(p.Store).Directory)
				if !topic.Archived() {
					require.Equal(t, p.Current().Resume, p.FirstKept(p.Tier.End), "all beyond the tier is in the ledger")
				}
			}
		}
	})
}

func TestNewerMetadataIsRefused(t *testing.T) {
	_, err := DecodeState([]byte(`{"version":2,"topics":7}`))
	require.ErrorContains(t, err, "run a newer Sluice")
	_, err = DecodeCommand([]byte(`{"version":2,"trim":7}`))
	require.ErrorContains(t, err, "run a newer Sluice")
}

func FuzzDecodeCommand(f *testing.F) {
	_, key := running(f)
	f.Add(Command{Upload: &Upload{Extents: Extents{{Key: key, To: Totals{End: 1}, Records: 1}}}}.Encode())
	f.Add(Command{Join: &Join{Node: 1, Home: 1, Session: Session{Boot: 1}}, Fail: &Fail{Node: 1}, Remove: &Remove{Node: 1}}.Encode())
	f.Add(Command{Drain: &Drain{Directory: 1}}.Encode())
	f.Add(Command{Report: []Loss{{Key: key, Offsets: Range{2, 3}}}}.Encode())
	f.Add(Command{Rearrange: &Rearrange{Remove: []ObjectID{{}}}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		command, err := DecodeCommand(data)
		if err != nil {
			return
		}
		s, _ := running(t)
		before := s.Encode()
		if _, err := s.Apply(command); err != nil {
			require.Equal(t, before, s.Encode())
		}
		_, err = DecodeState(s.Encode())
		require.NoError(t, err)
	})
}

func FuzzDecodeState(f *testing.F) {
	s, key := running(f)
	mustApply(f, s, Command{Upload: &Upload{Extents: Extents{{Key: key, To: Totals{End: 1}, Records: 1}}}})
	f.Add(s.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := DecodeState(data)
		if err != nil {
			return
		}
		again, err := DecodeState(s.Encode())
		require.NoError(t, err)
		require.Equal(t, s.Encode(), again.Encode())
	})
}
