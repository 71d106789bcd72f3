package mix

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// A theme sets together the several things that one kind of bug needs, which independent draws
// would hardly ever do. This is the share of seeds that have one.
const themeChance = 0.5

// backlog has consumers sit on their replies while the producers go through the tail cache.
func backlog(r Dice, m *Mix) {
	m.Node.MemoryBytes, m.Storm = units.MiB, r.Duration(10*time.Second, 25*time.Second)
	w := &m.Workload
	w.Consumers, w.Sluggish, w.ValueBytes = 2, 0.3, max(w.ValueBytes, 200)
}

// tornWrites cuts the power while frames of many sectors are written and not synced.
func tornWrites(r Dice, m *Mix) {
	m.Node.Flush, m.Node.MaxExposed = OneOf(r, "never", "erratic"), flush.DefaultCap()
	m.Workload.Acks, m.Workload.ValueBytes = []int16{1}, max(m.Workload.ValueBytes, 200)
	m.Faults = Faults{Crashes: 8, Kinds: []world.CrashKind{world.PowerLoss}, InRecovery: m.Faults.InRecovery,
		Outcomes: []world.Outcome{world.TearWrites, OneOf(r, world.KeepSomeSectors, world.GarbleSectors)}}
}

// killsAndCuts leaves much unsynced, for consumers to see and for one crash to hand to the next.
func killsAndCuts(_ Dice, m *Mix) {
	m.Node.Flush, m.Node.MaxExposed = "never", flush.DefaultCap()
	w := &m.Workload
	w.Acks, w.Settings, w.Consumers, w.Sluggish = []int16{1}, 0.4, 2, 0
	m.Faults = Faults{Crashes: 8, Kinds: []world.CrashKind{world.ProcessKill, world.PowerLoss}, InRecovery: 0.3,
		Outcomes: []world.Outcome{world.LoseUnsynced}}
}

// lulls cuts the power seconds after a burst, when only its age can have had that synced. It does
// without all else that asks for a sync: uploads, and the clients that write on the side. Its policy
// writes at once, since a producer that waits for each write falls behind and never rests.
func lulls(r Dice, m *Mix) {
	m.Node.Flush, m.Node.MaxExposed, m.Storm = "every:records=1000000", flush.DefaultCap(), 90*time.Second
	m.Node.MaxExposed.Age = r.Duration(20*time.Millisecond, 200*time.Millisecond)
	w := &m.Workload
	w.Acks, w.Settings, w.Tiered, w.Producers, w.Burst = []int16{1}, 0, 0, 1, 60
	w.Evicting, w.Admin, w.Warden, w.Steward = 0, false, false, false
	m.Tier.Remote, m.Tier.Mishaps = false, nil
	m.Faults = Faults{Crashes: 16, Kinds: []world.CrashKind{world.PowerLoss}, Outcomes: []world.Outcome{world.LoseUnsynced}}
}

// failingArray cuts the power of arrays that have lost members, which opens the write hole.
func failingArray(r Dice, m *Mix) {
	for i := range m.Disks {
		m.Disks[i].RAID = drawRAID(r, env.RAID1, env.RAID10, env.RAID5, env.RAID5, env.RAID6)
	}
	m.Faults = Faults{Crashes: 6, Kinds: []world.CrashKind{world.PowerLoss}, InRecovery: m.Faults.InRecovery,
		Outcomes: []world.Outcome{world.LoseUnsynced, world.TearWrites, world.KeepSomeSectors}, Mishaps: r.Size(2, 8), Others: []Mishap{FailedMember}}
}

// crowdedGroups has every kind of group client. With much memory they meet the limits of one
// group, and with little the limit of all.
func crowdedGroups(r Dice, m *Mix) {
	m.Node.MemoryBytes = OneOf[int64](r, 1, 1, 8, 1024) * units.MiB
	w := &m.Workload
	w.Members, w.Quirks, w.Keeper, w.Mob = 4, 0.3, true, true
	w.Subscribers, w.Freezer = 4, true
}

