// Package meta is the cluster's metadata: a State, and the Commands that change it.
//
// Commands are ordered by the master's raft log, and applying the same ones always gives the
// same State. Both are stored as JSON that begins with a format version. Everything outside
// this package only reads a State.
package meta

import (
	"cmp"
	"slices"
	"strings"
)

const formatVersion = 1

// State is all that the master knows.
type State struct {
	Version int       `json:"version"`
	Cluster ClusterID `json:"cluster"`
	// Brokers is every node, in order of id.
	Brokers []*Broker `json:"brokers"`
	Stores  []*Store  `json:"stores"`
	// Topics and Views are each sorted by name.
	Topics        []*Topic   `json:"topics"`
	Views         []*Topic   `json:"views,omitempty"`
	TopicsCreated uint64     `json:"topics_created"`
	NextProducer  ProducerID `json:"next_producer"`
	// GroupOwners gives the broker of each group partition, once there is a broker.
	GroupOwners []NodeID                    `json:"group_owners"`
	GroupPlaces [GroupPartitions]GroupPlace `json:"group_places,omitzero"`
	// GroupControls is what operators have asked of single groups.
	GroupControls GroupControls `json:"group_controls,omitzero"`
	// StoresMade counts the stores whose ids the master has drawn.
	StoresMade uint64 `json:"stores_made,omitempty"`
	// Settings override the flags of every broker.
	Settings map[string]string `json:"settings,omitempty"`
	// Ledger is in the order in which the losses were found.
	Ledger  []Loss  `json:"ledger"`
	Catalog Catalog `json:"catalog,omitzero"`
	Flow    Flow    `json:"flow,omitzero"`
	Access  Access  `json:"access,omitzero"`
	// LossesEntered counts the entries that the ledger has ever had.
	LossesEntered int64 `json:"losses_entered,omitempty"`
	// Retired is the data directories that have been given up. What they hold must be left alone.
	Retired []StoreID `json:"retired,omitempty"`

	byName map[string]*Topic
	byID   map[TopicID]*Topic
	// stores gives the place of each in Stores, and partitions how many it has. The homeless have store zero.
	stores, partitions map[StoreID]int
	settingsBytes      int
	touched            []TopicID
}

// Store is one log of a broker.
type Store struct {
	ID   StoreID `json:"id"`
	Node NodeID  `json:"node"`
	// Directory is the id of the shared store of the data directory that this store is in.
	Directory StoreID `json:"directory"`
	// Topic is set if the store belongs to one topic.
	Topic TopicID `json:"topic,omitzero"`
	// Formatted means that the store has existed on disk, so that its absence is a loss.
	Formatted bool `json:"formatted"`
	// Absent means that the broker last started without the store's directory.
	Absent bool `json:"absent,omitempty"`
	// Failing means that the broker has fenced the directory for reads or writes.
	Failing bool `json:"failing,omitempty"`
	// Stranded is what it may hold of partitions that have reopened without it.
	Stranded []Stranding `json:"stranded,omitempty"`

	// The rest is kept only for a shared store, and is about its whole directory.

	// Name is the directory's path on its broker.
	Name string `json:"name,omitempty"`
	// Draining means that its partitions are being moved away, and it gets no new ones.
	Draining bool `json:"draining,omitempty"`
	// Fenced means that the master treats it as down, because it is failing.
	Fenced bool `json:"fenced,omitempty"`
	// Load is about how many bytes it takes each second.
	Load int64 `json:"load,omitempty"`
}

// Shared reports whether the store takes the partitions of any topic.
func (s *Store) Shared() bool { return s.Topic == TopicID{} }

// Topic is a named set of partitions.
type Topic struct {
	ID   TopicID `json:"id"`
	Name string  `json:"name"`
	// Config holds the settings that differ from the defaults. Brokers check and read them.
	Config     map[string]string `json:"config,omitempty"`
	Partitions []*Partition      `json:"partitions"`
	Created    Timestamp         `json:"created,omitempty"`
	// Source is the id that an archived topic has in the other cluster, once that is known.
	Source TopicID `json:"source,omitzero"`
	// Base is set for a view, whose Partitions are the very ones of that topic.
	Base TopicID `json:"base,omitzero"`
}

// Partition returns nil if the topic has no such partition. The topic may be nil.
func (t *Topic) Partition(index Index) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// NewState returns the state before any command.
func NewState() *State {
	s := &State{Version: formatVersion}
	s.derive()
	return s
}

func (s *State) derive() {
	s.byName = make(map[string]*Topic, len(s.Topics))
	s.byID = make(map[TopicID]*Topic, len(s.Topics))
	s.partitions, s.settingsBytes, s.touched = map[StoreID]int{}, 0, nil
	s.indexStores()
	for _, topic := range s.Topics {
		s.byName[topic.Name], s.byID[topic.ID] = topic, topic
		s.settingsBytes += settingsBytes(topic.Config)
		for _, partition := range topic.Partitions {
			s.partitions[partition.Store]++
		}
	}
	for _, view := range s.Views {
		s.byName[view.Name], s.byID[view.ID] = view, view
		s.settingsBytes += settingsBytes(view.Config)
		if base := s.byID[view.Base]; base != nil {
			view.Partitions = base.Partitions
		}
	}
}

func (s *State) indexStores() {
	s.stores = make(map[StoreID]int, len(s.Stores))
	for at, store := range s.Stores {
		s.stores[store.ID] = at
	}
}

func (s *State) addStore(store *Store) {
	s.stores[store.ID], s.Stores = len(s.Stores), append(s.Stores, store)
}

// TopicNamed returns nil if there is no such topic.
func (s *State) TopicNamed(name string) *Topic { return s.byName[name] }

// Topic returns nil if there is no such topic.
func (s *State) Topic(id TopicID) *Topic { return s.byID[id] }

// Partition returns nil if there is no such partition.
func (s *State) Partition(key Key) *Partition { return s.byID[key.Topic].Partition(key.Index) }

// Deleted reports whether the topic once existed and was deleted. Only that allows its data
// to be dropped: a topic that is merely unknown means that the metadata is incomplete.
func (s *State) Deleted(id TopicID) bool {
	return id != Shared && s.byID[id] == nil && id.Serial() <= s.TopicsCreated
}

// Broker returns nil if there is no such broker.
func (s *State) Broker(id NodeID) *Broker {
	if at, found := slices.BinarySearchFunc(s.Brokers, id, compareBroker); found {
		return s.Brokers[at]
	}
	return nil
}

func compareBroker(b *Broker, id NodeID) int { return cmp.Compare(b.ID, id) }

// Store returns nil if there is no such store.
func (s *State) Store(id StoreID) *Store {
	if at, found := s.stores[id]; found {
		return s.Stores[at]
	}
	return nil
}

func placeByName(topics []*Topic, name string) int {
	at, _ := slices.BinarySearchFunc(topics, name, func(t *Topic, name string) int { return strings.Compare(t.Name, name) })
	return at
}
