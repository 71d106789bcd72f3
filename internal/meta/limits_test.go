package meta

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func withOneDirectory(t *testing.T) (s *State, apply func(Command) error) {
	s = NewState()
	apply = func(c Command) error { _, err := s.Apply(c); return err }
	require.NoError(t, apply(Command{Register: &Register{Broker: Broker{ID: 1}, Stores: []StoreID{1}}}))
	return s, apply
}

func TestOwnStoresAreLimitedByTheDataDirectories(t *testing.T) {
	_, apply := withOneDirectory(t)
	create := func(n int) error {
		return apply(Command{CreateTopic: &CreateTopic{Name: fmt.Sprint(n), Partitions: 1, Stores: []StoreID{StoreID(10 + n)}}})
	}
	for n := range ownStoresMax {
		require.NoError(t, create(n))
	}
	require.ErrorIs(t, create(ownStoresMax), ErrFull)
	require.NoError(t, apply(Command{CreateTopic: &CreateTopic{Name: "shared", Partitions: 1}}))
	require.NoError(t, apply(Command{Register: &Register{Broker: Broker{ID: 1}, Stores: []StoreID{1, 2}}}))
	require.NoError(t, create(ownStoresMax))
}

func TestTheSettingsOfAllTopicsHaveOneLimit(t *testing.T) {
	s, apply := withOneDirectory(t)
	half := map[string]string{"a": strings.Repeat("x", settingsBytesMax/2-1)}
	create := func(name string, config map[string]string) error {
		return apply(Command{CreateTopic: &CreateTopic{Name: name, Partitions: 1, Config: config}})
	}
	require.NoError(t, create("first", half))
	require.NoError(t, create("second", half))
	s.derive()
	little, first := map[string]string{"b": "1"}, s.TopicNamed("first").ID
	require.ErrorIs(t, create("third", little), ErrFull)
	require.ErrorIs(t, apply(Command{Configure: &Configure{Topic: first, Set: little}}), ErrFull)
	require.NoError(t, create("plain", nil))

	require.NoError(t, apply(Command{Configure: &Configure{Topic: first, Remove: []string{"a"}}}))
	require.NoError(t, create("third", half))
	require.NoError(t, apply(Command{DeleteTopic: &s.TopicNamed("second").ID}))
	require.NoError(t, create("fourth", half))
}

func TestANodeTooManyIsRefusedUntilAnotherIsRemoved(t *testing.T) {
	s := NewState()
	join := func(id NodeID, boot int64) error {
		_, err := s.Apply(Command{Join: &Join{Node: id, Roles: HistoryRole, Home: NewHome(id, 1), Session: Session{Boot: boot}}})
		return err
	}
	for id := range NodeID(nodesMax) {
		require.NoError(t, join(id+1, 1))
	}
	require.ErrorContains(t, join(nodesMax+1, 1), "1000 nodes")
	require.NoError(t, join(1, 2), "one that is known may start again")
	s.Broker(1).Presence = Removed
	require.NoError(t, join(nodesMax+1, 1))
}
