package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

// group is a consumer group that reads every topic of the run from its start.
type group struct {
	*checker
	run     *run
	name    string
	clients []*kgo.Client
	polling sync.WaitGroup
	// latency has one entry per member, which is the member's own until the group is closed.
	latency []latencies
	// earlier counts the records read that were sent before the measurement.
	earlier atomic.Int64
}

// startGroup adds the group to the run, which closes it, even if only some members started.
func (r *run) startGroup(ctx context.Context) (*group, error) {
	g := &group{
		checker: newChecker(r.payload, r.partitionsTotal(), r.connections),
		run:     r, name: fmt.Sprintf("%s-group-%d", r.prefix, len(r.readers)), latency: make([]latencies, r.members),
	}
	r.readers = append(r.readers, g)
	for member := range r.members {
		client, err := r.dial(ctx, kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(r.topicNames...),
			kgo.Balancers(kgo.RoundRobinBalancer()), kgo.HeartbeatInterval(time.Second),
			kgo.FetchMaxWait(500*time.Millisecond), kgo.WithPools(&r.pools))
		if err != nil {
			return nil, err
		}
		g.clients = append(g.clients, client)
		g.polling.Go(func() { g.poll(client, &g.latency[member]) })
	}
	return g, nil
}

func (g *group) poll(client *kgo.Client, latency *latencies) {
	var now time.Duration
	var earlier int64
	seen := func(stamp stamp) {
		if !g.run.isMeasured(stamp.due) {
			earlier++
		} else if g.run.rate > 0 {
			latency.add(now - stamp.due)
		}
	}
	for {
		fetches := client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		now = g.run.clock()
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			if partition.Err != nil {
				g.judge(partition.Err)
			}
			if len(partition.Records) == 0 {
				return
			}
			g.take(g.run.topicNumbers[partition.Topic]*g.run.partitions+int(partition.Partition), partition.Records, seen)
			for _, record := range partition.Records {
				record.Recycle()
			}
		})
		g.earlier.Add(earlier)
		earlier = 0
	}
}

// judge lets a group rejoin. Whatever that costs shows in the check and in the figures.
func (g *group) judge(err error) {
	if session := (*kgo.ErrGroupSession)(nil); !errors.As(err, &session) {
		g.run.fail(fmt.Errorf("consume: %w", kafkaclient.Explain(err, "")))
	}
}

func (g *group) close() {
	for _, client := range g.clients {
		client.Close()
	}
	g.polling.Wait()
}
