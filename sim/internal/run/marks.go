package run

import (
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/sim/world"
)

// Each fault has a coverage mark, so that a mix which no longer causes it shows.
var (
	diskMarks = marksFor("fault: ", world.FailedRead, world.FailedWrite, world.FailedSync, world.FailedCall, world.NoSpace, world.Stall,
		world.LostWrite, world.MisdirectedWrite, world.IgnoredSync, world.WriteHole, world.Rot, world.BadSector, world.LatentSector,
		world.Overwritten, world.ArrayLoss)
	crashMarks  = marksFor("fault: ", world.ProcessKill, world.KernelPanic, world.PowerLoss)
	arrayMarks  = marksFor("fault: power loss on ", env.RAID0, env.RAID1, env.RAID10, env.RAID5, env.RAID6)
	memberMarks = marksFor("fault: failed member of ", env.RAID1, env.RAID10, env.RAID5, env.RAID6)

	bucketMarks = marksFor("fault: bucket: ", world.FailedRequest, world.LostReply, world.LateWrite, world.ShortPage, world.SlowRequest)
	cacheMarks  = marksFor("fault: cache directory: ", world.FailedRead, world.FailedWrite, world.Rot)

	markDamagedObject   = cover.New("fault: damaged or missing object")
	markAtRequest       = cover.New("fault: crash at a request to the tier")
	markRestored        = cover.New("fault: restore")
	markTakeOver        = cover.New("fault: restore while the old node runs")
	markOlder           = cover.New("fault: restore of an older state")
	markRestoreCut      = cover.New("fault: crash inside a restore")
	markRestoreFailed   = cover.New("fault: failed restore")
	markReturned        = cover.New("fault: the old node returns after a restore")
	markInRecovery      = cover.New("fault: crash inside recovery")
	markInRebuild       = cover.New("fault: crash during a rebuild")
	markProtected       = cover.New("fault: power loss with a battery-backed cache")
	markSectorInRebuild = cover.New("fault: unreadable sector during a rebuild")
	markStep            = cover.New("fault: clock step")
	markDrift           = cover.New("fault: clock drift")
	markShortRead       = cover.New("fault: short read")
	markReset           = cover.New("fault: connection reset")
	markHalfOpen        = cover.New("fault: half-open connection")
	markBlocked         = cover.New("fault: one-way partition")
)

func marksFor[K comparable](prefix string, keys ...K) map[K]*cover.Mark {
	marks := map[K]*cover.Mark{}
	for _, key := range keys {
		marks[key] = cover.New(fmt.Sprintf("%s%v", prefix, key))
	}
	return marks
}

func hitIf(struck bool, mark *cover.Mark) {
	if struck && mark != nil {
		mark.Hit()
	}
}

func (h *host) markCrash(kind world.CrashKind) {
	crashMarks[kind].Hit()
	hitIf(h.hasServed && h.recovering, markInRecovery)
	for _, disk := range h.disks {
		hitIf(disk.Array().Rebuilding, markInRebuild)
		hitIf(kind == world.PowerLoss, arrayMarks[disk.Array().Level])
		hitIf(kind == world.PowerLoss && disk.config.Cache == world.ProtectedCache, markProtected)
	}
}

// markFaults goes by what the drivers say has struck, not by what the storm has tried.
func (r *Run) markFaults() {
	for _, disk := range r.drives {
		for fault, mark := range diskMarks {
			hitIf(disk.Fired(fault) > 0, mark)
		}
		hitIf(disk.Fired(world.MemberFailure) > 0, memberMarks[disk.Array().Level])
	}
	for fault, mark := range bucketMarks {
		hitIf(r.host.tier().Fired(fault) > 0, mark)
	}
	for fault, mark := range cacheMarks {
		hitIf(r.host.cache != nil && r.host.cache.Fired(fault) > 0, mark)
	}
	network := r.world.Network().Stats()
	hitIf(network.ShortReads > 0, markShortRead)
	hitIf(network.Resets > 0, markReset)
	hitIf(network.HalfOpen > 0, markHalfOpen)
	hitIf(network.Blocked > 0, markBlocked)
}