// strandedGroups has the groups of a cluster fail over while their members come and go, and while
// nothing but their own assignments keeps the tier's copy fresh.
func strandedGroups(r Dice, m *Mix) {
	m.Node.TierInterval, m.Node.GroupSession = 10*time.Second, OneOf(r, 3*time.Second, 20*time.Second)
	w := &m.Workload
	w.Subscribers, w.Members, w.Keeper, w.Quirks, w.Admin = 4, 0, false, 0.3, false
	m.Cluster.Mishaps, m.Cluster.Count = []Mishap{Isolation, Isolation, Crash}, max(m.Cluster.Count, 10)
}

// cutOffOwners isolates brokers for longer than their lease, while producers go on writing to them.
// No other fault strikes, since most would excuse the time span of the ledger's entry.
func cutOffOwners(r Dice, m *Mix) {
	w := &m.Workload
	w.FailingOver, w.Tiered, w.Acks, w.Admin = 1, 0, []int16{1}, false
	w.Producers, w.Burst = max(w.Producers, 3), r.Size(1, 4)
	m.Cluster.Mishaps, m.Cluster.Count = []Mishap{Isolation}, r.Size(4, 10)
}

// rottenObjects damages many objects, of records that are nowhere else and that are read again and again.
func rottenObjects(r Dice, m *Mix) {
	m.Node.MemoryBytes, m.Node.ColdLagBytes, m.Node.TierInterval = units.MiB, 0, r.Duration(time.Second, 5*time.Second)
	m.Tier.Remote, m.Tier.RemoteFrom, m.Tier.Cache = true, 0, false
	m.Tier.Mishaps, m.Tier.Count = []Mishap{DamagedObject}, r.Size(8, 24)
	w := &m.Workload
	w.Consumers, w.Evicting, w.Rewinds = 2, 1, true
}

// coldReaders sends nearly every read to the tier or the cache directory, and damages both.
func coldReaders(r Dice, m *Mix) {
	m.Node.MemoryBytes, m.Node.ColdLagBytes, m.Tier.Cache = units.MiB, 0, r.Chance(0.6)
	w := &m.Workload
	w.Consumers, w.Evicting, w.ValueBytes, w.Rewinds = 3, 0.7, max(w.ValueBytes, 200), true
	m.Tier.Mishaps = append(SomeOf(r, 0.5, FailingCache, RottenCache, WipedCache, DamagedObject, MissingObject, Verify), Throttling)
}

// restores loses the array again and again, while acks and flushes wait for the tier.
func restores(r Dice, m *Mix) {
	m.Tier.Remote, m.Tier.RemoteFrom, m.Workload.Tiered = true, 0, 0.5
	m.Tier.Mishaps = append(SomeOf(r, 0.4, LostReplies, LateWrites, SlowStore, Throttling, Drain), LostArray, TakeOver, Flush, FlushAndLoss)
	m.Tier.Count = r.Size(3, 10)
}

// busyJanitor has merges, folds and sweeps race slow uploads. A sweep comes soon after each start. Steady
// traffic, and disks that are slow to commit, have it meet an object that has landed and is not yet committed.
func busyJanitor(r Dice, m *Mix) {
	m.Node.MemoryBytes, m.Node.TierInterval = units.MiB, r.Duration(10*time.Millisecond, 40*time.Millisecond)
	m.Storm, m.Faults.Crashes = r.Duration(20*time.Second, 40*time.Second), 16
	for i := range m.Disks {
		m.Disks[i].Profile = world.HDD()
	}
	t := &m.Tier
	t.Remote, t.RemoteFrom, t.Sweep, t.ReadBack = true, 0, true, true
	t.Bucket.Latency = world.Delay{Least: 5 * time.Millisecond, Tail: 20 * time.Millisecond}
	t.Mishaps, t.Count = append(SomeOf(r, 0.5, LateWrites, ShortPages, CrashAtRequest), SlowStore, LostReplies), r.Size(3, 10)
	w := &m.Workload
	w.Evicting, w.Admin, w.Logs, w.ValueBytes = 1, true, r.Chance(0.5), max(w.ValueBytes, 200)
	w.Acks, w.Tiered, w.Burst = []int16{-1}, 0, r.Size(1, 4)
}

// drains moves partitions back and forth under their producers.
func drains(r Dice, m *Mix) {
	m.Tier.Mishaps, m.Tier.Count = append(SomeOf(r, 0.3, CrashAtRequest, SlowStore, Outage, Pressure, AddDirectory), Drain, Drain), r.Size(4, 16)
	m.Workload.Settings = 0.4
}
