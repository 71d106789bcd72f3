package assign

import "github.com/sluice/sluice/internal/meta"

// Range cuts each topic into runs of nearly equal length, one for each of its subscribers. So
// topics with the same subscribers and as many partitions are split alike, which a join needs.
func Range(g Group) [][]meta.Key {
	chosen := g.lastOwners()
	var readers []int
	for _, topic := range g.topics() {
		readers = readers[:0]
		for at, m := range g.Members {
			if m.reads(topic) {
				readers = append(readers, at)
			}
		}
		count, index := g.Partitions[topic], 0
		for turn, at := range readers {
			for end := index + (count+len(readers)-1-turn)/len(readers); index < end; index++ {
				if !g.Frozen || chosen[topic][index] == nobody {
					chosen[topic][index] = at
				}
			}
		}
	}
	return g.lists(chosen)
}
