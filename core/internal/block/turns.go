package block

import (
	"slices"

	"github.com/sluice/sluice/internal/meta"
)

// Time is counted in calls of ask.
const (
	// restMin is the least pause between two rounds.
	restMin = 64
	// A topic may lose its place once the average topic has asked this often since it last did.
	silenceMax = 256
)

// turns shares a few places among any number of topics. In a round each topic has at most one
// turn, and the round ends once a free place has long gone unclaimed.
type turns struct {
	placesMax int
	places    []*place
	byTopic   map[meta.TopicID]*place
	// hand goes round the places, looking for a topic that has fallen silent.
	hand int

	now, unclaimed int64
	round          uint64
	seen, served   topicSet
	seenLastRound  int64
}

type place struct {
	topic meta.TopicID
	asked int64
	trial trial
}

// ask gives the topic's trial, or nil if it is not the topic's turn.
func (t *turns) ask(topic meta.TopicID) *trial {
	t.now++
	bit := bitOf(topic, t.round)
	t.seen.add(bit)
	if held := t.byTopic[topic]; held != nil {
		held.asked = t.now
		return &held.trial
	}
	if len(t.places) == t.placesMax {
		t.hand = (t.hand + 1) % len(t.places)
		if held := t.places[t.hand]; t.now-held.asked > silenceMax*max(t.seen.count, t.seenLastRound) {
			t.end(held.topic)
		}
		return nil
	}
	if !t.served.add(bit) {
		if t.unclaimed++; t.unclaimed > restMin+2*t.served.count {
			t.round, t.unclaimed, t.seenLastRound = t.round+1, 0, t.seen.count
			t.seen.empty()
			t.served.empty()
		}
		return nil
	}
	if t.byTopic == nil {
		t.byTopic = map[meta.TopicID]*place{}
	}
	taken := &place{topic: topic, asked: t.now}
	t.places, t.byTopic[topic], t.unclaimed = append(t.places, taken), taken, 0
	return &taken.trial
}

func (t *turns) end(topic meta.TopicID) {
	at := slices.Index(t.places, t.byTopic[topic])
	t.places = slices.Delete(t.places, at, at+1)
	delete(t.byTopic, topic)
}

const topicSetBitsLog = 17

// topicSet has a fixed size, so now and then two topics share a bit and one waits a round.
type topicSet struct {
	words []uint64
	count int64
}

// bitOf depends on the round, so that it is not always the same topics that share a bit.
func bitOf(topic meta.TopicID, round uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash := round
	for _, word := range [...]uint64{order.Uint64(topic[:]), order.Uint64(topic[8:]), round} {
		hash = (hash ^ hash>>32 ^ word) * golden
	}
	return hash >> (64 - topicSetBitsLog)
}

func (s *topicSet) empty() {
	clear(s.words)
	s.count = 0
}

func (s *topicSet) add(bit uint64) (isNew bool) {
	if s.words == nil {
		s.words = make([]uint64, 1<<topicSetBitsLog/64)
	}
	word, mask := &s.words[bit/64], uint64(1)<<(bit%64)
	if *word&mask != 0 {
		return false
	}
	*word |= mask
	s.count++
	return true
}
