package meta

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func (d dice) node() NodeID { return NodeID(1 + d.upTo(2)) }

// directory draws one of the two that each node has.
func (d dice) directory(node NodeID) StoreID { return StoreID(2*int(node) - d.upTo(1)) }

func (d dice) nodeCommand() Command {
	node, boot := d.node(), int64(0)
	if known := d.state.Broker(node); known != nil {
		boot = known.Boot
	}
	makers := []func() Command{
		func() Command {
			return Command{Join: &Join{Node: node, Roles: Roles(1 + d.upTo(14)), Home: NewHome(node, uint64(d.upTo(1))),
				Session: Session{Boot: boot + int64(d.upTo(1))}, Rejoin: d.upTo(1) == 0}}
		},
		func() Command {
			return Command{Register: &Register{Broker: Broker{ID: node}, Stores: []StoreID{d.directory(node)}, Failing: []StoreID{d.directory(d.node())}}}
		},
		func() Command { return Command{Observed: &Observed{node, boot, []Presence{Offline, Up}[d.upTo(1)]}} },
		func() Command {
			return Command{SetMode: &SetMode{node, []Mode{Online, Draining, ReadOnly, WriteOnly}[d.upTo(3)]}}
		},
		func() Command { return Command{Failover: &Failover{Directory: d.directory(node), Waited: Forever}} },
		func() Command { return Command{Fail: &Fail{node, d.directory(node) * StoreID(d.upTo(1))}} },
		func() Command { return Command{Remove: &Remove{node, d.upTo(3) == 3, d.upTo(1) == 0}} },
		func() Command { return Command{Leave: node} },
		func() Command { return Command{Voters: []Home{NewHome(node, 0), NewHome(d.node(), 0)}} },
		func() Command {
			return Command{Tune: &Tune{NodeID(d.upTo(3)), map[string]string{FlushSetting: []string{"", "stripe"}[d.upTo(1)]}}}
		},
		func() Command {
			return Command{Health: []Health{{d.directory(node), int64(d.upTo(3)) * loadPerPartition, d.upTo(1) == 1}}}
		},
		func() Command { return Command{Assign: d.state.PlanRebalance()} },
		func() Command { return Command{Assign: []Assignment{{d.key(), d.directory(node)}}} },
		func() Command {
			return Command{Configure: &Configure{Topic: d.topic(), Set: map[string]string{[]string{"stores", ArchiveSourceSetting}[d.upTo(1)]: "2"}}}
		},
		func() Command {
			index := Index(d.upTo(GroupPartitions - 1))
			return Command{By: node, SaveGroups: &SaveGroups{ID: d.id(), Partitions: []SavedGroup{{index, d.state.GroupPlaces[index].Epoch, false, true}}}}
		},
		func() Command {
			salvaged := Salvaged{Store: d.directory(node)}
			if store := d.state.Store(salvaged.Store); store != nil {
				salvaged.List = slices.Clone(store.Stranded)
			}
			return Command{Salvaged: &salvaged}
		},
	}
	return makers[d.upTo(len(makers)-1)]()
}

// clustered is running with a remote tier and a second broker.
func clustered(t require.TestingT) (*State, Key) {
	s, key := running(t)
	mustApply(t, s, Command{Attach: true})
	mustApply(t, s, Command{Register: &Register{Broker: Broker{ID: 2}, Stores: []StoreID{3}}})
	return s, key
}

func (d dice) anyCommand() Command {
	if d.upTo(1) == 0 {
		return d.nodeCommand()
	}
	return d.command()
}

func TestAPartitionChangesStoreOnlyUnderANewEpochAndNeverGoesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, key := clustered(t)
		p := s.Partition(key)
		for range 60 {
			before, current := *p, p.Current()
			if _, _ = s.Apply(dice{t, s}.anyCommand()); s.Partition(key) == nil || s.Topic(key.Topic).Archived() {
				return
			}
			require.GreaterOrEqual(t, p.Ceiling, before.Ceiling)
			require.GreaterOrEqual(t, p.Current().Resume, current.Resume)
			if p.Store != 0 {
				require.Equal(t, p.Node, s.Store(p.Store).Node)
			}
			if before.Store != 0 && p.Store != before.Store {
				require.Greater(t, p.Current().Epoch, current.Epoch)
			}
		}
	})
}

func TestAFormerOwnerCanCommitNothing(t *testing.T) {
	s, key := clustered(t)
	mustApply(t, s, Command{Observed: &Observed{Node: 1, Presence: Offline}})
	mustApply(t, s, Command{Fail: &Fail{Node: 1}})
	before, p := string(s.Encode()), s.Partition(key)
	marks, loss := []Mark{{key, p.Ceiling}}, Loss{Key: key, Offsets: Range{0, p.Ceiling}}
	for _, c := range []Command{{Trim: marks}, {RaiseCeiling: marks}, {Report: []Loss{loss}}, {Reopen: []Reopen{{Loss: loss}}},
		{Upload: &Upload{Extents: Extents{{Key: key, Epoch: p.Current().Epoch, To: Totals{End: 1}}}}}} {
		c.By = 1
		_, _ = s.Apply(c)
		require.JSONEq(t, before, string(s.Encode()))
	}
}

func TestASessionsCommandsAreTakenOnceAndInOrder(t *testing.T) {
	s := NewState()
	join := func(boot int64) {
		mustApply(t, s, Command{Join: &Join{Node: 1, Session: Session{Boot: boot, Proposer: uint64(boot)}}})
	}
	grant := func(proposer, number uint64) error {
		_, err := s.Apply(Command{By: 1, Proposer: proposer, Number: number, GrantProducers: 1})
		return err
	}
	join(1)
	require.ErrorIs(t, grant(1, 2), ErrOutOfTurn)
	require.NoError(t, grant(1, 1))
	require.ErrorIs(t, grant(1, 1), ErrOutOfTurn)
	join(2)
	require.ErrorIs(t, grant(1, 1), ErrOutOfTurn)
	require.NoError(t, grant(2, 1))
	require.EqualValues(t, 2, s.NextProducer)
}

func TestAdoptGivesTheLaterStateAndKeepsAddresses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, key := clustered(t)
		topic, partition := s.Topic(key.Topic), s.Partition(key)
		ahead, _ := clustered(t)
		for range 20 {
			_, _ = ahead.Apply(dice{t, ahead}.anyCommand())
		}
		later, err := DecodeState(ahead.Encode())
		require.NoError(t, err)
		require.Subset(t, s.Adopt(later), []TopicID{key.Topic, Shared})
		if ahead.Topic(key.Topic) != nil {
			require.Same(t, topic, s.Topic(key.Topic))
			require.Same(t, partition, s.Partition(key))
		}
		for range 10 {
			command := dice{t, ahead}.anyCommand()
			_, _ = ahead.Apply(command)
			_, _ = s.Apply(command)
		}
		require.Equal(t, ahead.Encode(), s.Encode())
	})
}
