package device

import (
	"math"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

const rebuildStepBytes = units.MiB

// Working lists the members that have not failed.
func (a *Array) Working() (members []int) {
	for i := range a.drives {
		if a.drives[i].health != failed {
			members = append(members, i)
		}
	}
	return members
}

// Fail takes a member out of the array, and reports whether it was in it.
func (a *Array) Fail(index int) bool {
	assert.That(index >= 0 && index < a.members, "the array has the member that is to fail")
	if a.drives[index].health == failed {
		return false
	}
	a.drives[index].health = failed
	a.restartRebuild()
	return true
}

// Replace puts an empty drive in the place of every failed one. They are rebuilt one at a time.
func (a *Array) Replace() {
	for i := range a.drives {
		if m := &a.drives[i]; m.health == failed && !a.Lost() {
			m.health, m.rebuiltBytes = rebuilding, 0
		}
	}
	a.restartRebuild()
}

// Renew makes every member healthy at once, as when an array is made from new drives.
func (a *Array) Renew() {
	for i := range a.drives {
		a.drives[i].health = healthy
	}
	a.restartRebuild()
}

// Lost reports whether more members are missing than the level can bear.
func (a *Array) Lost() bool {
	for holder := 0; holder < a.members; holder += a.copies {
		if a.spare(holder) < 0 {
			return true
		}
	}
	return false
}

// spare is how many more members the data on holder can lose.
func (a *Array) spare(holder int) int {
	if a.parity > 0 {
		return a.parity - a.missing(0, a.members)
	}
	return a.copies - 1 - a.missing(holder, a.copies)
}

func (a *Array) missing(first, count int) (missing int) {
	for i := first; i < first+count; i++ {
		if a.drives[i].health != healthy {
			missing++
		}
	}
	return missing
}

// Casualties lists the blocks that are lost if a sector that the block at address depends on
// cannot be read. There are none while redundancy is left.
func (a *Array) Casualties(address int64) []int64 {
	if holder, _ := a.locate(span{address, env.BlockBytes}); a.spare(holder) > 0 {
		return nil
	}
	lost := a.Computed(address)
	if !slices.Contains(lost, address) {
		lost = append(lost, address)
	}
	return lost
}

// RebuildReads reports whether the rebuild of a member reads the row of the block at address.
func (a *Array) RebuildReads(member int, address int64) bool {
	holder, _ := a.locate(span{address, env.BlockBytes})
	return a.parity > 0 || holder/a.copies == member/a.copies
}

// Computed lists the blocks in the row of address that exist only by way of its parity.
func (a *Array) Computed(address int64) []int64 {
	if a.parity == 0 {
		return nil
	}
	return slices.DeleteFunc(a.row(address), func(neighbour int64) bool {
		holder, _ := a.locate(span{neighbour, env.BlockBytes})
		return a.drives[holder].health == healthy
	})
}

// rebuilding is the member whose turn it is to be rebuilt, or -1.
func (a *Array) rebuilding() int {
	if a.Lost() {
		return -1
	}
	return slices.IndexFunc(a.drives, func(m member) bool { return m.health == rebuilding })
}

func (a *Array) restartRebuild() {
	if a.rebuild != nil {
		a.rebuild.Stop()
		a.rebuild = nil
	}
	if target := a.rebuilding(); target >= 0 && !a.down {
		a.rebuild = new(sched.Scope)
		a.sched.After(a.rebuild, 0, func() { a.rebuildStep(target) })
	}
}

// rebuildStep copies the next piece of a member, through the same queues as all other work.
func (a *Array) rebuildStep(target int) {
	m, raid := &a.drives[target], &a.config.RAID
	piece := span{m.rebuiltBytes, min(rebuildStepBytes, raid.MemberBytes-m.rebuiltBytes)}
	if piece.bytes == 0 {
		m.health = healthy
		a.restartRebuild()
		a.config.Rebuilt()
		return
	}
	clear(a.reads)
	if a.parity > 0 {
		a.readRows(piece)
	} else {
		a.reads[a.idlestCopy(target-target%a.copies)] = piece
	}
	readBefore := a.stats.MemberBytesRead
	read := a.issueReads()
	bits := 8 * float64(a.stats.MemberBytesRead-readBefore)
	paced := a.sched.Now() + sched.Transfer(piece.bytes, raid.RebuildBytesPerSecond)

	a.sched.At(a.rebuild, read, func() {
		m.rebuiltBytes += piece.bytes
		a.sched.At(a.rebuild, max(paced, a.writeMember(m, piece)), func() { a.rebuildStep(target) })
		if sched.Chance(a.random, -math.Expm1(-bits*raid.UnreadablePerBit)) {
			a.config.Unreadable(target)
		}
	})
}
