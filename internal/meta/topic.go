package meta

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// PartitionsMax bounds the partitions of a cluster, and so the size of its metadata.
const PartitionsMax = 100_000

// CreateTopic adds a topic. The proposer has checked its name and its settings.
type CreateTopic struct {
	Name       string            `json:"name"`
	Partitions int               `json:"partitions"`
	Config     map[string]string `json:"config,omitempty"`
	// Random becomes the first half of the topic's id.
	Random uint64 `json:"random"`
	// Stores has a fresh id for each store of the topic's own.
	Stores []StoreID `json:"stores,omitempty"`
}

// AddPartitions grows a topic to Total partitions.
type AddPartitions struct {
	Topic TopicID `json:"topic"`
	Total int     `json:"total"`
}

// Configure removes some of a topic's settings and then sets others.
type Configure struct {
	Topic  TopicID           `json:"topic"`
	Remove []string          `json:"remove,omitempty"`
	Set    map[string]string `json:"set,omitempty"`
}

// CheckCreate reports why Apply would refuse c.
func (s *State) CheckCreate(c CreateTopic) error {
	if s.TopicNamed(c.Name) != nil {
		return ErrTopicExists
	}
	if c.Partitions < max(1, len(c.Stores)) {
		return fmt.Errorf("%w: a topic needs at least one, and one for each of its stores", ErrPartitions)
	}
	if len(s.storesOf(TopicID{})) == 0 {
		return ErrNoStore
	}
	return s.checkRoom(c.Partitions)
}

// CheckAdd reports why Apply would refuse c.
func (s *State) CheckAdd(c AddPartitions) error {
	topic := s.Topic(c.Topic)
	switch {
	case topic == nil:
		return ErrUnknownTopic
	case c.Total <= len(topic.Partitions):
		return fmt.Errorf("%w: the topic has %d already, and their number can only grow", ErrPartitions, len(topic.Partitions))
	case len(s.candidates(topic)) == 0:
		return ErrNoStore
	}
	return s.checkRoom(c.Total - len(topic.Partitions))
}

func (s *State) checkRoom(more int) error {
	room := PartitionsMax
	for _, store := range s.Stores {
		room -= s.partitions[store.ID]
	}
	if more > room {
		return fmt.Errorf("%w: a cluster holds at most %d, and there is room for %d more", ErrPartitions, PartitionsMax, room)
	}
	return nil
}

func (s *State) createTopic(c CreateTopic) (Result, error) {
	if err := s.CheckCreate(c); err != nil {
		return Result{}, err
	}
	s.TopicsCreated++
	topic := &Topic{Name: c.Name, Config: maps.Clone(c.Config)}
	// With the top bit clear the id never prints with a leading dash, which tools take for a flag.
	binary.BigEndian.PutUint64(topic.ID[:], c.Random>>1)
	binary.BigEndian.PutUint64(topic.ID[8:], s.TopicsCreated)
	s.Topics = slices.Insert(s.Topics, s.placeOfTopic(c.Name), topic)
	s.byName[topic.Name], s.byID[topic.ID] = topic, topic

	directories := s.storesOf(TopicID{})
	for i, id := range c.Stores {
		directory := directories[(int(s.TopicsCreated)+i)%len(directories)]
		s.Stores = append(s.Stores, &Store{ID: id, Node: directory.Node, Directory: directory.ID, Topic: topic.ID})
	}
	s.grow(topic, c.Partitions)
	return Result{Topic: topic.ID}, nil
}

func (s *State) addPartitions(c AddPartitions) (Result, error) {
	if err := s.CheckAdd(c); err != nil {
		return Result{}, err
	}
	s.grow(s.Topic(c.Topic), c.Total)
	return Result{Topic: c.Topic}, nil
}

func (s *State) grow(topic *Topic, total int) {
	candidates := s.candidates(topic)
	for len(topic.Partitions) < total {
		partition := &Partition{Ceiling: CeilingSpan}
		s.place(partition, candidates)
		topic.Partitions = append(topic.Partitions, partition)
	}
}

// candidates are the stores that may take a new partition of topic.
func (s *State) candidates(topic *Topic) []*Store {
	if slices.ContainsFunc(s.Stores, func(store *Store) bool { return store.Topic == topic.ID }) {
		return s.storesOf(topic.ID)
	}
	return s.storesOf(TopicID{})
}

func (s *State) storesOf(owner TopicID) (present []*Store) {
	for _, store := range s.Stores {
		if store.Topic == owner && !store.Absent && !store.Draining {
			present = append(present, store)
		}
	}
	return present
}

func (s *State) deleteTopic(id TopicID) (Result, error) {
	topic := s.Topic(id)
	if topic == nil {
		return Result{}, ErrUnknownTopic
	}
	for _, partition := range topic.Partitions {
		if s.partitions[partition.Store]--; s.partitions[partition.Store] == 0 {
			delete(s.partitions, partition.Store)
		}
	}
	at := s.placeOfTopic(topic.Name)
	s.Topics = slices.Delete(s.Topics, at, at+1)
	s.Stores = slices.DeleteFunc(s.Stores, func(store *Store) bool { return store.Topic == id })
	delete(s.byName, topic.Name)
	delete(s.byID, id)
	return Result{Topic: id}, nil
}

func (s *State) configure(c Configure) (Result, error) {
	topic := s.Topic(c.Topic)
	if topic == nil {
		return Result{}, ErrUnknownTopic
	}
	topic.Config = c.Applied(topic.Config)
	return Result{Topic: topic.ID}, nil
}

// Applied returns what c makes of a topic's settings, which it leaves alone.
func (c Configure) Applied(config map[string]string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, config)
	for _, name := range c.Remove {
		delete(changed, name)
	}
	maps.Copy(changed, c.Set)
	return changed
}
