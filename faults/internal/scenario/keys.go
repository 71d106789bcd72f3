package scenario

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/workload"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// key is one key of a file, which sets a part of T.
type key[T any] struct {
	name string
	set  func(target *T, text string) error
}

func field[T, V any](name string, parse parser[V], place func(*T) *V) key[T] {
	return key[T]{name, func(target *T, text string) (err error) {
		*place(target), err = parse(text)
		return err
	}}
}

func names[T any](keys []key[T]) (all []string) {
	for _, k := range keys {
		all = append(all, k.name)
	}
	return all
}

// apply goes in the order of keys, so that a later key can refine an earlier one.
func apply[T any](target *T, keys []key[T], given settings) error {
	for _, k := range keys {
		if s, found := given[k.name]; found {
			if err := k.set(target, s.values[0]); err != nil {
				return s.errorf("%w", err)
			}
		}
	}
	return nil
}

const (
	formatVersion = "1"
	day           = 24 * time.Hour
	perYearMax    = 1e6
	seedMax       = 1 << 32
)

var crashCount = whole[int](1, CrashesMax)

var scenarioKeys = []key[Scenario]{
	{"version", func(_ *Scenario, text string) error {
		if text != formatVersion {
			return fmt.Errorf("this Sluice reads scenarios of version %s, not %q", formatVersion, text)
		}
		return nil
	}},
	field("name", plain, func(s *Scenario) *string { return &s.Name }),
	field("description", plain, func(s *Scenario) *string { return &s.Description }),

	field("workload.rate", number(0.01, 1e7), func(s *Scenario) *float64 { return &s.Workload.synthetic.RecordsPerSecond }),
	field("workload.record_size", size[int](workload.RecordBytesMin, workload.BatchBytesMax), func(s *Scenario) *int { return &s.Workload.synthetic.RecordBytes }),
	field("workload.batch_records", whole[int](1, 100_000), func(s *Scenario) *int { return &s.Workload.synthetic.BatchRecords }),
	field("workload.partitions", whole[int](1, workload.PartitionsMax), func(s *Scenario) *int { return &s.Workload.synthetic.PartitionCount }),
	field("workload.arrivals", choice(map[string]bool{"poisson": false, "even": true}), func(s *Scenario) *bool { return &s.Workload.synthetic.Even }),
	field("workload.trace", plain, func(s *Scenario) *string { return &s.Workload.trace }),
	field("workload.linger", duration(0, 10*time.Second), func(s *Scenario) *time.Duration { return &s.Workload.replay.Linger }),
	field("workload.speed", number(0.001, 1e6), func(s *Scenario) *float64 { return &s.Workload.replay.Speed }),
	field("workload.poll_interval", duration(0, time.Hour), func(s *Scenario) *time.Duration { return &s.Workload.PollInterval }),
	field("workload.retention", duration(time.Minute, 36500*day), func(s *Scenario) *time.Duration { return &s.Workload.Retention }),

	field("faults.process_kill", number(0, perYearMax), func(s *Scenario) *float64 { return &s.Faults.ProcessKill }),
	field("faults.kernel_panic", number(0, perYearMax), func(s *Scenario) *float64 { return &s.Faults.KernelPanic }),
	field("faults.power_loss", number(0, perYearMax), func(s *Scenario) *float64 { return &s.Faults.PowerLoss }),
	field("faults.array_loss", number(0, perYearMax), func(s *Scenario) *float64 { return &s.Faults.ArrayLoss }),
	field("faults.disk_failures", boolean, func(s *Scenario) *bool { return &s.Faults.DiskFailures }),
	field("faults.unsynced", choice(map[string]world.Outcome{"lost": world.LoseUnsynced, "torn": world.TearWrites, "kept": world.KeepUnsynced}),
		func(s *Scenario) *world.Outcome { return &s.Faults.Unsynced }),

	field("run.seed", whole[uint64](1, seedMax), func(s *Scenario) *uint64 { return &s.Run.Seed }),
	field("run.crashes", crashCount, func(s *Scenario) *int { return &s.Run.crashes }),
	field("run.warmup", duration(0, time.Hour), func(s *Scenario) *time.Duration { return &s.Run.Warmup }),
	field("run.window", duration(time.Millisecond, time.Hour), func(s *Scenario) *time.Duration { return &s.Run.Window }),
	field("run.measure", duration(100*time.Millisecond, time.Hour), func(s *Scenario) *time.Duration { return &s.Run.Measure }),
	field("run.replay", whole[uint64](1, (seedMax+1)*CrashesMax), func(s *Scenario) *uint64 { return &s.Run.Replay }),

	field("goals.lost_per_year", optional(number(0, 1e18)), func(s *Scenario) **float64 { return &s.Goals.LostPerYear }),
	field("goals.lost_per_crash", optional(number(0, 1e18)), func(s *Scenario) **float64 { return &s.Goals.LostPerCrash }),
	field("goals.latency_p99", optional(duration(time.Microsecond, time.Hour)), func(s *Scenario) **time.Duration { return &s.Goals.LatencyP99 }),
}

