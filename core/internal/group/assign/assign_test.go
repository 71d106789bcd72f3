package assign

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// TestMain makes the property tests repeatable. A -rapid flag on the command line still wins.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		assert.NoError(flag.Set(name, value), "rapid has this flag")
	}
	os.Exit(m.Run())
}

// drawGroup has any last assignment at all, even of partitions and topics that are gone.
func drawGroup(t *rapid.T, alike bool) Group {
	g := Group{Members: make([]Member, rapid.IntRange(1, 9).Draw(t, "members")), Partitions: map[meta.TopicID]int{}}
	for number := range rapid.ByteRange(1, 4).Draw(t, "topics") {
		topic, count := meta.TopicID{number}, rapid.IntRange(1, 14).Draw(t, "partitions")
		for at := range g.Members {
			if alike || rapid.Bool().Draw(t, "subscribes") {
				g.Members[at].Topics, g.Partitions[topic] = append(g.Members[at].Topics, topic), count
			}
		}
		for index := range meta.Index(count + 1) {
			if at := rapid.IntRange(nobody, len(g.Members)-1).Draw(t, "owner"); at != nobody {
				m, key := &g.Members[at], meta.Key{Topic: topic, Index: index}
				if m.Target = append(m.Target, key); rapid.Bool().Draw(t, "held") {
					m.Held = append(m.Held, key)
				}
			}
		}
	}
	return g
}

// keepable is what a member had and could still have.
func keepable(g Group, m Member) []meta.Key {
	return slices.DeleteFunc(slices.Clone(m.Target), func(key meta.Key) bool {
		return !slices.Contains(m.Topics, key.Topic) || int(key.Index) >= g.Partitions[key.Topic]
	})
}

func without(keys, others []meta.Key) []meta.Key {
	return slices.DeleteFunc(slices.Clone(keys), func(key meta.Key) bool { return slices.Contains(others, key) })
}

func TestEveryPartitionGoesToOneSubscriberAndStaysThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, assignor := drawGroup(t, false), Named(rapid.SampledFrom([]string{"uniform", "range"}).Draw(t, "assignor"))
		g.Frozen = rapid.Bool().Draw(t, "frozen")
		targets, given := assignor(g), map[meta.Key]int{}
		for at, m := range g.Members {
			require.True(t, slices.IsSortedFunc(targets[at], meta.Key.Compare))
			for _, key := range targets[at] {
				require.Contains(t, m.Topics, key.Topic)
				given[key]++
			}
			if g.Frozen {
				require.Empty(t, without(keepable(g, m), targets[at]), "a frozen group takes nothing away")
			}
			g.Members[at].Target = targets[at]
		}
		want := map[meta.Key]int{}
		for topic, count := range g.Partitions {
			for index := range meta.Index(count) {
				want[meta.Key{Topic: topic, Index: index}] = 1
			}
		}
		require.Equal(t, want, given)
		require.Equal(t, targets, assignor(g), "nothing moves while nothing changes")
	})
}

func TestUniformLeavesNoPartitionThatAMemberWithTwoFewerCouldRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, false)
		targets := Uniform(g)
		for _, target := range targets {
			for _, key := range target {
				for at, other := range g.Members {
					require.False(t, slices.Contains(other.Topics, key.Topic) && len(targets[at])+2 <= len(target))
				}
			}
		}
	})
}

// An even assignment keeps most if its larger shares go to the members that had most.
func TestUniformMovesAsFewAsAnyEvenAssignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t, true)
		var had []int
		var total, moved, least int
		for at, target := range Uniform(g) {
			kept := keepable(g, g.Members[at])
			had, total, moved = append(had, len(kept)), total+len(target), moved+len(without(kept, target))
		}
		slices.Sort(had)
		for rank, count := range had {
			least += max(0, count-(total+rank)/len(had))
		}
		require.Equal(t, least, moved)
	})
}

func keys(topic byte, indexes ...meta.Index) (list []meta.Key) {
	for _, index := range indexes {
		list = append(list, meta.Key{Topic: meta.TopicID{topic}, Index: index})
	}
	return list
}

func alike(members, topics, partitions int) Group {
	g := Group{Members: make([]Member, members), Partitions: map[meta.TopicID]int{}}
	for number := range topics {
		g.Partitions[meta.TopicID{byte(number)}] = partitions
	}
	for at, topics := 0, g.topics(); at < members; at++ {
		g.Members[at].Topics = topics
	}
	return g
}

func TestUniformFirstTakesBackWhatHasNotBeenHandedOver(t *testing.T) {
	g := alike(2, 1, 4)
	g.Members[0].Target, g.Members[0].Held = keys(0, 0, 1, 2, 3), keys(0, 1, 3)
	require.Equal(t, [][]meta.Key{keys(0, 1, 3), keys(0, 0, 2)}, Uniform(g))
}

func TestUniformGivesANewcomerSomeOfEachTopic(t *testing.T) {
	g := alike(2, 2, 2)
	g.Members[0].Target = slices.Concat(keys(0, 0, 1), keys(1, 0, 1))
	require.Equal(t, slices.Concat(keys(0, 1), keys(1, 1)), Uniform(g)[1])
}

func TestRangeSplitsTopicsOfOneSizeAlike(t *testing.T) {
	require.Equal(t, [][]meta.Key{
		slices.Concat(keys(0, 0, 1), keys(1, 0, 1)), slices.Concat(keys(0, 2, 3), keys(1, 2, 3)), slices.Concat(keys(0, 4), keys(1, 4)),
	}, Range(alike(3, 2, 5)))
}

// BenchmarkUniform has one member join a group that is even.
func BenchmarkUniform(b *testing.B) {
	for _, members := range []int{50, 5000} {
		b.Run(fmt.Sprint(members, "x", 20*members), func(b *testing.B) {
			g := alike(members, 20, members)
			for at, target := range Uniform(g) {
				g.Members[at].Target, g.Members[at].Held = target, target
			}
			g.Members = append(g.Members, Member{Topics: g.topics()})
			for b.Loop() {
				Uniform(g)
			}
		})
	}
}
