package main

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/units"
)

// BenchmarkLimitedGroup is one run of a real broker, whatever b.N is. A neighbour replays a topic
// while a limited group of two members reads it, and in turns with that, alone.
func BenchmarkLimitedGroup(b *testing.B) {
	const rounds, rate = 3, 10 * units.MiB
	span := max(time.Second, scaled(10*time.Second))
	broker := startBroker(b)
	h := broker.createHistory(8, randomValues(b), 64*units.GiB)
	h.sticky = 256
	h.extend(max(scaled[int64](512*units.MiB), rate*int64(span.Seconds()+4)))
	replayFor := func() float64 {
		var speeds []float64
		for began := time.Now(); time.Since(began) < span; {
			speeds = append(speeds, h.replay())
		}
		return middle(speeds)
	}
	var alone, beside, limited []float64
	for round := range rounds {
		alone = append(alone, replayFor())
		group := fmt.Sprint("limited", round)
		broker.admin("rule", "set", "backfill", "--group", group, "--read-rate", fmt.Sprint(rate))
		var read atomic.Int64
		members := []*kgo.Client{broker.count(group, "first", &read), broker.count(group, "second", &read)}
		require.Eventually(b, func() bool { return read.Load() > rate }, patience, 10*time.Millisecond)
		before, began := read.Load(), time.Now()
		beside = append(beside, replayFor())
		limited = append(limited, float64(read.Load()-before)/time.Since(began).Seconds()/float64(rate))
		for _, member := range members {
			member.Close()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*slices.Min(limited), "least-%-of-rate")
	b.ReportMetric(100*slices.Max(limited), "most-%-of-rate")
	b.ReportMetric(middle(alone), "neighbour-alone-MiB/s")
	b.ReportMetric(middle(beside), "neighbour-beside-MiB/s")
}

func middle(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

// count adds up the values that a member of a group reads, until it is closed.
func (b *broker) count(group, id string, bytes *atomic.Int64) *kgo.Client {
	client := b.client(kgo.ClientID(id), kgo.ConsumerGroup(group), kgo.ConsumeTopics("history"))
	go func() {
		for ctx := b.t.Context(); ctx.Err() == nil; {
			fetches := client.PollFetches(ctx)
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachRecord(func(record *kgo.Record) { bytes.Add(int64(len(record.Value))) })
		}
	}()
	return client
}
