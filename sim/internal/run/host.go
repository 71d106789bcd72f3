package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const (
	// recoveryEventsMax is about what a recovery takes.
	recoveryEventsMax = 300
	// readyEventsMax is too few for new traffic to sync what a recovery has forgotten to.
	readyEventsMax = 10
)

// host is one machine. It keeps a node running there, as a service manager and an operator would.
type host struct {
	*Run
	r       mix.Dice
	machine *world.Machine
	// disks are the data directories. Folder is the default tier, and cache may be nil.
	disks  []*drive
	folder *world.Bucket
	cache  *world.Disk
	// ahead is the sum of the steps of its calendar.
	ahead time.Duration

	process *world.Process
	node    *cluster.Node
	// serving means ready and not stopping. Opening counts the directories being released or added.
	serving, hasServed bool
	opening            int
	failure            error
	// recovering lasts from a start until its outcome.
	recovering bool
	// remote means that it is given the bucket, and replaced that it is not to be started again.
	remote, replaced bool
	// older has its restore settle for the latest state that can be read.
	older bool
}

// drive is a data directory and what it was made from.
type drive struct {
	*world.Disk
	config world.DiskConfig
	// abandoned means that a restore has left it behind.
	abandoned bool
}

// addHost gives a machine with no data directories yet.
func (r *Run) addHost(name string) *host {
	h := &host{Run: r, r: mix.Dice{Rand: r.world.Rand("host " + name)}, machine: r.world.AddMachine(name), folder: r.addBucket(name+"-folder", mix.Folder())}
	h.machine.SetWorkerDelay(r.mix.Workers)
	if r.mix.Tier.Cache {
		h.cache = h.machine.AddDisk("cache", world.DiskConfig{})
	}
	return h
}

func (h *host) addDisk(config world.DiskConfig) *drive {
	d := &drive{Disk: h.machine.AddDisk(fmt.Sprint("disk", len(h.drives)), config), config: config}
	h.disks, h.drives = append(h.disks, d), append(h.drives, d)
	h.History.Directories(len(h.disks))
	return d
}

func (h *host) idle() bool { return h.serving && h.opening == 0 }

func (h *host) config() cluster.Config {
	config := h.mix.Node
	config.Listen = h.machine.Name() + mix.Port
	return config
}

func (h *host) boot() {
	if h.replaced {
		return
	}
	h.noteDamage()
	if !h.remote && h.mix.Tier.Remote && h.world.Now() >= h.mix.Tier.RemoteFrom {
		// A start rightly fails if a bucket that is new to the node does not answer.
		h.remote, h.hasServed = true, false
	}
	h.recovering = true
	h.launch(h.started)
	h.crashSoon(recoveryEventsMax)
}

func (h *host) launch(started func(error)) {
	process := h.machine.Start()
	node, err := cluster.NewNode(process.Env, h.config())
	assert.NoError(err, "the mix is a valid configuration")
	h.process, h.node = process, node

	tier := cluster.Tier{Folder: process.Objects(h.folder)}
	if h.remote {
		tier.Remote = process.Objects(h.bucket)
	}
	if h.cache != nil {
		tier.Cache = process.Disk(h.cache)
	}
	node.UseTier(tier)
	var disks []env.Disk
	for _, d := range h.disks {
		disks = append(disks, process.Disk(d.Disk))
	}
	if h.hasServed && h.r.Chance(0.5) {
		disks[0], disks[len(disks)-1] = disks[len(disks)-1], disks[0]
	}
	node.Start(disks, started)
}

// tier is the store that the node uploads to.
func (h *host) tier() *world.Bucket {
	if h.remote {
		return h.bucket
	}
	return h.folder
}

// crashSoon may crash the present process within so many events.
func (h *host) crashSoon(eventsMax uint64) {
	if process := h.process; h.r.Chance(h.mix.Faults.InRecovery) {
		h.world.AfterEvents(h.r.Uint64N(eventsMax), func() {
			if h.process == process {
				h.crash()
			}
		})
	}
}

func (h *host) started(err error) {
	h.recovering = false
	h.noteDamage()
	if h.failure = err; err != nil {
		h.world.Tracef("host", "the broker does not start: %v", err)
		if h.hasServed {
			h.History.Violate(check.Recovers, "the broker does not start: %v", err)
		}
		h.end(world.ProcessKill, check.Killed, h.r.Duration(500*time.Millisecond, 5*time.Second))
		return
	}
	h.world.Tracef("host", "the broker is ready")
	h.serving, h.hasServed = true, true
	fenced := func(directory core.DirectoryStatus) bool { return directory.WriteFence != nil }
	h.History.Ready(h.node.Losses(), slices.ContainsFunc(h.node.Status().Directories, fenced))
	if h.remote {
		h.History.Remote()
	}
	h.crashSoon(readyEventsMax)
}

func (h *host) crash() {
	if h.calm || h.process == nil || h != h.host {
		return
	}
	kind, ending := mix.OneOf(h.r, h.mix.Faults.Kinds...), check.MachineDown
	if kind == world.ProcessKill {
		ending = check.Killed
	}
	for _, disk := range h.disks {
		disk.SetOutcome(mix.OneOf(h.r, h.mix.Faults.Outcomes...))
	}
	h.Crashes++
	h.markCrash(kind)
	h.end(kind, ending, h.r.Duration(time.Millisecond, 2*time.Second))
}

func (h *host) end(kind world.CrashKind, ending check.Ending, downtime time.Duration) {
	if h.serving || ending == check.Stopped {
		h.History.Ledger(h.node.Losses())
	}
	if h.History.Ended(ending); kind != world.ProcessKill {
		h.History.Ended(check.MachineDown) // The power may fail after a clean stop.
	}
	h.machine.Crash(kind)
	h.process, h.serving, h.opening = nil, false, 0
	h.world.After(downtime, h.boot)
}

// stop is SIGTERM, and then sometimes a power cut, which must cost nothing.
func (h *host) stop() {
	if !h.serving {
		return
	}
	h.world.Tracef("host", "the broker is told to stop")
	for _, directory := range h.node.Status().Directories {
		// A store that has asked how much is free may never have been refused any.
		if slices.ContainsFunc(directory.Stores, func(store core.StoreStatus) bool { return store.Full }) {
			h.History.Struck(check.FullDisk)
		}
	}
	h.serving = false
	h.node.Stop(func() {
		if h != h.host {
			return
		}
		kind := world.ProcessKill
		if !h.calm && h.r.Chance(0.5) {
			kind = world.PowerLoss
		}
		h.end(kind, check.Stopped, h.r.Duration(time.Millisecond, time.Second))
	})
}

func (h *host) release(directory string) {
	if !h.serving {
		return
	}
	h.world.Tracef("host", "the operator releases %s", directory)
	h.noteDamage()
	h.History.Reopening()
	h.opening++
	h.node.Release(directory, func(err error) {
		h.opening--
		h.noteDamage()
		h.world.Tracef("host", "%s is released: %v", directory, err)
	})
}

// repair restarts a broker whose journals are fenced, and releases each directory that is.
func (h *host) repair() {
	if !h.serving {
		return
	}
	status := h.node.Status()
	if status.JournalFence != nil {
		h.stop()
		return
	}
	for _, directory := range status.Directories {
		if check.IsFenced(directory) {
			h.release(directory.Name)
		}
	}
}
