package meta

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/units"
)

// loadPerPartition is the traffic that weighs as much as one more partition, in bytes a second.
const loadPerPartition = 256 * units.KiB

// ErrUnknownStore means that no broker has registered such a data directory.
var ErrUnknownStore = errors.New("the master does not know that data directory")

// weigh says how busy a data directory is, by its partitions and their traffic.
func (s *State) weigh() map[StoreID]int64 {
	weights := make(map[StoreID]int64, len(s.Stores))
	for _, store := range s.Stores {
		weights[store.Directory] += int64(s.partitions[store.ID]) + store.Load/loadPerPartition
	}
	return weights
}

// directories lists the shared stores that may take partitions. Failing ones do only if all fail.
func (s *State) directories() (sound []*Store) {
	var failing []*Store
	for _, store := range s.Stores {
		switch {
		case !store.Shared() || store.Absent || store.Draining || !s.Broker(store.Node).takesWork():
		case store.Failing || store.Fenced:
			failing = append(failing, store)
		default:
			sound = append(sound, store)
		}
	}
	if len(sound) == 0 {
		return failing
	}
	return sound
}

// placer hands out the lightest directory, again and again.
type placer struct {
	state   *State
	open    []*Store
	weights map[StoreID]int64
}

func (s *State) newPlacer() *placer {
	p := &placer{state: s, open: s.directories(), weights: s.weigh()}
	heap.Init(p)
	return p
}

func (p *placer) Len() int      { return len(p.open) }
func (p *placer) Swap(i, j int) { p.open[i], p.open[j] = p.open[j], p.open[i] }
func (*placer) Push(any)        {}
func (*placer) Pop() any        { return nil }

func (p *placer) Less(i, j int) bool {
	a, b := p.open[i], p.open[j]
	if p.weights[a.ID] != p.weights[b.ID] {
		return p.weights[a.ID] < p.weights[b.ID]
	}
	return p.state.stores[a.ID] < p.state.stores[b.ID]
}

func (p *placer) lightest() *Store {
	directory := p.open[0]
	p.weights[directory.ID]++
	heap.Fix(p, 0)
	return directory
}

func (p *placer) isOpen(directory StoreID) bool {
	return slices.ContainsFunc(p.open, func(store *Store) bool { return store.ID == directory })
}

// ownStore makes a store for one topic. Its id follows from the state, so every node draws the same.
func (p *placer) ownStore(topic TopicID, id StoreID) *Store {
	s, directory := p.state, p.lightest()
	for id == 0 || s.Store(id) != nil {
		s.StoresMade++
		id = StoreID((topic.Serial()<<32 + s.StoresMade) * 0x9e3779b97f4a7c15)
	}
	store := &Store{ID: id, Node: directory.Node, Directory: directory.ID, Topic: topic}
	s.addStore(store)
	return store
}

// place puts a partition on the store that suits it best, and reports whether there is any.
func (p *placer) place(topic *Topic, partition *Partition) bool {
	s := p.state
	if len(p.open) == 0 {
		return false
	}
	var store *Store
	switch count := topic.storeCount(); {
	case partition.To != 0 && p.isOpen(partition.To):
		store = s.Store(partition.To)
	case count == 0:
		store = p.lightest()
	default:
		own := slices.DeleteFunc(slices.Clone(s.Stores), func(store *Store) bool { return store.Topic != topic.ID || !p.isOpen(store.Directory) })
		if len(own) < count {
			own = append(own, p.ownStore(topic.ID, 0))
		}
		store = slices.MinFunc(own, func(a, b *Store) int { return s.partitions[a.ID] - s.partitions[b.ID] })
	}
	s.assign(topic, partition, store.Node, store.ID)
	return true
}

func (s *State) assign(topic *Topic, partition *Partition, node NodeID, store StoreID) {
	s.count(partition.Store, -1)
	s.count(store, +1)
	partition.Node, partition.Store, partition.To = node, store, 0
	s.touch(topic.ID)
}

func (s *State) count(store StoreID, change int) {
	if s.partitions[store] += change; s.partitions[store] == 0 {
		delete(s.partitions, store)
	}
}

// placeHomeless gives a store to what has been left without one.
func (s *State) placeHomeless() {
	if s.partitions[0] == 0 {
		return
	}
	placer := s.newPlacer()
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			if partition.Store == 0 {
				placer.place(topic, partition)
			}
		}
	}
}

