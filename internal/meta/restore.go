package meta

// How far a restore skips. The old cluster may have gone on for long after its last journal entry.
const (
	restoreOffsets   Offset     = 1 << 40
	restoreEpochs    Epoch      = 1 << 14
	restoreProducers ProducerID = 1 << 32
	restoreTopics               = 1 << 24
)

// Restore turns the state that a bucket held into that of the next generation, which has none of
// the old nodes and disks.
func (s *State) Restore(now Timestamp) {
	s.Catalog.Generation++
	s.Catalog.Era += 2
	s.NextProducer += restoreProducers
	s.TopicsCreated += restoreTopics
	for at := range s.GroupPlaces {
		s.GroupPlaces[at] = GroupPlace{Epoch: s.GroupPlaces[at].Epoch + 1, Saved: s.GroupPlaces[at].Saved}
	}
	for _, store := range s.Stores {
		if store.Shared() {
			s.Retired = append(s.Retired, store.ID)
		}
	}
	s.Brokers, s.GroupOwners, s.Stores = nil, nil, nil
	for _, topic := range s.Topics {
		for at, p := range topic.Partitions {
			s.abandon(topic, Key{topic.ID, Index(at)}, restoreEpochs, p.Ceiling+restoreOffsets, Restored, now)
		}
	}
	s.derive()
}
