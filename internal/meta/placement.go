package meta

import (
	"errors"
	"fmt"
	"slices"
)

// How far a restore skips. The old cluster may have gone on for long after its last journal entry.
const (
	restoreOffsets   Offset     = 1 << 40
	restoreEpochs    Epoch      = 1 << 14
	restoreProducers ProducerID = 1 << 32
	restoreTopics               = 1 << 24
)

// ErrUnknownStore means that no broker has registered such a data directory.
var ErrUnknownStore = errors.New("the master does not know that data directory")

// Drain closes a data directory to new partitions, or with Cancel opens it again.
type Drain struct {
	Directory StoreID `json:"directory"`
	Cancel    bool    `json:"cancel,omitempty"`
	// Stores has a fresh id for each store there that is a topic's own, to replace it elsewhere.
	Stores []StoreID `json:"stores,omitempty"`
}

// Move puts a partition on another store. All of it must be in the tier, up to End.
type Move struct {
	Key Key    `json:"key"`
	End Offset `json:"end"`
	// Producers is their state as of End. The tier's own lacks the batches that expired before their upload.
	Producers []byte `json:"producers,omitempty"`
}

// OwnStores lists the stores of single topics that a directory holds, and still gives partitions.
func (s *State) OwnStores(directory StoreID) []*Store {
	return slices.DeleteFunc(slices.Clone(s.Stores), func(store *Store) bool {
		return store.Directory != directory || store.Shared() || store.Draining
	})
}

func (s *State) drain(d Drain) error {
	directory := s.Store(d.Directory)
	if directory == nil || !directory.Shared() {
		return ErrUnknownStore
	}
	if d.Cancel {
		directory.Draining = false
		return nil
	}
	others := slices.DeleteFunc(s.storesOf(TopicID{}), func(store *Store) bool { return store == directory })
	own := s.OwnStores(d.Directory)
	switch {
	case len(others) == 0:
		return fmt.Errorf("%w: add another first", ErrNoStore)
	case len(own) > len(d.Stores):
		return ErrStale
	}
	directory.Draining = true
	for i, store := range own {
		store.Draining = true
		target := others[i%len(others)]
		s.Stores = append(s.Stores, &Store{ID: d.Stores[i], Node: target.Node, Directory: target.ID, Topic: store.Topic})
	}
	return nil
}

// move passes over a partition that is not all in the tier, or has nowhere to go.
func (s *State) move(m Move) {
	topic, partition := s.Topic(m.Key.Topic), s.Partition(m.Key)
	if partition == nil || partition.FirstKept(partition.Tier.End) < m.End {
		return
	}
	if candidates := s.candidates(topic); len(candidates) > 0 {
		s.partitions[partition.Store]--
		s.place(partition, candidates)
		partition.Tier.Local, partition.Tier.Producers = partition.Tier.End, string(m.Producers)
	}
}

// place puts a partition on the store that has the fewest.
func (s *State) place(partition *Partition, candidates []*Store) {
	store := slices.MinFunc(candidates, func(a, b *Store) int { return s.partitions[a.ID] - s.partitions[b.ID] })
	s.partitions[store.ID]++
	partition.Node, partition.Store = store.Node, store.ID
}

// PartitionsIn counts the partitions that the stores of a data directory hold.
func (s *State) PartitionsIn(directory StoreID) (count int) {
	for _, store := range s.Stores {
		if store.Directory == directory {
			count += s.partitions[store.ID]
		}
	}
	return count
}

// placeHomeless gives a store to what a restore has left without one.
func (s *State) placeHomeless() {
	directories := s.storesOf(TopicID{})
	if len(directories) == 0 || s.partitions[0] == 0 {
		return
	}
	for i, store := range s.Stores {
		if store.Directory == 0 {
			directory := directories[i%len(directories)]
			store.Node, store.Directory, store.Absent = directory.Node, directory.ID, false
		}
	}
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			if partition.Store == 0 {
				s.place(partition, s.candidates(topic))
			}
		}
	}
	delete(s.partitions, 0)
}

// Restore turns the state that a bucket held into that of the next generation, which has none of
// the old disks. Since is when the state was journaled. Node takes over the consumer groups.
func (s *State) Restore(node NodeID, since, now Timestamp) {
	s.Catalog.Generation++
	s.Catalog.Era += 2
	s.NextProducer += restoreProducers
	s.TopicsCreated += restoreTopics
	for _, broker := range s.Brokers {
		if id, saved := s.Catalog.Groups[broker.ID]; saved {
			s.Catalog.Groups = map[NodeID]ObjectID{node: id}
		}
	}
	s.Brokers, s.GroupOwners = nil, nil
	s.Stores = slices.DeleteFunc(s.Stores, func(store *Store) bool {
		if store.Shared() {
			s.Retired = append(s.Retired, store.ID)
		}
		gone := store.Shared() || store.Draining
		*store = Store{ID: store.ID, Topic: store.Topic}
		return gone
	})
	for _, topic := range s.Topics {
		for at, p := range topic.Partitions {
			first, resume := max(p.Tier.End, p.Start), p.Ceiling+restoreOffsets
			p.Node, p.Store, p.Tier.Local, p.Ceiling = 0, 0, p.Tier.End, resume+CeilingSpan
			for i := range p.Epochs {
				p.Epochs[i].End = min(p.Epochs[i].End, first)
			}
			p.Epochs = append(p.Epochs, EpochChange{Epoch: p.Current().Epoch + restoreEpochs, Skipped: restoreEpochs - 1, End: first, Resume: resume})
			// What was not uploaded arrived after the last record that was, as far as clocks agree.
			from := min(max(p.Tier.Time, 0), since)
			s.enter(Loss{Key: Key{topic.ID, Index(at)}, Offsets: Range{first, resume - 1}, Cause: Restored,
				RecordsMax: int64(resume - first), From: min(from, now), To: now})
		}
	}
	s.derive()
}
