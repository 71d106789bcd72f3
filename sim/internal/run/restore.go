package run

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const (
	// restoreEventsMax is about what a restore takes, with the clients' retries meanwhile.
	restoreEventsMax = 150
	journalFolder    = "meta/"
)

func (r *Run) restoreIfLost() {
	if slices.ContainsFunc(r.host.disks, func(d *drive) bool { return d.Fired(world.ArrayLoss) > 0 }) {
		r.restore(false)
	}
}

// restore replaces the node by one on another machine, if the bucket has a journal. With live set
// the old one is left running, and serves until the clients are sent to the new one.
func (r *Run) restore(live bool) {
	old := r.host
	if r.successor != nil || len(r.bucket.Objects(journalFolder)) == 0 {
		return
	}
	old.replaced = true
	if live = live && old.serving; !live && old.process != nil {
		old.end(world.PowerLoss, check.MachineDown, 0)
	}
	if live {
		markTakeOver.Hit()
		r.History.Struck(check.TakenOver)
	}
	r.successor = r.addHost(fmt.Sprint("restored", r.History.Generation()+1))
	r.successor.remote = true
	r.world.After(old.r.Duration(time.Millisecond, 2*time.Second), r.successor.tryRestore)
}

// tryRestore prepares a new disk, and tries again with another until one has been prepared.
func (h *host) tryRestore() {
	h.disks = nil
	disk, process := h.addDisk(h.mix.Disks[0]), h.machine.Start()
	end := func(next func()) {
		if process.Alive() {
			process.Crash(mix.OneOf(h.r, world.ProcessKill, world.PowerLoss))
			h.world.After(h.r.Duration(time.Millisecond, 2*time.Second), next)
		}
	}
	restoration := cluster.Restoration{Config: h.config(), Tier: process.Objects(h.bucket), Disk: process.Disk(disk.Disk), Older: h.older}
	cluster.Restore(process.Env, restoration, func(restored cluster.Restored, err error) {
		h.world.Tracef("host", "a restore has ended with %+v: %v", restored, err)
		if h.host.failure = err; errors.Is(err, cluster.ErrJournalDamaged) {
			h.History.Violate(check.Archived, "a restore has failed: %v", err)
			markOlder.Hit()
			h.older = true
		}
		if hitIf(err != nil, markRestoreFailed); err != nil || !h.calm && h.r.Chance(0.15) {
			end(h.tryRestore)
		} else {
			end(h.succeed)
		}
	})
	if !h.calm && h.r.Chance(0.25) {
		h.world.AfterEvents(h.r.Uint64N(restoreEventsMax), func() {
			hitIf(process.Alive(), markRestoreCut)
			end(h.tryRestore)
		})
	}
}

// succeed makes a restored node the one that clients use.
func (h *host) succeed() {
	old := h.host
	markRestored.Hit()
	h.History.Restored()
	h.host, h.successor = h, nil
	h.crowd.Redirect(h.machine.Name())
	h.world.Network().ResetConnections(old.machine.Name())
	for _, disk := range old.disks {
		disk.abandoned = true
	}
	wasServing := old.serving
	old.serving = false
	switch {
	case wasServing:
		old.expectFence()
	case old.process == nil && h.r.Chance(0.5):
		h.world.After(h.r.Duration(time.Millisecond, 20*time.Second), old.comeBack)
	}
	h.boot()
}

// comeBack starts a node on the disks that were given up for lost. It may start only because the
// bucket does not answer.
func (h *host) comeBack() {
	markReturned.Hit()
	h.launch(func(err error) {
		if h.world.Tracef("host", "the old node on %s has started: %v", h.machine.Name(), err); err == nil {
			h.expectFence()
		} else {
			h.machine.Crash(world.ProcessKill)
		}
	})
}

// expectFence gives a replaced node a change to journal, which must fail. It is then left to run.
func (h *host) expectFence() {
	h.node.Drain(h.disks[0].Name(), true, func(refused error) {
		h.node.FlushTier(func(err error) {
			if refused == nil && err == nil {
				h.History.Violate(check.Fenced, "the node on %s has flushed its tier after a restore from that", h.machine.Name())
			}
		})
	})
}
