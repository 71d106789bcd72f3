// Package assign decides which member of a group is to read each partition. Its functions are
// pure, so they run on the workers.
package assign

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/meta"
)

// Group is all that an assignor knows. Nothing in it is changed.
type Group struct {
	// Members is in order of arrival.
	Members []Member
	// Partitions counts those of each topic that a member subscribes to.
	Partitions map[meta.TopicID]int
	// Frozen leaves every member what it has and still subscribes to. Only the rest is given out.
	Frozen bool
}

// Member has each of its lists in ascending order.
type Member struct {
	Topics []meta.TopicID
	// Target is what the last assignment gave it, and Held what it has really been handed.
	Target, Held []meta.Key
}

// Assignor gives each partition to exactly one member that subscribes to its topic. The result
// has an ascending list for each member.
type Assignor func(Group) [][]meta.Key

// Default names the assignor of a group whose members ask for none.
const Default = "uniform"

// Named returns nil if there is no such assignor.
func Named(name string) Assignor {
	switch name {
	case Default:
		return Uniform
	case "range":
		return Range
	}
	return nil
}

func (m Member) reads(topic meta.TopicID) bool {
	_, found := slices.BinarySearchFunc(m.Topics, topic, meta.TopicID.Compare)
	return found
}

func (g Group) topics() []meta.TopicID {
	return slices.SortedFunc(maps.Keys(g.Partitions), meta.TopicID.Compare)
}

// nobody stands for the owner of a partition that has none.
const nobody = -1

// owners has, for each topic, the place in Group.Members of each partition's owner.
type owners map[meta.TopicID][]int

// lastOwners is as much of the last assignment as is still possible.
func (g Group) lastOwners() owners {
	last := make(owners, len(g.Partitions))
	for _, topic := range g.topics() {
		last[topic] = slices.Repeat([]int{nobody}, g.Partitions[topic])
	}
	for at, m := range g.Members {
		for _, key := range m.Target {
			if int(key.Index) < len(last[key.Topic]) && m.reads(key.Topic) {
				last[key.Topic][key.Index] = at
			}
		}
	}
	return last
}

func (g Group) lists(chosen owners) [][]meta.Key {
	lists := make([][]meta.Key, len(g.Members))
	for _, topic := range g.topics() {
		for index, at := range chosen[topic] {
			lists[at] = append(lists[at], meta.Key{Topic: topic, Index: meta.Index(index)})
		}
	}
	return lists
}
