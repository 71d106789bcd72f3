package mix

import (
	"time"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// Tier is where the node keeps its history, and what befalls that.
type Tier struct {
	// Remote gives the node Bucket in place of its default tier, at each start from RemoteFrom on.
	Remote     bool
	RemoteFrom time.Duration
	Bucket     world.BucketConfig
	Cache      bool

	// Count is about how many of Mishaps there are.
	Count   int
	Mishaps []Mishap
	// At the end, ReadBack compares the bucket with what consumers read. Trim waits for deleted
	// records to leave it, and Sweep for everything to.
	ReadBack, Trim, Sweep bool
}

// What befalls a tier, and what an operator does with one.
const (
	Outage         Mishap = "outage of the tier"
	Throttling     Mishap = "throttling"
	SlowStore      Mishap = "slow requests"
	LostReplies    Mishap = "lost replies"
	LateWrites     Mishap = "late puts and deletes"
	ShortPages     Mishap = "short pages"
	CrashAtRequest Mishap = "crash at a request"
	DamagedObject  Mishap = "damaged object"
	MissingObject  Mishap = "missing object"
	FailingCache   Mishap = "failing cache directory"
	RottenCache    Mishap = "rot in the cache directory"
	WipedCache     Mishap = "wiped cache directory"
	Pressure       Mishap = "nearly full disk"
	LostArray      Mishap = "loss of the array"
	FlushAndLoss   Mishap = "flush, and then loss of the array"
	DamagedJournal Mishap = "loss of the array, and of the journal's latest entry"
	TakeOver       Mishap = "restore while the node runs"
	Flush          Mishap = "flush of the tier"
	Verify         Mishap = "verification of the tier"
	AddDirectory   Mishap = "new directory"
	Drain          Mishap = "drain of a directory"
)

var bucketFaults = map[Mishap]struct {
	fault world.BucketFault
	rate  float64
}{
	Outage: {world.FailedRequest, 1}, Throttling: {world.FailedRequest, 0.4}, SlowStore: {world.SlowRequest, 0.15},
	LostReplies: {world.LostReply, 0.3}, LateWrites: {world.LateWrite, 0.3}, ShortPages: {world.ShortPage, 0.5},
}

// InBucket gives the fault that a mishap of a bucket's requests is, and the share of them that it strikes.
func (m Mishap) InBucket() (fault world.BucketFault, rate float64) {
	return bucketFaults[m].fault, bucketFaults[m].rate
}

// Folder is a default tier, which is as quick as a disk.
func Folder() world.BucketConfig {
	return world.BucketConfig{Latency: world.Delay{Least: 100 * time.Microsecond, Tail: time.Millisecond}, Lateness: world.Delay{Tail: time.Second}}
}

func drawTier(r Dice, m *Mix) {
	m.Node.TierInterval = r.Duration(300*time.Millisecond, 10*time.Second)
	m.Node.ColdLagBytes = OneOf[int64](r, 0, 128*units.KiB, units.GiB, units.GiB)
	m.Node.ColdBytesPerSecond = OneOf[int64](r, 0, 0, 0, 256*units.KiB)
	m.Node.CacheBytes = OneOf[int64](r, 32*units.KiB, 256*units.KiB, 8*units.MiB)

	t := Tier{Remote: r.Chance(0.55), Cache: r.Chance(0.15), Count: r.Size(1, 10), ReadBack: r.Chance(0.25), Trim: r.Chance(0.2), Sweep: r.Chance(0.1)}
	if r.Chance(0.2) {
		t.RemoteFrom = m.Storm / time.Duration(2+r.IntN(3))
	}
	t.Bucket = world.BucketConfig{Latency: world.Delay{Least: time.Millisecond, Tail: r.Duration(time.Millisecond, 60*time.Millisecond)},
		Lateness: world.Delay{Tail: r.Duration(200*time.Millisecond, 5*time.Second)}, PageKeys: OneOf(r, 3, 20, 1000)}
	if m.Faults.Crashes > 0 {
		t.Mishaps = SomeOf(r, 0.3, Outage, Throttling, SlowStore, LostReplies, LateWrites, ShortPages, CrashAtRequest, Pressure, Flush, Verify, Drain)
		t.Mishaps = append(t.Mishaps, SomeOf(r, 0.1, AddDirectory, LostArray, FlushAndLoss, TakeOver, DamagedObject, MissingObject)...)
	}
	if t.Remote && r.Chance(0.05) {
		t.Mishaps = append(t.Mishaps, DamagedJournal)
	}
	if t.Cache {
		t.Mishaps = append(t.Mishaps, SomeOf(r, 0.5, FailingCache, RottenCache, WipedCache)...)
	}
	m.Tier = t
}
