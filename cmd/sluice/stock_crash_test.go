//go:build clients

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/core"
)

const (
	fragilePartitions = 3
	tick              = "tick"
)

// fragileSettings have a topic acknowledge and show records that only the broker's memory holds,
// until a stripe is full or a partition has been idle for some seconds. So a kill does to it what
// a power cut does to any other.
var fragileSettings = []string{"durability=memory", "stores=1", "flush.policy=stripe:bytes=1MiB,wait=1h", "max.exposed=unlimited"}

// fragile is a topic with those settings.
type fragile struct {
	*broker
	topic  string
	ticker *kgo.Client
}

func createFragile(b *broker, topic string) fragile {
	b.run(append([]string{"topic", "create", topic, "--partitions", fmt.Sprint(fragilePartitions)}, flagged("--set", fragileSettings...)...)...)
	return fragile{b, topic, b.client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))}
}

func (f fragile) tick(partitions int32) {
	var ticks []*kgo.Record
	for partition := range partitions {
		ticks = append(ticks, &kgo.Record{Partition: partition, Value: []byte(tick)})
	}
	assert.NoError(f.t, f.ticker.ProduceSync(patiently(f.t), ticks...).FirstErr())
}

func isTick(d delivery) bool { return d.value == tick }

// sync makes all that the topic has so far safe from a kill.
func (f fragile) sync() {
	f.run("topic", "alter", f.topic, "--set", "durability=synced")
	f.tick(fragilePartitions)
	f.run("topic", "alter", f.topic, "--set", "durability=memory")
}

// lose kills the broker so that it loses the records that came while doomed ran, and no others,
// and gives the ledger's new gaps. Ticks keep the partitions from falling idle meanwhile.
func (f fragile) lose(doomed func()) (gaps ledger) {
	f.t.Helper()
	known := len(f.losses())
	f.sync()
	// A partition's first ack waits for a sync of its reservation, and the next ones do not.
	f.tick(fragilePartitions)
	ctx, cancel := context.WithCancel(f.t.Context())
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
			f.tick(fragilePartitions)
		}
	})
	func() {
		defer ticking.Wait()
		defer cancel()
		doomed()
	}()
	f.Kill()
	f.restart()
	gaps = f.losses()[known:]
	require.Len(f.t, gaps, fragilePartitions)
	for _, gap := range gaps {
		require.Equal(f.t, f.topic+" unclean_stop", fmt.Sprint(gap.Topic, " ", gap.Cause))
	}
	return gaps
}

// awaitFetch waits until the broker, since its last start, has had a fetch from a client.
func (f fragile) awaitFetch(reader *child, topic, clientID string) {
	f.t.Helper()
	type readers struct {
		Readers []struct {
			ClientID string `json:"client_id"`
		} `json:"readers"`
	}
	reader.await("fetch again", func() bool {
		for _, seen := range decode[readers](f.t, f.admin("topic", "consumers", topic, "--json")).Readers {
			if seen.ClientID == clientID {
				return true
			}
		}
		return false
	})
}

type ledger []core.Loss

func (l ledger) covers(d delivery) bool {
	return slices.ContainsFunc(l, func(gap core.Loss) bool {
		return gap.Partition == d.partition && gap.FirstOffset <= d.offset && d.offset <= gap.LastOffset
	})
}

// stored reads all that a topic or view holds now.
func (b *broker) stored(topic string) (deliveries []delivery) {
	b.t.Helper()
	for line := range strings.Lines(b.run("consume", topic, "--json")) {
		record := decode[struct {
			Partition int32
			Offset    int64
			Value     string
		}](b.t, line)
		deliveries = append(deliveries, delivery{record.Partition, record.Offset, strings.TrimSuffix(record.Value, "\n")})
	}
	return deliveries
}
