package upstream

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

const (
	longPoll = 500 * time.Millisecond
	// refusalDelay is how long it takes to learn that nothing is at an address.
	refusalDelay = 100 * time.Millisecond
)

// client is one process's view of the sources. Once the process has ended it does nothing.
type client struct {
	clusters *Clusters
	sched    *sched.Scheduler
	process  *sched.Scope
}

// Connect returns the env.Upstreams of a process.
func (all *Clusters) Connect(s *sched.Scheduler, process *sched.Scope) env.Upstreams {
	return client{all, s, process}
}

// request is one round trip. serve runs at the source, and calls answer then or later.
func request[T any](c client, verb, source, topic string, done func(T, error), serve func(at *Cluster, answer func(T, error))) {
	if !c.process.Alive() {
		return
	}
	c.sched.MixText(verb)
	c.sched.MixText(topic)
	var nothing T
	cluster, oneWay := c.clusters.bySource[source], refusalDelay/2
	if cluster != nil {
		oneWay = cluster.latency.Draw(cluster.random) / 2
	}
	answer := func(result T, err error) {
		if err != nil {
			err = fmt.Errorf("cannot %s topic %q at %q: %w", verb, topic, source, err)
		}
		c.sched.After(c.process, oneWay, func() {
			c.sched.Tracef(source, "%s %q, error: %v", verb, topic, err)
			done(result, err)
		})
	}
	c.sched.After(nil, oneWay, func() {
		if cluster == nil || cluster.strikes() {
			answer(nothing, ErrUnavailable)
		} else {
			serve(cluster, answer)
		}
	})
}

func (c client) Describe(source, topic string, done func(env.UpstreamTopic, error)) {
	request(c, "describe", source, topic, done, func(at *Cluster, answer func(env.UpstreamTopic, error)) {
		answer(at.topics[topic].describe())
	})
}

func (t *topic) describe() (env.UpstreamTopic, error) {
	if t == nil {
		return env.UpstreamTopic{}, env.ErrNotFound
	}
	description := env.UpstreamTopic{ID: t.id}
	for i, p := range t.partitions {
		if p.offline {
			return env.UpstreamTopic{}, fmt.Errorf("partition %d: %w", i, ErrUnavailable)
		}
		description.Partitions = append(description.Partitions, env.UpstreamPartition{Start: p.start, End: p.end})
	}
	return description, nil
}

func (c client) Groups(source, topic string, done func([]env.UpstreamGroup, error)) {
	request(c, "list the groups of", source, topic, done, func(at *Cluster, answer func([]env.UpstreamGroup, error)) {
		answer(at.topics[topic].listGroups(), nil)
	})
}

func (t *topic) listGroups() (groups []env.UpstreamGroup) {
	if t == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.groups)) {
		group, offsets := env.UpstreamGroup{Name: name}, t.groups[name]
		for _, partition := range slices.Sorted(maps.Keys(offsets)) {
			group.Offsets = append(group.Offsets, env.UpstreamPosition{Partition: partition, Offset: offsets[partition]})
		}
		groups = append(groups, group)
	}
	return groups
}

func (c client) Fetch(source, topic string, from []env.UpstreamPosition, bytesMax int, done func([]env.UpstreamRecords, error)) {
	from = slices.Clone(from)
	request(c, "fetch", source, topic, done, func(at *Cluster, answer func([]env.UpstreamRecords, error)) {
		p := &poll{at: at, topic: topic, from: from, bytesMax: bytesMax, answer: answer, waiting: new(sched.Scope)}
		c.sched.After(p.waiting, longPoll, p.finish)
		p.look()
	})
}
