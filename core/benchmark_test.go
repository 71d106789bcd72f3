package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
)

// These follow whole requests through the core. The simulated drivers and the client are in the
// figures too, so they show changes and are no measure of a broker's speed.

func eachWidth(b *testing.B, run func(b *testing.B, s *story, places []place, produce func())) {
	for _, partitions := range []int32{1, 16, 1000} {
		b.Run(fmt.Sprintf("%d partitions", partitions), func(b *testing.B) {
			s := newStory(b, func(s *story) {
				usual := cluster.DefaultConfig()
				s.config.MemoryBytes, s.config.BufferBytes, s.config.SegmentBytes = usual.MemoryBytes, usual.BufferBytes, usual.SegmentBytes
			})
			s.create(orders.topic, partitions, "retention.bytes=65536")
			records := s.batch(slices.Repeat([]string{strings.Repeat("v", units.KiB)}, 1000/int(partitions))...).Encode()
			request := produceRequest(orders, 1, records)
			for index := int32(1); index < partitions; index++ {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: records})
			}
			b.ReportAllocs()
			b.SetBytes(int64(len(records)) * int64(partitions))
			run(b, s, partitionsOf(orders.topic, partitions), func() {
				s.send(request).acked()
				s.frames, s.awaited = nil, 0
			})
		})
	}
}

func BenchmarkProduce(b *testing.B) {
	eachWidth(b, func(b *testing.B, _ *story, _ []place, produce func()) {
		for b.Loop() {
			produce()
		}
	})
}

func benchmarkFetch(b *testing.B, prepare func(*story)) {
	eachWidth(b, func(b *testing.B, s *story, places []place, produce func()) {
		s.alter(orders.topic, "retention.bytes=-1")
		produce()
		prepare(s)
		request := fetchRequest(0, places...)
		for b.Loop() {
			if len(s.send(request).frame()) < 900*units.KiB {
				b.Fatal("the fetch gave too little")
			}
			s.frames, s.awaited = nil, 0
		}
	})
}

func BenchmarkFetchFromMemory(b *testing.B) { benchmarkFetch(b, func(*story) {}) }
func BenchmarkFetchFromDisk(b *testing.B)   { benchmarkFetch(b, (*story).restart) }
