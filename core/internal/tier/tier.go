// Package tier takes a broker's partitions into the object store, and keeps what is there in order.
//
// The order is always: upload under a new name, commit to the catalog, wait until the bucket's
// journal has that commit, and only then free or delete the older copy. A crash between any two
// steps can leave an orphan, which a sweep removes, and never a hole.
package tier

import (
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// objectBytesMax makes 32 puts a GiB, and is small enough to be sent in one request.
const objectBytesMax = 32 * units.MiB

var errStopped = errors.New("the broker is stopping")

// Config is what the tier needs of its broker.
type Config struct {
	Node   meta.NodeID
	Master meta.Master
	Vault  meta.Vault
	Bucket *bucket.Bucket
	Budget memory.Budget
	// Interval is the longest that a record waits for its upload to begin. It also paces the upkeep.
	Interval time.Duration
	// Lapsed is how long ago the broker's lease ended. It is negative while that holds.
	Lapsed func() time.Duration
}

// Tier is one broker's work on the object store.
type Tier struct {
	env env.Env
	Config
	reader      *catalog.Reader
	partitions  *partition.Set
	objectBytes int64
	// err is why the work has ended. Fenced means that it also ends the partitions' writes.
	err    error
	fenced bool
	// verified means that the bucket has been found to be this cluster's.
	verified bool

	// slots is how many more objects may be in memory.
	slots     int
	slotFreed bell.Bell
	held      int64

	dispatcher
	groups groups
}

// New returns a tier that can be read. It needs Start to upload.
func New(e env.Env, config Config) *Tier {
	tier := &Tier{env: e, Config: config, objectBytes: min(objectBytesMax, config.Budget.Uploads/2),
		reader: catalog.NewReader(e, config.Master.State(), config.Bucket, config.Budget.Catalog)}
	config.Master.Subscribe(func(id meta.TopicID) { tier.follow(id, config.Interval) })
	tier.follow(meta.Shared, config.Interval)
	tier.slots = int(config.Budget.Uploads / tier.objectBytes)
	return tier
}

func (tier *Tier) follow(id meta.TopicID, interval time.Duration) {
	if id != meta.Shared {
		return
	}
	if set, err := units.ParseDuration(tier.Master.State().Setting(tier.Node, meta.TierIntervalSetting)); err == nil && set > 0 {
		interval = set
	}
	if tier.groups.placed.Ring(tier.env.Clock); interval != tier.Interval {
		tier.Interval = interval
		tier.work.Ring(tier.env.Clock)
	}
}

// Reader finds and reads blocks.
func (tier *Tier) Reader() *catalog.Reader { return tier.reader }

// Start uploads the partitions and the groups from now on.
func (tier *Tier) Start(partitions *partition.Set, coordinator *group.Coordinator) {
	tier.partitions, tier.groups.coordinator, tier.groups.changed = partitions, coordinator, true
	coordinator.UseTier(tier)
	tier.env.Tasks.Go(tier.takeGroups)
	tier.env.Tasks.Go(tier.giveGroups)
	if tier.fenced {
		partitions.Fence(tier.err)
	}
	tier.env.Tasks.Go(tier.dispatch)
	tier.env.Tasks.Go((&janitor{Tier: tier}).run)
}

// Stop abandons what is under way, which is always safe.
func (tier *Tier) Stop() { tier.end(errStopped) }

func (tier *Tier) end(cause error) {
	if tier.err == nil {
		tier.err = cause
		tier.work.Ring(tier.env.Clock)
		tier.settled.Ring(tier.env.Clock)
	}
}

// MemoryBytes is what the objects in the making and the cached indexes hold now.
func (tier *Tier) MemoryBytes() int64 { return tier.held + tier.reader.MemoryBytes() }

func (tier *Tier) catalog() *meta.Catalog { return &tier.Master.State().Catalog }

// isSmall reports whether an object is worth merging with others.
func (tier *Tier) isSmall(entry meta.Entry) bool {
	return entry.Height == 0 && entry.Plain < tier.objectBytes/8
}

func (tier *Tier) newID() meta.ObjectID {
	return meta.ObjectID{Era: tier.catalog().Era, Random: tier.env.Rand.Uint64() | 1}
}

func (tier *Tier) wall() meta.Timestamp { return meta.TimestampOf(tier.env.Clock.Wall()) }

func (tier *Tier) takeSlot(t *env.Task) {
	for tier.slots == 0 {
		tier.slotFreed.Wait(t)
	}
	tier.slots--
}

func (tier *Tier) freeSlot() {
	tier.slots++
	tier.slotFreed.Ring(tier.env.Clock)
}

// secure waits until the bucket's journal has all that the master has applied.
func (tier *Tier) secure(t *env.Task) error {
	if tier.err != nil {
		return tier.err
	}
	if err := t.Do(tier.Vault.Secure); errors.Is(err, meta.ErrUnavailable) {
		tier.end(err)
	} else if err != nil {
		tier.Fence(err)
	}
	tier.verified = tier.err == nil
	return tier.err
}

// Fence ends all uploads and writes, because the bucket is no longer this cluster's.
func (tier *Tier) Fence(cause error) {
	if tier.err != nil {
		return
	}
	if tier.fenced = true; tier.partitions != nil {
		tier.partitions.Fence(cause)
	}
	tier.end(cause)
}

// put outlasts an outage. Sending the same bytes again is harmless, even if an earlier try lands late.
func (tier *Tier) put(t *env.Task, name meta.ObjectName, data []byte) error {
	if !tier.verified {
		_ = tier.secure(t) // Its error is tier.err.
	}
	for failures := 0; tier.err == nil && tier.Bucket.Put(t, name.Key(), data) != nil; failures++ {
		tier.Bucket.Pause(t, failures)
	}
	return tier.err
}

// propose ends the work if the node can record nothing until it restarts. Every further try would
// leave another orphan in the bucket, and no sweep can run.
func (tier *Tier) propose(t *env.Task, command meta.Command) error {
	if tier.err != nil {
		return tier.err
	}
	_, err := meta.Propose(t, tier.Master, command)
	if errors.Is(err, meta.ErrUnavailable) && !errors.Is(err, meta.ErrNoMaster) {
		tier.end(err)
	}
	return err
}
