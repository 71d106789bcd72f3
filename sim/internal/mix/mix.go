// Package mix draws what one seed runs: a configuration, a workload, and which faults are on.
//
// Each seed switches most things off and turns the rest up, because a bug that needs two
// features is found sooner in runs that have little else. Sizes are small, so that a few
// thousand records roll segments, evict caches and recycle files.
package mix

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// Port is where a broker listens, on whichever machine it runs.
const Port = ":9092"

// Mix is one seed's run.
type Mix struct {
	Node     cluster.Config
	Disks    []world.DiskConfig
	Tier     Tier
	Link     world.Link
	Workers  world.Delay
	Workload Workload
	Faults   Faults
	// Storm is how long faults go on before the calm.
	Storm time.Duration
	// Cluster is nil for a single node.
	Cluster *Cluster
}

// Draw makes a mix.
func Draw(source *rand.Rand) Mix {
	r := Dice{source}
	m := Mix{Node: drawNode(r), Workload: drawWorkload(r), Faults: drawFaults(r), Storm: r.Duration(15*time.Second, 90*time.Second)}
	m.Workers = world.Delay{Tail: r.Duration(10*time.Microsecond, 2*time.Millisecond)}
	m.Link = world.Link{Delay: world.Delay{Least: 20 * time.Microsecond, Tail: r.Duration(10*time.Microsecond, 2*time.Millisecond)},
		WindowBytes: OneOf(r, 0, 0, 16*units.KiB), ShortReads: OneOf(r, 0, 0, 0.2), Resets: OneOf(r, 0, 0, 0, 0.002)}
	for range OneOf(r, 1, 1, 1, 2) {
		m.Disks = append(m.Disks, drawDisk(r))
	}
	drawTier(r, &m)
	if r.Chance(themeChance) {
		OneOf(r, backlog, backlog, tornWrites, tornWrites, killsAndCuts, killsAndCuts, killsAndCuts, failingArray, failingArray, crowdedGroups,
			coldReaders, coldReaders, rottenObjects, restores, restores, restores, busyJanitor, busyJanitor, drains, drains, lulls, lulls)(r, &m)
	}
	drawAccess(r, &m)
	m.fitGroups()
	return m
}

// fitGroups leaves it to the keeper and the mob to fill the groups' memory. With the least of that,
// members of both protocols and their unexpired sessions can do so, and commits are rightly refused.
func (m *Mix) fitGroups() {
	if w := m.Workload; w.Subscribers > 0 && w.Members > 1 && !w.Keeper && !w.Mob {
		m.Node.MemoryBytes = max(m.Node.MemoryBytes, 2*units.MiB)
	}
}

// Light is a broker with one slow producer, one consumer and no faults.
func Light(length time.Duration) Mix {
	return Mix{Node: cluster.DefaultConfig(), Disks: make([]world.DiskConfig, 1), Storm: length,
		Link: world.Link{Delay: world.Delay{Least: 100 * time.Microsecond}},
		Workload: Workload{Topics: 1, Partitions: 4, Producers: 1, Consumers: 1, Members: 1, Batches: int(length / (100 * time.Millisecond)),
			BatchRecords: 10, ValueBytes: 200, Burst: 1, Acks: []int16{1}, Steady: true}}
}

func drawNode(r Dice) cluster.Config {
	config := cluster.DefaultConfig()
	config.MemoryBytes = OneOf[int64](r, 1, 1, 2, 8) * units.MiB
	config.GroupSession = OneOf(r, 4*time.Second, 4*time.Second, 8*time.Second, config.GroupSession)
	config.SegmentBytes = OneOf[int64](r, 64, 128, 128, 256, 1024) * units.KiB
	config.JournalBytes = OneOf[int64](r, 64, 128, 256) * units.KiB
	config.BufferBytes = OneOf[int64](r, 8, 32, 128) * units.KiB
	config.Policies["never"] = func(*flush.Parameters) (flush.Policy, error) { return never{}, nil }
	seed := r.Uint64()
	config.Policies["erratic"] = func(*flush.Parameters) (flush.Policy, error) {
		return erratic{Dice{rand.New(rand.NewPCG(seed, 0))}}, nil
	}
	config.Flush, config.MaxExposed = r.Policy(), r.Cap()
	return config
}

func drawDisk(r Dice) world.DiskConfig {
	config := world.DiskConfig{Profile: OneOf(r, world.NVMe(), world.NVMe(), world.SATASSD(), world.HDD()), CapacityBytes: CapacityBytes,
		Buffered: r.Chance(0.3), DirtyAge: r.Duration(10*time.Millisecond, 30*time.Second), Stall: r.Duration(50*time.Millisecond, 5*time.Second)}
	if r.Chance(0.3) {
		config.RAID = drawRAID(r, env.RAID0, env.RAID1, env.RAID10, env.RAID5, env.RAID6)
	}
	switch {
	case r.Chance(0.1):
		config.Cache = world.ProtectedCache
	case r.Chance(0.02):
		config.Cache = world.LyingCache
	}
	return config
}

func drawRAID(r Dice, levels ...env.RAIDLevel) world.RAID {
	members := map[env.RAIDLevel]int{env.RAID0: 2, env.RAID1: 2, env.RAID5: 3, env.RAID6: 4, env.RAID10: 4}
	level := OneOf(r, levels...)
	return world.RAID{Level: level, Members: members[level], ChunkBytes: OneOf[int64](r, 4, 16) * units.KiB, Journal: r.Chance(0.5),
		MemberBytes: 256 * units.MiB, UnreadablePerBit: OneOf(r, 0, 0, 1e-9)}
}

// CapacityBytes is the size of a disk that nothing else has filled.
const CapacityBytes = units.GiB

// Policy draws the text of a flush policy.
func (r Dice) Policy() string {
	return OneOf(r, "adaptive", "adaptive", "never", "erratic", "stripe", "stripe:bytes=16KiB,wait=20ms",
		fmt.Sprintf("every:records=%d", r.Size(1, 2000)), fmt.Sprintf("every:bytes=64KiB,interval=%s", r.Duration(time.Millisecond, 10*time.Second)))
}

// Cap draws an exposure cap, most often one that the workload can reach.
func (r Dice) Cap() flush.Cap {
	limit := flush.DefaultCap()
	if r.Chance(0.5) {
		limit.Records = int64(r.Size(1, 500))
	}
	if r.Chance(0.3) {
		limit.Bytes = int64(r.Size(units.KiB, 256*units.KiB))
	}
	if r.Chance(0.5) {
		limit.Age = r.Duration(5*time.Millisecond, 20*time.Second)
	}
	return limit
}

// never leaves everything to the store's own bounds.
type never struct{}

func (never) Decide(flush.Status) flush.Decision { return flush.Decision{} }

// erratic says anything, since no policy may break a promise.
type erratic struct{ r Dice }

func (e erratic) Decide(flush.Status) flush.Decision {
	return flush.Decision{Write: e.r.Chance(0.7), Sync: e.r.Chance(0.05), Align: OneOf[int64](e.r, 0, 0, 8192, 12288, 65536, -1),
		Wake: OneOf(e.r, 0, 0, 0, time.Millisecond, time.Second)}
}
