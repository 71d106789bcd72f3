package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// BenchmarkLiveLatencyDuringReplay reports in simulated time, so once is enough: -benchtime 1x.
// The history is a few segments, and the lag at which readers leave the array is lowered to match.
func BenchmarkLiveLatencyDuringReplay(b *testing.B) {
	const batchRecords, batches, replayed = 16, 800, 6000
	for _, tier := range []struct {
		name    string
		prepare func(*story)
	}{
		{"remote tier", withRemoteTier},
		{"no tier", func(*story) {}},
	} {
		b.Run(tier.name, func(b *testing.B) {
			for b.Loop() {
				s := newStory(b, tier.prepare, onHardDisks)
				past := place{"past", 0}
				s.create(orders.topic, 1)
				s.create(past.topic, 1)
				for range batches {
					s.produce(past, 1, slices.Repeat([]string{s.randomValue(bulkBytes)}, batchRecords)...)
				}
				s.pass(time.Minute)

				quietMedian, quiet := s.liveLatency(func() {})
				reader := s.replay(past)
				reader.lap = replayed
				busyMedian, busy := s.liveLatency(reader.poll)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(quiet.Seconds()*1000, "quiet-p99-ms")
				b.ReportMetric(busy.Seconds()*1000, "replay-p99-ms")
				b.ReportMetric(float64(busy)/float64(quiet), "p99-ratio")
				b.ReportMetric(quietMedian.Seconds()*1000, "quiet-p50-ms")
				b.ReportMetric(busyMedian.Seconds()*1000, "replay-p50-ms")
				b.ReportMetric(float64(reader.records)*bulkBytes/units.MiB/livePeriod.Seconds(), "replay-MiB/s")
			}
		})
	}
}

func onHardDisks(s *story) {
	s.config = cluster.DefaultConfig()
	s.config.Listen, s.config.ColdLagBytes = "broker:9092", 2*s.config.SegmentBytes
	s.disk = s.machine.AddDisk("array", world.DiskConfig{Profile: world.HDD(), RAID: world.RAID{Level: env.RAID10, Members: 4}})
	s.disks = []*world.Disk{s.disk}
}

const livePeriod = 20 * time.Second

// liveLatency sends 200 synced batches a second whether or not they are answered, and times their acks.
func (s *story) liveLatency(meanwhile func()) (median, p99 time.Duration) {
	const gap, step = 5 * time.Millisecond, 100 * time.Microsecond
	var offers []*exchange
	var latencies []time.Duration
	value, began := s.randomValue(4*units.KiB), s.world.Now()
	for count := int(livePeriod / gap); len(latencies) < count; s.pass(step) {
		elapsed := s.world.Now() - began
		if len(offers) < count && elapsed >= time.Duration(len(offers))*gap {
			offers = append(offers, s.offer(orders, acksAll, s.batch(value)))
		}
		for next := len(latencies); next < len(offers) && offers[next].arrived(); next++ {
			offers[next].acked()
			latencies = append(latencies, elapsed-time.Duration(next)*gap)
		}
		meanwhile()
	}
	slices.Sort(latencies)
	return latencies[len(latencies)/2], latencies[len(latencies)*99/100]
}
