package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/assert"
)

// Encode returns a snapshot.
func (s *State) Encode() []byte {
	data, err := json.Marshal(s)
	assert.NoError(err, "the state is plain data")
	return data
}

// DecodeState reads a snapshot.
func DecodeState(data []byte) (*State, error) {
	s := new(State)
	if err := decode(data, s, &s.Version); err != nil {
		return nil, err
	}
	if s.hasNullEntry() {
		return nil, errors.New("read metadata: a list has null among its entries")
	}
	s.dropEmptyLists()
	s.derive()
	return s, nil
}

func (s *State) hasNullEntry() bool {
	isHollow := func(topic *Topic) bool { return topic == nil || slices.Contains(topic.Partitions, nil) }
	return slices.Contains(s.Brokers, nil) || slices.Contains(s.Stores, nil) ||
		slices.ContainsFunc(s.Topics, isHollow) || slices.ContainsFunc(s.Views, isHollow) ||
		slices.Contains(s.Catalog.Chains, nil) || slices.Contains(s.Flow.Rules, nil)
}

// dropEmptyLists covers the parts that Encode leaves out while they are zero. An empty list
// would have such a part written once, as {}, and then no more.
func (s *State) dropEmptyLists() {
	catalog, flow, access := &s.Catalog, &s.Flow, &s.Access
	dropIfEmpty(&catalog.Chains)
	dropIfEmpty(&catalog.Garbage)
	if len(catalog.Groups) == 0 {
		catalog.Groups = nil
	}
	dropIfEmpty(&flow.Rules)
	dropIfEmpty(&flow.Gates)
	dropIfEmpty(&flow.Bars)
	dropIfEmpty(&flow.Members)
	dropIfEmpty(&flow.Claims)
	dropIfEmpty(&access.Fingerprint)
	dropIfEmpty(&access.Users)
	dropIfEmpty(&access.ACLs)
	dropIfEmpty(&access.Founders)
	dropIfEmpty(&access.TokenKeys)
	dropIfEmpty(&s.GroupControls.List)
}

func dropIfEmpty[T any](list *[]T) {
	if len(*list) == 0 {
		*list = nil
	}
}

func decode[T State | Command](data []byte, into *T, version *int) error {
	err := json.Unmarshal(data, into)
	if *version > formatVersion {
		return fmt.Errorf("the metadata has format version %d, and this Sluice reads up to %d: run a newer Sluice",
			*version, formatVersion)
	}
	if err != nil {
		return fmt.Errorf("read metadata: %w", err)
	}
	return nil
}
