package run

import (
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const directoriesMax = 3

// flush calls flushed if the flush succeeds.
func (h *host) flush(flushed func()) {
	if !h.serving {
		return
	}
	finished := h.History.Flushing()
	h.node.FlushTier(func(err error) {
		if h.world.Tracef("host", "the tier is flushed: %v", err); err == nil {
			finished()
			flushed()
		}
	})
}

func (h *host) verify() {
	if !h.serving {
		return
	}
	h.node.TierStatus(func(status core.TierStatus, err error) {
		h.world.Tracef("host", "the tier's status is %+v: %v", status, err)
	})
	h.node.VerifyTier(func(found core.Verification, err error) {
		if h.world.Tracef("host", "the tier is verified: %+v: %v", found, err); len(found.Damaged) > 0 && !h.replaced {
			h.History.Violate(check.Archived, "a verification has found damage: %+v", found.Damaged[0])
		}
	})
}

// addDirectory also gives it to every later start, whatever the outcome.
func (h *host) addDirectory(added func()) {
	if !h.serving || len(h.disks) == directoriesMax {
		return
	}
	disk := h.addDisk(h.mix.Disks[0])
	h.opening++
	h.node.AddDirectory(h.process.Disk(disk.Disk), func(err error) {
		h.opening--
		if h.world.Tracef("host", "%s is added: %v", disk.Name(), err); err == nil {
			added()
		}
	})
}

// drain first adds a directory if there is only one, and sometimes thinks better of it.
func (h *host) drain() {
	if len(h.disks) == 1 {
		h.addDirectory(h.drain)
		return
	}
	name := mix.OneOf(h.r, h.disks...).Name()
	order := func(cancel bool) {
		if h.serving && !h.calm {
			h.History.Draining()
			h.node.Drain(name, cancel, func(err error) { h.world.Tracef("host", "%s is to be drained, cancel=%t: %v", name, cancel, err) })
		}
	}
	if order(false); h.r.Chance(0.6) {
		h.world.After(h.r.Duration(10*time.Millisecond, h.mix.Storm/2), func() { order(true) })
	}
}