var (
	latency = duration(0, 10*time.Second)
	level   = choice(map[string]string{"memory": "memory", "written": "written", "synced": "synced", tierLevel: tierLevel})
	levels  = map[string]env.RAIDLevel{"none": env.NoRAID, "raid0": env.RAID0, "raid1": env.RAID1, "raid5": env.RAID5, "raid6": env.RAID6, "raid10": env.RAID10}
	caches  = map[string]world.Cache{"volatile": world.VolatileCache, "protected": world.ProtectedCache, "lying": world.LyingCache}
	drives  = map[string]drive{
		"hdd":      {"hdd", world.HDD()},
		"sata-ssd": {"sata-ssd", world.SATASSD()},
		"nvme":     {"nvme", world.NVMe()},
		// An ideal drive has only the latencies that it is given, so that closed forms hold.
		"ideal": {"ideal", world.FixedLatency(time.Microsecond, time.Microsecond)},
	}
)

type drive struct {
	name    string
	profile world.Profile
}

var optionKeys = []key[Option]{
	{"hardware.drive", func(o *Option, text string) error {
		chosen, err := choice(drives)(text)
		o.Drive, o.Disk.Profile = chosen.name, chosen.profile
		return err
	}},
	field("hardware.read_latency", latency, func(o *Option) *time.Duration { return &o.Disk.Profile.Read }),
	field("hardware.write_latency", duration(time.Nanosecond, 10*time.Second), func(o *Option) *time.Duration { return &o.Disk.Profile.Write }),
	{"hardware.sync_latency", func(o *Option, text string) (err error) {
		o.Disk.Profile.Flush, err = latency(text)
		o.Disk.Profile.Journal = 0 // A measured sync includes the file system's journal.
		return err
	}},
	field("hardware.seek", latency, func(o *Option) *time.Duration { return &o.Disk.Profile.Seek }),
	field("hardware.read_bandwidth", bandwidth, func(o *Option) *int64 { return &o.Disk.Profile.ReadBytesPerSecond }),
	field("hardware.write_bandwidth", bandwidth, func(o *Option) *int64 { return &o.Disk.Profile.WriteBytesPerSecond }),
	field("hardware.raid", choice(levels), func(o *Option) *env.RAIDLevel { return &o.Disk.RAID.Level }),
	field("hardware.disks", whole[int](1, 64), func(o *Option) *int { return &o.Disk.RAID.Members }),
	field("hardware.chunk", blocks(env.BlockBytes, 64*units.MiB), func(o *Option) *int64 { return &o.Disk.RAID.ChunkBytes }),
	field("hardware.stripe_offset", blocks(0, units.GiB), func(o *Option) *int64 { return &o.Disk.RAID.OffsetBytes }),
	field("hardware.cache", choice(caches), func(o *Option) *world.Cache { return &o.Disk.Cache }),
	field("hardware.journal", boolean, func(o *Option) *bool { return &o.Disk.RAID.Journal }),
	field("hardware.disk_size", size[int64](units.MiB, 1024*units.TiB), func(o *Option) *int64 { return &o.Array.DiskBytes }),
	field("hardware.annual_failure_rate", share, func(o *Option) *float64 { return &o.Array.AnnualFailureRate }),
	field("hardware.rebuild_time", duration(time.Minute, 365*day), func(o *Option) *time.Duration { return &o.Array.Rebuild }),
	field("hardware.unreadable_per_bit", number(0, 1e-9), func(o *Option) *float64 { return &o.Array.UnreadablePerBit }),
	field("hardware.disk_price", number(0, 1e12), func(o *Option) *float64 { return &o.diskPrice }),
	field("hardware.controller_price", number(0, 1e12), func(o *Option) *float64 { return &o.controllerPrice }),

	field("broker.policy", plain, func(o *Option) *string { return &o.Policy }),
	field("broker.durability", level, func(o *Option) *string { return &o.Durability }),
	field("broker.visibility", level, func(o *Option) *string { return &o.Visibility }),
	field("broker.max_exposed", flush.DefaultCap().With, func(o *Option) *flush.Cap { return &o.Cap }),
	field("broker.io", choice(map[string]bool{"direct": false, "buffered": true}), func(o *Option) *bool { return &o.Disk.Buffered }),
	field("broker.buffer", size[int64](16*units.KiB, 64*units.MiB), func(o *Option) *int64 { return &o.BufferBytes }),
	field("broker.segment", blocks(units.MiB, units.GiB), func(o *Option) *int64 { return &o.SegmentBytes }),
	field(tierIntervalKey, tierInterval, func(o *Option) *time.Duration { return &o.Tier.Interval }),
	field("broker.tier_latency", duration(time.Microsecond, time.Second), func(o *Option) *time.Duration { return &o.Tier.Latency }),
	field("broker.tier_bandwidth", bandwidth, func(o *Option) *int64 { return &o.Tier.BytesPerSecond }),
}
