package world_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func BenchmarkTimer(b *testing.B) {
	r := newRig(b, 1, world.DiskConfig{})
	for range 100 {
		r.every(100*time.Millisecond, func() {})
	}
	for b.Loop() {
		r.RunFor(time.Millisecond)
	}
}

// BenchmarkLog writes and syncs its way through 64 MiB segments.
func BenchmarkLog(b *testing.B) {
	for name, config := range map[string]world.DiskConfig{
		"direct": {}, "buffered": {Buffered: true}, "raid6": {RAID: world.RAID{Level: env.RAID6, Members: 6}},
	} {
		for _, size := range []units.Bytes{block, 4 * units.MiB} {
			b.Run(name+"/"+size.String(), func(b *testing.B) {
				r := newRig(b, 1, config)
				file, buffers := r.create("log", ""), [][]byte{expand(strings.Repeat("a", int(size/block)))}
				offset, synced := int64(0), false
				b.SetBytes(int64(size))
				for b.Loop() {
					synced = false
					file.Write(buffers, offset, func(error) { file.Sync(func(error) { synced = true }) })
					r.RunUntil(func() bool { return synced }, time.Hour)
					if offset += int64(size); offset == 64*units.MiB {
						file.Close()
						file, offset = r.create("log", ""), 0
					}
				}
			})
		}
	}
}

func BenchmarkEcho(b *testing.B) {
	for _, size := range []units.Bytes{100, units.MiB} {
		b.Run(size.String(), func(b *testing.B) {
			s := newServer(b, 1)
			s.echo = true
			c, ping := s.connect(), frame(strings.Repeat("a", int(size)))
			b.SetBytes(int64(size))
			for b.Loop() {
				c.received = c.received[:0]
				c.Write(ping)
				s.RunUntil(func() bool { return len(c.received) == len(ping) }, time.Hour)
			}
		})
	}
}
