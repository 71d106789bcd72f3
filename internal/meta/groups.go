package meta

import (
	"maps"
	"slices"
)

// GroupPartitions is how many internal partitions the consumer groups are hashed to.
const GroupPartitions = 64

// GroupsTopicName is how the ledger names the group partitions.
const GroupsTopicName = "__consumer_offsets"

// GroupPlace is what is known of a group partition beside its owner.
type GroupPlace struct {
	// Epoch rises with each new owner, which then begins from the tier's copy.
	Epoch Epoch `json:"epoch,omitempty"`
	// To is the broker that the owner has been asked to hand it to.
	To NodeID `json:"to,omitempty"`
	// Saved is when the tier's copy was made.
	Saved Timestamp `json:"saved,omitempty"`
}

// SaveGroups commits a copy of a broker's group partitions.
type SaveGroups struct {
	ID         ObjectID     `json:"id"`
	Partitions []SavedGroup `json:"partitions"`
}

// SavedGroup is one partition of a copy.
type SavedGroup struct {
	Index Index `json:"index"`
	Epoch Epoch `json:"epoch,omitempty"`
	Empty bool  `json:"empty,omitempty"`
	// HandOver means that the owner has stopped serving it, so the copy is all there is.
	HandOver bool `json:"hand_over,omitempty"`
}

func (s *State) saveGroups(save SaveGroups, by NodeID, now Timestamp) error {
	c := &s.Catalog
	if !c.Admits(save.ID.Era) {
		return ErrStale
	}
	if c.Groups == nil {
		c.Groups = map[Index]ObjectID{}
	}
	before := c.GroupCopies()
	if !slices.Contains(before, save.ID) && slices.ContainsFunc(save.Partitions, func(p SavedGroup) bool { return !p.Empty }) {
		before = append(before, save.ID)
	}
	for _, saved := range save.Partitions {
		if saved.Index < 0 || int(saved.Index) >= len(s.GroupOwners) {
			continue
		}
		place := &s.GroupPlaces[saved.Index]
		if by != 0 && s.GroupOwners[saved.Index] != by || place.Epoch != saved.Epoch {
			continue
		}
		if c.Groups[saved.Index], place.Saved = save.ID, now; saved.Empty {
			delete(c.Groups, saved.Index)
			place.Saved = 0
		}
		if saved.HandOver && s.Broker(place.To).takesWork() {
			s.giveGroups(saved.Index, place.To)
		}
	}
	after := c.GroupCopies()
	for _, id := range before {
		if !slices.Contains(after, id) {
			c.Garbage = append(c.Garbage, ObjectName{Shared, id})
		}
	}
	return nil
}

// GroupCopies lists the objects that hold the latest copy of some group partition.
func (c *Catalog) GroupCopies() (ids []ObjectID) {
	for _, index := range slices.Sorted(maps.Keys(c.Groups)) {
		if !slices.Contains(ids, c.Groups[index]) {
			ids = append(ids, c.Groups[index])
		}
	}
	return ids
}

func (s *State) giveGroups(index Index, to NodeID) {
	place := &s.GroupPlaces[index]
	s.GroupOwners[index], place.To = to, 0
	place.Epoch++
	s.touch(Shared)
}

// spreadGroups gives each broker that takes work an equal share. A partition whose owner lives is
// only marked, for that to hand over. Any other reopens at once, from the tier's copy.
func (s *State) spreadGroups(now Timestamp) {
	takers := slices.DeleteFunc(slices.Clone(s.Brokers), func(node *Broker) bool { return !node.takesWork() })
	counts := map[NodeID]int{}
	var loose []Index
	for at, id := range s.GroupOwners {
		s.GroupPlaces[at].To = 0
		owner := s.Broker(id)
		stays := owner.Alive() && owner.Roles.Has(BrokerRole) && !owner.Stopping && owner.Mode != Draining
		if len(takers) == 0 || stays && (!owner.takesWork() || counts[id] < (GroupPartitions+len(takers)-1)/len(takers)) {
			counts[id]++
		} else {
			loose = append(loose, Index(at))
		}
	}
	for _, index := range loose {
		to := slices.MinFunc(takers, func(a, b *Broker) int { return counts[a.ID] - counts[b.ID] }).ID
		counts[to]++
		if owner := s.Broker(s.GroupOwners[index]); owner.Alive() && owner.Roles.Has(BrokerRole) {
			s.GroupPlaces[index].To = to
			continue
		}
		s.rewindGroups(index, now)
		s.giveGroups(index, to)
	}
}

func (s *State) rewindGroups(index Index, now Timestamp) {
	if since := s.GroupPlaces[index].Saved; since != 0 {
		s.appendLoss(Loss{Key: Key{Index: index}, Name: GroupsTopicName, Offsets: Range{0, -1}, Cause: Rewound, From: min(since, now), To: max(since, now)})
	}
}
