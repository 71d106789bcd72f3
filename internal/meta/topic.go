package meta

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// setting reads one of those that the master itself acts on. Brokers have checked their values.
func (t *Topic) setting(name string) string { return strings.TrimSpace(t.Config[name]) }

func (t *Topic) storeCount() int {
	count, _ := strconv.Atoi(t.setting("stores"))
	return count
}

// CreateTopic adds a topic. The proposer has checked its name and its settings.
type CreateTopic struct {
	Name       string            `json:"name"`
	Partitions int               `json:"partitions"`
	Config     map[string]string `json:"config,omitempty"`
	// Random becomes the first half of the topic's id.
	Random uint64 `json:"random"`
	// Stores has a fresh id for each store of the topic's own.
	Stores []StoreID `json:"stores,omitempty"`
	// Base makes it a view, and then Partitions is ignored.
	Base TopicID `json:"base,omitzero"`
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
	// Source becomes the topic's, if that has none.
	Source TopicID `json:"source,omitzero"`
}

// CheckCreate reports why Apply would refuse c.
func (s *State) CheckCreate(c CreateTopic) error {
	if s.TopicNamed(c.Name) != nil {
		return ErrTopicExists
	}
	if err := s.checkSettingsRoom(settingsBytes(c.Config)); err != nil {
		return err
	}
	if c.Base != (TopicID{}) {
		return s.checkView(c)
	}
	if c.Partitions < max(1, len(c.Stores)) {
		return fmt.Errorf("%w: a topic needs at least one, and one for each of its stores", ErrPartitions)
	}
	if !s.HasRoom() {
		return ErrNoStore
	}
	return cmp.Or(s.checkPartitionRoom(c.Partitions), s.checkStoreRoom(len(c.Stores)))
}

// CheckAdd reports why Apply would refuse c.
func (s *State) CheckAdd(c AddPartitions) error {
	topic := s.Topic(c.Topic)
	switch {
	case topic == nil:
		return ErrUnknownTopic
	case topic.IsView():
		return fmt.Errorf("%w: it has the partitions of its base, %s", ErrView, s.Topic(topic.Base).Name)
	case c.Total <= len(topic.Partitions):
		return fmt.Errorf("%w: the topic has %d already, and their number can only grow", ErrPartitions, len(topic.Partitions))
	case !s.HasRoom():
		return ErrNoStore
	}
	more := c.Total - len(topic.Partitions)
	if err := s.checkPartitionRoom(more); err != nil {
		return err
	}
	return s.checkViewRoom(more * len(s.ViewsOf(topic.ID)))
}

func (s *State) createTopic(c CreateTopic, now Timestamp) (TopicID, error) {
	if err := s.CheckCreate(c); err != nil {
		return TopicID{}, err
	}
	s.TopicsCreated++
	s.settingsBytes += settingsBytes(c.Config)
	topic := &Topic{Name: c.Name, Config: maps.Clone(c.Config), Created: now, Base: c.Base}
	// With the top bit clear the id never prints with a leading dash, which tools take for a flag.
	binary.BigEndian.PutUint64(topic.ID[:], c.Random>>1)
	binary.BigEndian.PutUint64(topic.ID[8:], s.TopicsCreated)
	s.byName[topic.Name], s.byID[topic.ID] = topic, topic
	if topic.IsView() {
		s.addView(topic)
		return topic.ID, nil
	}
	s.Topics = slices.Insert(s.Topics, placeByName(s.Topics, c.Name), topic)

	placer := s.newPlacer()
	for _, id := range c.Stores {
		placer.ownStore(topic.ID, id)
	}
	s.grow(topic, c.Partitions, placer)
	return topic.ID, nil
}

func (s *State) addPartitions(c AddPartitions) error {
	if err := s.CheckAdd(c); err != nil {
		return err
	}
	s.grow(s.Topic(c.Topic), c.Total, s.newPlacer())
	for _, view := range s.ViewsOf(c.Topic) {
		s.followBase(view)
	}
	return nil
}

func (s *State) grow(topic *Topic, total int, placer *placer) {
	for len(topic.Partitions) < total {
		partition := &Partition{Ceiling: CeilingSpan}
		topic.Partitions = append(topic.Partitions, partition)
		s.count(0, +1)
		placer.place(topic, partition)
	}
}

func (s *State) deleteTopic(id TopicID) error {
	topic := s.Topic(id)
	if topic == nil {
		return ErrUnknownTopic
	}
	if err := s.checkUnviewed(topic); err != nil {
		return err
	}
	delete(s.byName, topic.Name)
	delete(s.byID, id)
	s.settingsBytes -= settingsBytes(topic.Config)
	if s.touch(id); topic.IsView() {
		s.Views = slices.DeleteFunc(s.Views, func(view *Topic) bool { return view == topic })
		return nil
	}
	for _, partition := range topic.Partitions {
		s.count(partition.Store, -1)
	}
	at := placeByName(s.Topics, topic.Name)
	s.Topics = slices.Delete(s.Topics, at, at+1)
	s.Stores = slices.DeleteFunc(s.Stores, func(store *Store) bool {
		store.Stranded = slices.DeleteFunc(store.Stranded, func(stranding Stranding) bool { return stranding.Key.Topic == id })
		return store.Topic == id
	})
	s.indexStores()
	return nil
}

func (s *State) configure(c Configure) error {
	topic := s.Topic(c.Topic)
	if topic == nil {
		return ErrUnknownTopic
	}
	config := c.Applied(topic.Config)
	growth := settingsBytes(config) - settingsBytes(topic.Config)
	if err := s.checkSettingsRoom(growth); err != nil {
		return err
	}
	s.settingsBytes += growth
	source, name := topic.setting(ArchiveSourceSetting), topic.setting(ArchiveTopicSetting)
	topic.Config, topic.Source = config, cmp.Or(topic.Source, c.Source)
	if source != topic.setting(ArchiveSourceSetting) || name != topic.setting(ArchiveTopicSetting) {
		topic.Source = TopicID{}
	}
	s.touch(topic.ID)
	return nil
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
