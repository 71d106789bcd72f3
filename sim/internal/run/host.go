package run

import (
	"cmp"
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

// host keeps the broker running, as a service manager and an operator would.
type host struct {
	*Run
	r       mix.Dice
	process *world.Process
	node    *cluster.Node
	// serving means ready and not stopping. Releasing counts the directories being released.
	serving, hasServed bool
	releasing          int
	failure            error
	// recovering lasts from a start until its outcome.
	recovering bool
}

func (h *host) idle() bool { return h.serving && h.releasing == 0 }

func (h *host) boot() {
	h.noteDamage()
	process := h.machine.Start()
	node, err := cluster.NewNode(process.Env, h.mix.Node)
	assert.NoError(err, "the mix is a valid configuration")
	h.process, h.node, h.recovering = process, node, true

	var disks []env.Disk
	for _, disk := range h.disks {
		disks = append(disks, process.Disk(disk))
	}
	if h.hasServed && h.r.Chance(0.5) {
		disks[0], disks[len(disks)-1] = disks[len(disks)-1], disks[0]
	}
	node.Start(disks, h.started)
	h.crashSoon(recoveryEventsMax)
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
	h.crashSoon(readyEventsMax)
}

func (h *host) crash() {
	if h.calm || h.process == nil {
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
	h.process, h.serving, h.releasing = nil, false, 0
	h.world.After(downtime, h.boot)
}

// stop is SIGTERM, and then sometimes a power cut, which must cost nothing.
func (h *host) stop() {
	if !h.serving {
		return
	}
	h.world.Tracef("host", "the broker is told to stop")
	h.serving = false
	h.node.Stop(func() {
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
	h.releasing++
	h.node.Release(directory, func(err error) {
		h.releasing--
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
		if cmp.Or(directory.WriteFence, directory.ReadFence) != nil {
			h.release(directory.Name)
		}
	}
}
