package assign

import (
	"cmp"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/meta"
)

// Uniform evens out the members' counts: in the end none has a partition that a member with two
// fewer could read. If all subscribe alike, no even assignment would move fewer partitions.
func Uniform(g Group) [][]meta.Key {
	t := newTable(g)
	t.fill()
	for moved := !g.Frozen; moved; {
		moved = t.level()
	}
	return g.lists(t.owners)
}

// table is an assignment in the making.
type table struct {
	Group
	owners owners
	// ranking has the hands by rising load.
	ranking []*hand
}

// hand is what one member has so far.
type hand struct {
	Member
	// member is its place in Members, and rank that in the ranking.
	member, rank int
	load         int
	// piles is sorted by topic.
	piles []pile
}

// pile has the partitions of one topic, with those that are cheapest to give up at the end.
type pile struct {
	topic   meta.TopicID
	indexes []meta.Index
}

func newTable(g Group) *table {
	t := &table{Group: g, owners: g.lastOwners()}
	for at, m := range g.Members {
		h := &hand{Member: m, member: at}
		// To take back a partition that has not been handed over yet pauses nothing.
		for _, wantHeld := range []bool{true, false} {
			for _, key := range m.Target {
				_, held := slices.BinarySearchFunc(m.Held, key, meta.Key.Compare)
				if of := t.owners[key.Topic]; held == wantHeld && int(key.Index) < len(of) && of[key.Index] == at {
					h.add(key)
				}
			}
		}
		t.ranking = append(t.ranking, h)
	}
	slices.SortStableFunc(t.ranking, func(a, b *hand) int { return cmp.Compare(a.load, b.load) })
	for rank, h := range t.ranking {
		h.rank = rank
	}
	return t
}

func (h *hand) find(topic meta.TopicID) (at int, found bool) {
	return slices.BinarySearchFunc(h.piles, topic, func(p pile, topic meta.TopicID) int { return p.topic.Compare(topic) })
}

func (h *hand) add(key meta.Key) {
	at, found := h.find(key.Topic)
	if !found {
		h.piles = slices.Insert(h.piles, at, pile{topic: key.Topic})
	}
	h.piles[at].indexes = append(h.piles[at].indexes, key.Index)
	h.load++
}

// fill gives each partition without an owner to the subscriber that has least. Topics with few
// subscribers go first, since the others can make up for them.
func (t *table) fill() {
	readers := map[meta.TopicID]int{}
	for _, m := range t.Members {
		for _, topic := range m.Topics {
			readers[topic]++
		}
	}
	topics := t.topics()
	slices.SortStableFunc(topics, func(a, b meta.TopicID) int { return cmp.Compare(readers[a], readers[b]) })
	for _, topic := range topics {
		reads := func(h *hand) bool { return h.reads(topic) }
		for index, owner := range t.owners[topic] {
			if owner == nobody {
				t.give(t.ranking[slices.IndexFunc(t.ranking, reads)], meta.Key{Topic: topic, Index: meta.Index(index)})
			}
		}
	}
}

// level always takes from the member that has most and can give, so that nobody gives a
// partition and is later made up for it.
func (t *table) level() (moved bool) {
	for rank := len(t.ranking) - 1; rank > 0; {
		if t.relieve(t.ranking[rank]) {
			moved = true
		} else {
			rank--
		}
	}
	return moved
}

func (t *table) relieve(giver *hand) bool {
	for _, taker := range t.ranking {
		if taker.load+2 > giver.load {
			break
		}
		if from := giver.spare(taker); from != nil {
			t.give(taker, t.take(giver, from))
			return true
		}
	}
	return false
}

// spare chooses the topic in which the hand is furthest ahead of the taker, which spreads each
// topic as well as the whole. It returns nil if the taker reads none of them.
func (h *hand) spare(taker *hand) (best *pile) {
	var bestLead int
	for i := range h.piles {
		p := &h.piles[i]
		if len(p.indexes) == 0 || !taker.reads(p.topic) {
			continue
		}
		lead := len(p.indexes)
		if at, found := taker.find(p.topic); found {
			lead -= len(taker.piles[at].indexes)
		}
		if best == nil || lead > bestLead {
			best, bestLead = p, lead
		}
	}
	return best
}

// give and take keep the ranking by first moving the hand to the edge of those with its load.
func (t *table) give(h *hand, key meta.Key) {
	t.swap(h, t.firstWith(h.load+1)-1)
	h.add(key)
	t.owners[key.Topic][key.Index] = h.member
}

func (t *table) take(h *hand, from *pile) meta.Key {
	t.swap(h, t.firstWith(h.load))
	last := len(from.indexes) - 1
	key := meta.Key{Topic: from.topic, Index: from.indexes[last]}
	from.indexes, h.load = from.indexes[:last], h.load-1
	return key
}

func (t *table) firstWith(load int) (rank int) {
	return sort.Search(len(t.ranking), func(rank int) bool { return t.ranking[rank].load >= load })
}

func (t *table) swap(h *hand, rank int) {
	other := t.ranking[rank]
	t.ranking[h.rank], t.ranking[rank] = other, h
	other.rank, h.rank = h.rank, rank
}
