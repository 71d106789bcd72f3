// Package upstream is the simulated twin of env.Upstreams: Kafka clusters in memory.
package upstream

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// ErrUnavailable is the failure of a request or of a partition.
var ErrUnavailable = errors.New("the source did not answer")

// Cluster is one source. Naming a topic or a partition that it lacks to its methods panics.
type Cluster struct {
	sched       *sched.Scheduler
	random      *rand.Rand
	latency     sched.Delay
	failureRate float64
	failures    int64
	topics      map[string]*topic
}

type topic struct {
	id         [16]byte
	partitions []*partition
	// groups holds each group's offset by partition.
	groups map[string]map[int32]int64
	// polls holds the fetches that wait for the topic to change.
	polls []*poll
}

type partition struct {
	start, end int64
	batches    [][]Record
	offline    bool
}

// SetLatency sets the time of a round trip: 2 ms on average by default.
func (c *Cluster) SetLatency(latency sched.Delay) { c.latency = latency }

// SetFailureRate sets the chance that a request fails, and that a partition fails within a
// fetch that does not. A rate of one is an outage.
func (c *Cluster) SetFailureRate(rate float64) { c.failureRate = rate }

// Failures counts the failures by chance that really struck.
func (c *Cluster) Failures() int64 { return c.failures }

// SetOffline takes a partition's leader away, or brings it back.
func (c *Cluster) SetOffline(topic string, partition int32, offline bool) {
	c.partition(topic, partition).offline = offline
}

// CreateTopic adds an empty topic, with an id that no earlier one of that name had.
func (c *Cluster) CreateTopic(name string, partitions int) {
	assert.That(c.topics[name] == nil, "a source's topics have different names")
	t := &topic{groups: map[string]map[int32]int64{}}
	binary.BigEndian.PutUint64(t.id[:], c.random.Uint64()|1)
	c.topics[name] = t
	c.AddPartitions(name, partitions)
}

// AddPartitions gives a topic that many more.
func (c *Cluster) AddPartitions(topic string, count int) {
	t := c.topic(topic)
	for range count {
		t.partitions = append(t.partitions, new(partition))
	}
}

// DeleteTopic removes a topic and its groups' offsets.
func (c *Cluster) DeleteTopic(name string) {
	c.wake(name)
	delete(c.topics, name)
}

// Append adds the records as one batch, and returns the offset that it gave the first. It keeps
// their keys, values and headers, which must not change afterwards.
func (c *Cluster) Append(topic string, partition int32, records ...Record) int64 {
	assert.That(len(records) > 0, "a batch has a record")
	p, batch := c.partition(topic, partition), slices.Clone(records)
	for i := range batch {
		batch[i].Offset = p.end + int64(i)
	}
	p.batches = append(p.batches, batch)
	c.Skip(topic, partition, int64(len(batch)))
	return batch[0].Offset
}

// Skip leaves a hole of that many offsets at the end, as an aborted transaction does.
func (c *Cluster) Skip(topic string, partition int32, offsets int64) {
	assert.That(offsets >= 0, "a partition's end never goes back")
	c.partition(topic, partition).end += offsets
	c.wake(topic)
}

// Trim moves a partition's start forward to an offset, or to its end if that comes first.
func (c *Cluster) Trim(topic string, partition int32, start int64) {
	p := c.partition(topic, partition)
	p.start = max(p.start, min(start, p.end))
	p.batches = slices.Collect(p.from(p.start))
}

// Commit sets a group's offset.
func (c *Cluster) Commit(group, topic string, partition int32, offset int64) {
	c.partition(topic, partition)
	groups := c.topic(topic).groups
	if groups[group] == nil {
		groups[group] = map[int32]int64{}
	}
	groups[group][partition] = offset
}

// Records gives all that a partition holds, for a checker to compare.
func (c *Cluster) Records(topic string, partition int32) []Record {
	return slices.Concat(c.partition(topic, partition).batches...)
}

func (c *Cluster) topic(name string) *topic {
	assert.That(c.topics[name] != nil, "the source has the topic")
	return c.topics[name]
}

func (c *Cluster) partition(topic string, index int32) *partition {
	p := c.topic(topic).partition(index)
	assert.That(p != nil, "the topic has the partition")
	return p
}

func (t *topic) partition(index int32) *partition {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[index]
}

func (c *Cluster) strikes() bool {
	struck := sched.Chance(c.random, c.failureRate)
	if struck {
		c.failures++
	}
	return struck
}

// Clusters is all the sources of a world. The zero value has none.
type Clusters struct{ bySource map[string]*Cluster }

// Add adds a cluster without topics.
func (all *Clusters) Add(s *sched.Scheduler, source string) *Cluster {
	assert.That(all.bySource[source] == nil, "sources have different names")
	if all.bySource == nil {
		all.bySource = map[string]*Cluster{}
	}
	all.bySource[source] = &Cluster{
		sched: s, random: s.Rand("upstream " + source), topics: map[string]*topic{},
		latency: sched.Delay{Least: time.Millisecond, Tail: time.Millisecond},
	}
	return all.bySource[source]
}