// PartitionsOn counts the partitions of a node.
func (s *State) PartitionsOn(node NodeID) (count int) {
	for _, store := range s.Stores {
		if store.Node == node {
			count += s.partitions[store.ID]
		}
	}
	return count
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

// HasRoom reports whether any data directory could take a partition.
func (s *State) HasRoom() bool { return len(s.directories()) > 0 }

// Drain closes a data directory to new partitions, or with Cancel opens it again.
type Drain struct {
	Directory StoreID `json:"directory"`
	Cancel    bool    `json:"cancel,omitempty"`
}

func (s *State) drain(d Drain) error {
	directory := s.Store(d.Directory)
	if directory == nil || !directory.Shared() {
		return ErrUnknownStore
	}
	if !d.Cancel && !slices.ContainsFunc(s.directories(), func(store *Store) bool { return store != directory }) {
		return fmt.Errorf("%w: add another first", ErrNoStore)
	}
	directory.Draining = !d.Cancel
	return nil
}

// Leaves reports whether the owner of a partition should move it.
func (s *State) Leaves(topic *Topic, partition *Partition) bool {
	store, node := s.Store(partition.Store), s.Broker(partition.Node)
	if store == nil || node == nil {
		return false
	}
	directory := s.Store(store.Directory)
	return partition.To != 0 || directory != nil && directory.Draining || node.Mode == Draining || node.Stopping && topic.Patience() == 0
}

// Move puts a partition on another store. All of it must be in the tier, up to End.
type Move struct {
	Key Key    `json:"key"`
	End Offset `json:"end"`
	// Producers is their state as of End. The tier's own lacks the batches that expired before their upload.
	Producers []byte `json:"producers,omitempty"`
}

// move passes over a partition that is not all in the tier, need no longer leave, or has nowhere to go.
func (s *State) move(moves []Move, by NodeID) {
	placer := s.newPlacer()
	for _, m := range moves {
		topic, p := s.Topic(m.Key.Topic), s.owned(m.Key, by)
		if p == nil || p.FirstKept(p.Tier.End) < m.End || !s.Leaves(topic, p) {
			continue
		}
		if p.To != 0 && !placer.isOpen(p.To) {
			if p.To = 0; !s.Leaves(topic, p) {
				continue
			}
		}
		if placer.place(topic, p) {
			end := max(p.Tier.End, p.Start)
			p.beginEpoch(1, end, p.FirstKept(max(end, p.Current().Resume)))
			p.Tier.Local, p.Tier.Unsecured, p.Tier.Producers = p.Tier.End, false, string(m.Producers)
		}
	}
}

// Assignment asks the owner of a partition to move it to a data directory.
type Assignment struct {
	Key Key     `json:"key"`
	To  StoreID `json:"to"`
}

// PlanRebalance gives the moves that even out the data directories, heaviest to lightest. The
// partitions of a directory are taken to weigh the same. Topics with stores of their own stay.
func (s *State) PlanRebalance() (plan []Assignment) {
	placer := s.newPlacer()
	movable, each := map[StoreID][]Key{}, map[StoreID]int64{}
	// Going across the topics first takes a little from each.
	for at, more := 0, true; more; at++ {
		more = false
		for _, topic := range s.Topics {
			if p := topic.Partition(Index(at)); p != nil {
				more, movable[p.Store] = true, append(movable[p.Store], Key{topic.ID, Index(at)})
			}
		}
	}
	for _, directory := range placer.open {
		each[directory.ID] = placer.weights[directory.ID] / int64(max(1, s.PartitionsIn(directory.ID)))
	}
	for sources := slices.Clone(placer.open); len(sources) > 0; {
		from := slices.MaxFunc(sources, func(a, b *Store) int { return int(placer.weights[a.ID] - placer.weights[b.ID]) })
		to := slices.MinFunc(placer.open, func(a, b *Store) int { return int(placer.weights[a.ID] - placer.weights[b.ID]) })
		keys, weight := movable[from.ID], each[from.ID]
		if len(keys) == 0 || placer.weights[from.ID]-placer.weights[to.ID] <= weight {
			sources = slices.DeleteFunc(sources, func(store *Store) bool { return store == from })
			continue
		}
		plan, movable[from.ID] = append(plan, Assignment{keys[0], to.ID}), keys[1:]
		placer.weights[from.ID], placer.weights[to.ID] = placer.weights[from.ID]-weight, placer.weights[to.ID]+weight
	}
	return plan
}

func (s *State) assignAll(plan []Assignment) {
	for _, a := range plan {
		if p, to := s.Partition(a.Key), s.Store(a.To); p != nil && to != nil && to.Shared() && p.Store != a.To {
			p.To = a.To
		}
	}
}

// Health is what the master has concluded about a data directory from its broker's heartbeats.
type Health struct {
	Directory StoreID `json:"directory"`
	Load      int64   `json:"load,omitempty"`
	Fenced    bool    `json:"fenced,omitempty"`
}

func (s *State) noteHealth(list []Health) {
	for _, h := range list {
		if store := s.Store(h.Directory); store != nil {
			store.Load, store.Fenced = h.Load, h.Fenced
		}
	}
}
