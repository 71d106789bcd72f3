package trial

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/sim/world"
)

// addBucket gives nil for an option without a tier.
func addBucket(w *world.World, tier scenario.Tier) *world.Bucket {
	if !tier.Exists() {
		return nil
	}
	return w.AddBucket("tier", world.BucketConfig{
		Latency: world.Delay{Least: tier.Latency / 2, Tail: tier.Latency / 2}, BytesPerSecond: tier.BytesPerSecond,
	})
}

func (b *bench) flushTier() error {
	if b.bucket == nil {
		return nil
	}
	return b.complete("flushing the tier", b.node.FlushTier)
}

// restore does what an operator would: it prepares a new array from the bucket, and starts there.
func (b *bench) restore() error {
	b.machine.Crash(world.ProcessKill)
	b.disk = b.machine.AddDisk("replacement", b.Option.Disk)
	process := b.machine.Start()
	restoration := cluster.Restoration{Config: b.config(), Tier: process.Objects(b.bucket), Disk: process.Disk(b.disk)}
	err := b.complete("restoring from the tier", func(done func(error)) {
		cluster.Restore(process.Env, restoration, func(_ cluster.Restored, err error) { done(err) })
	})
	if err != nil {
		return err
	}
	b.machine.Crash(world.ProcessKill)
	return b.boot()
}

func (b *bench) complete(what string, operation func(done func(error))) error {
	ended := false
	operation(func(err error) {
		if ended = true; err != nil {
			b.fail(fmt.Errorf("%s: %w", what, err))
		}
	})
	return b.await(what, func() bool { return ended })
}

// scramble keeps values from compressing, or the store's bandwidth would count for nothing.
func scramble(values []byte, random *rand.Rand) {
	for ; len(values) >= 8; values = values[8:] {
		binary.LittleEndian.PutUint64(values, random.Uint64())
	}
}
