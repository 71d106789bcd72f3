//go:build clients

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// roundRecords is how many each producer sends at a time: enough for its keys to reach every partition.
const roundRecords = 24

var matrixCodecs = map[string]string{
	java.name: "snappy", kcat.name: "lz4", confluentKafka.name: "zstd", kafkaPython.name: "gzip",
	franzGo.name: "lz4", sarama.name: "zstd", kafkaGo.name: "snappy",
}

// matrix is one topic, to which every stock client sends, and which each reads in a group of its own.
type matrix struct {
	fragile
	// Both are by the client's name, which is also its group's.
	producers, consumers map[string]*child
	// sent has the values of each round.
	sent map[string][]string
}

// send has every producer send a round.
func (m *matrix) send(round string) {
	for name, producer := range m.producers {
		for i := range roundRecords {
			// A client leaves alone a batch that compression would not shrink.
			value := fmt.Sprintf("%s %s %d %s", name, round, i, strings.Repeat("log ", 40))
			producer.feed(fmt.Sprintf("host-%d\t%s\n", i, value))
			m.sent[round] = append(m.sent[round], value)
		}
	}
	// kcat acts on its input only a kilobyte at a time, and passes over empty lines.
	m.producers[kcat.name].feed(strings.Repeat("\n", 1024))
}

// awaitRound returns once every group has read a round, and committed it.
func (m *matrix) awaitRound(round string) {
	m.t.Helper()
	// The producers come first, so that no consumer is blamed for a record that never came.
	for name, producer := range m.producers {
		producer.await("deliver the round "+round, func() bool {
			return slices.ContainsFunc(stockMembers, func(member stockClient) bool {
				return strings.Count(m.consumers[member.name].text(), name+" "+round+" ") >= roundRecords
			})
		})
	}
	admin := kadm.NewClient(m.ticker)
	for name, consumer := range m.consumers {
		var got []delivery
		consumer.await("read the round "+round, func() bool {
			got = slices.DeleteFunc(withoutRepeats(consumer.deliveries()), func(d delivery) bool { return !slices.Contains(m.sent[round], d.value) })
			return len(got) >= len(m.sent[round])
		})
		consumer.await("commit the round "+round, func() bool {
			commits, err := admin.FetchOffsets(patiently(m.t), name)
			return err == nil && !slices.ContainsFunc(got, func(d delivery) bool { return commits[m.topic][d.partition].At <= d.offset })
		})
	}
}

// checkLog wants each record that was not doomed once, in its producer's order and codec. Only
// kafka-go has no idempotence, so all others have had to jump in sequence.
func (m *matrix) checkLog(log []delivery) {
	var values []string
	sent := slices.Concat(m.sent["first"], m.sent["restarted"], m.sent["crashed"])
	for partition, deliveries := range byPartition(log) {
		latest := map[string]int{}
		for _, d := range deliveries {
			if !isTick(d) {
				name, _, _ := strings.Cut(d.value, " ")
				assert.GreaterOrEqual(m.t, slices.Index(sent, d.value), latest[name], "the order of %s in partition %d", name, partition)
				values, latest[name] = append(values, d.value), slices.Index(sent, d.value)
			}
		}
	}
	assert.ElementsMatch(m.t, sent, values)

	reader, compressed := m.client(kgo.ConsumeTopics(m.topic)), map[string]bool{}
	for left := len(log); left > 0; {
		for _, record := range poll(m.t, reader, left) {
			left--
			name, _, _ := strings.Cut(string(record.Value), " ")
			if name == tick {
				continue
			}
			require.Equal(m.t, name != kafkaGo.name, record.ProducerID >= 0, "whether %s is idempotent", name)
			if record.Attrs.CompressionType() == uint8(codecs[matrixCodecs[name]]) {
				compressed[name] = true
			}
		}
	}
	assert.Len(m.t, compressed, len(m.producers), "those that used their codec")
}

func withoutRepeats(deliveries []delivery) []delivery {
	seen := map[delivery]bool{}
	return slices.DeleteFunc(deliveries, func(d delivery) bool {
		repeated := seen[d]
		seen[d] = true
		return repeated
	})
}

// requireRoundsInOrder fails if a consumer went back to an earlier round, which it had committed.
func requireRoundsInOrder(t *testing.T, deliveries []delivery) {
	rounds := []string{"first", "restarted", "doomed", "crashed"}
	for partition, inPartition := range byPartition(deliveries) {
		var order []int
		for _, d := range slices.DeleteFunc(inPartition, isTick) {
			order = append(order, slices.Index(rounds, strings.Fields(d.value)[1]))
		}
		require.True(t, slices.IsSorted(order), "the rounds in partition %d: %v", partition, order)
	}
}

func TestStockClientsRideThroughARestartAndALossyCrash(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	m := &matrix{createFragile(b, "logs"), map[string]*child{}, map[string]*child{}, map[string][]string{}}
	for _, client := range stockClients {
		m.producers[client.name] = client.start(b, produce, m.topic, matrixCodecs[client.name])
	}
	for _, client := range stockMembers {
		m.consumers[client.name] = client.start(b, join, m.topic, client.name)
	}
	m.send("first")
	m.awaitRound("first")

	require.NoError(t, b.Stop())
	m.send("restarted")
	b.restart()
	m.awaitRound("restarted")
	require.Empty(t, b.losses())

	gaps := m.lose(func() {
		m.send("doomed")
		m.awaitRound("doomed")
	})
	// In one partition the consumers come back to a record beyond the gap, and in the others to a
	// log that ends before their position.
	m.tick(1)
	for name, consumer := range m.consumers {
		m.awaitFetch(consumer, m.topic, name)
	}
	m.send("crashed")
	m.awaitRound("crashed")
	for _, producer := range m.producers {
		producer.finish()
	}

	log := b.stored(m.topic)
	m.checkLog(log)
	for name, consumer := range m.consumers {
		t.Run(name, func(t *testing.T) {
			deliveries := consumer.deliveries()
			if name == kafkaGo.name {
				// It reads on for a moment after it has lost its coordinator, and then joins again
				// and goes back to its last commit.
				requireRoundsInOrder(t, deliveries)
				deliveries = withoutRepeats(deliveries)
			}
			var kept, lost []delivery
			var lostValues []string
			for _, d := range deliveries {
				if !gaps.covers(d) {
					kept = append(kept, d)
				} else if !isTick(d) {
					lost, lostValues = append(lost, d), append(lostValues, d.value)
				}
			}
			assert.ElementsMatch(t, m.sent["doomed"], lostValues, "what it read at the offsets in the ledger")
			assert.Len(t, byPartition(lost), fragilePartitions, "the partitions in which it read lost records")
			assert.Equal(t, byPartition(log), byPartition(kept), "it read all else once, in order")
		})
	}
}
