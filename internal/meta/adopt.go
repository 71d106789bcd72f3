package meta

// Adopt makes the state equal to a later one, which it uses up. Each topic and partition that
// both have keeps its address. It returns what Apply would have given as changed, and more.
func (s *State) Adopt(later *State) (changed []TopicID) {
	for _, topic := range s.Readable() {
		if later.Topic(topic.ID) == nil {
			changed = append(changed, topic.ID)
		}
	}
	for i, topic := range later.Topics {
		changed = append(changed, topic.ID)
		kept := s.Topic(topic.ID)
		if kept == nil {
			continue
		}
		for at, partition := range kept.Partitions[:min(len(kept.Partitions), len(topic.Partitions))] {
			*partition, topic.Partitions[at] = *topic.Partitions[at], partition
		}
		*kept, later.Topics[i] = *topic, kept
	}
	for i, view := range later.Views {
		changed = append(changed, view.ID)
		if kept := s.Topic(view.ID); kept != nil {
			*kept, later.Views[i] = *view, kept
		}
	}
	*s = *later
	s.derive()
	return append(changed, Shared)
}
