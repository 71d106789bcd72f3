package mix

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// Cluster is the nodes of a cluster seed, and what befalls them.
type Cluster struct {
	// Roles has an entry for each node. The first Masters of them are masters from the start.
	Roles   []cluster.Roles
	Masters int
	// GrowsAt is when the first node stops being alone, or zero if it never is.
	GrowsAt time.Duration
	// Spare adds a last node, which is a master and a broker, and is started only by AddMaster.
	Spare bool
	// Archive has a topic copied from another cluster.
	Archive bool

	// Count is about how many of Mishaps there are.
	Count   int
	Mishaps []Mishap
}

// What befalls a cluster, and what an operator does with one.
const (
	Crash          Mishap = "crash of a node"
	Blackout       Mishap = "crash of all nodes"
	Isolation      Mishap = "a node is cut off from the others"
	Split          Mishap = "partition between nodes"
	Pause          Mishap = "pause"
	BlankDisk      Mishap = "a node returns on a blank disk"
	RollingRestart Mishap = "rolling restart"
	SetState       Mishap = "change of a broker's state"
	Rebalance      Mishap = "rebalance"
	GiveUp         Mishap = "a broker is declared lost"
	RemoveNode     Mishap = "removal of a node"
	TransferMaster Mishap = "switch-over of the master"
	RemoveMaster   Mishap = "removal of a master"
	AddMaster      Mishap = "new master"
	Tune           Mishap = "change of settings"
)

// DrawCluster makes the mix of a cluster. It leaves damage to disks to the seeds of a single node.
func DrawCluster(source *rand.Rand) Mix {
	r, m := Dice{source}, Draw(source)
	m.Storm, m.Node.MemoryBytes = r.Duration(20*time.Second, 60*time.Second), max(m.Node.MemoryBytes, 8*units.MiB)
	for i := range m.Disks {
		m.Disks[i].RAID, m.Disks[i].Cache = world.RAID{}, world.DiskConfig{}.Cache
	}
	w := &m.Workload
	w.Rude, w.Mob, w.Linger, w.Tiered, w.Batches = false, false, false, OneOf(r, 0, 0.3, 0.6), min(w.Batches, 300)
	w.Partitions, w.Members = max(w.Partitions, 3), OneOf(r, 0, 1, 3)
	w.Subscribers, w.FailingOver = OneOf(r, 0, 3), 0.5
	m.Tier = Tier{Remote: true, Bucket: m.Tier.Bucket}

	c := &Cluster{Masters: OneOf(r, 1, 3, 3, 3, 3, 5), Count: 4 + r.IntN(20), Spare: r.Chance(0.15), Archive: r.Chance(0.25)}
	c.Roles = drawRoles(r, c)
	if r.Chance(0.12) {
		c.GrowsAt = m.Storm / 4
	}
	c.Mishaps = append(SomeOf(r, 0.4, RollingRestart, SetState, SetState, Rebalance, TransferMaster, Tune, Flush), OneOf(r, SetState, RollingRestart))
	c.Mishaps = append(c.Mishaps, SomeOf(r, 0.15, RemoveMaster, ClockStep, ClockDrift)...)
	// The rest have only what an operator does, which must cost nothing.
	if r.Chance(0.8) {
		c.Mishaps = slices.Concat(c.Mishaps, []Mishap{OneOf(r, Crash, Isolation, Pause)}, SomeOf(r, 0.4, Crash, Crash, Isolation, Split, Pause),
			SomeOf(r, 0.2, Blackout, Resets, BlankDisk, GiveUp, RemoveNode, FailedWrite, Outage, Throttling, SlowStore, LostReplies, LateWrites))
	} else {
		m.Link.Resets = 0
	}
	if c.Spare {
		c.Mishaps = append(c.Mishaps, AddMaster)
	}
	if m.Cluster = c; r.Chance(0.21) {
		OneOf(r, strandedGroups, strandedGroups, cutOffOwners)(r, &m)
	}
	return m
}

func drawRoles(r Dice, c *Cluster) []cluster.Roles {
	roles := slices.Repeat([]cluster.Roles{cluster.MasterRole | cluster.BrokerRole}, c.Masters)
	for i := 2; i < c.Masters; i++ {
		if r.Chance(0.3) {
			roles[i] = cluster.MasterRole
		}
	}
	for brokers := OneOf(r, 0, 0, 1, 2); brokers > 0 || len(roles) < 2; brokers-- {
		roles = append(roles, cluster.BrokerRole)
	}
	if r.Chance(0.25) {
		roles = append(roles, cluster.HistoryRole)
	}
	if c.Archive {
		roles[0] |= cluster.ArchiverRole
		roles[r.IntN(len(roles))] |= cluster.ArchiverRole
	}
	if c.Spare {
		roles = append(roles, cluster.MasterRole|cluster.BrokerRole)
	}
	return roles
}
