package disk

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// staleRow is a row of a stripe whose parity does not match its data.
type staleRow struct {
	// address is that of a block in the row, and written the write that was cut short.
	address int64
	written extent
}

// Boot starts the work that an array does after its machine was down.
func Boot(d *Disk) {
	d.array.Boot()
	if len(d.staleRows) > 0 {
		d.sched.After(d.kernel, d.config.RAID.Resync, func() { d.staleRows = nil })
	}
}

// FailMember breaks a drive, counted from zero. If the array cannot do without it, every
// file is gone and every operation fails until Reformat.
func (d *Disk) FailMember(member int) {
	if d.lost || !d.array.Fail(member) {
		return
	}
	d.record(MemberFailure, nil, extent{})
	if d.array.Lost() {
		d.lost = true
		d.record(ArrayLoss, nil, extent{})
		d.erase()
		return
	}
	d.openWriteHoles()
	for _, n := range d.inodes {
		for _, index := range slices.Sorted(maps.Keys(n.sectors)) {
			if n.sectors[index] == latent {
				d.exposeLatent(n, index)
			}
		}
	}
}

// ReplaceFailedMembers swaps the broken drives for empty ones and starts to rebuild them.
// The array counts as degraded until that ends. It does nothing for an array that is lost.
func (d *Disk) ReplaceFailedMembers() {
	d.sched.Tracef(d.label, "failed members are replaced")
	d.array.Replace()
}

// Lost reports whether the array has failed as a whole.
func (d *Disk) Lost() bool { return d.lost }

// Reformat gives the disk new drives and an empty file system. No file may be in use.
func (d *Disk) Reformat() {
	assert.That(d.users == 0, "a disk is reformatted while no file is open")
	d.sched.Tracef(d.label, "reformatted")
	d.erase()
	d.array.Renew()
	d.lost = false
}

// exposeLatent turns a sector that one member cannot read into lost data, if no redundancy
// is left to make up for it.
func (d *Disk) exposeLatent(n *inode, index int64) {
	for _, address := range d.array.Casualties(n.address + index*env.BlockBytes) {
		if victim, index := d.blockAt(address); victim != nil && victim.sectors[index] != unreadable {
			victim.mark(index, unreadable)
			d.dropCleanPage(victim, index)
			d.record(BadSector, victim, blockExtent(index))
		}
	}
}

// rebuildMetBadSector puts the sector anywhere in the file system, so most often in free space.
func (d *Disk) rebuildMetBadSector(member int) {
	if sched.Chance(d.fate, float64(d.UsedBytes())/float64(max(d.config.CapacityBytes, 1))) {
		read := func(address int64) bool { return d.array.RebuildReads(member, address) }
		if n, index := d.pickBlock(d.linkedFiles(""), everything, read); n != nil {
			d.spoilMember(n, index)
			return
		}
	}
	d.record(LatentSector, nil, extent{})
}

// spoilMember makes a block unreadable on one member.
func (d *Disk) spoilMember(n *inode, index int64) {
	n.mark(index, latent)
	d.record(LatentSector, n, blockExtent(index))
	d.exposeLatent(n, index)
}

// rebuilt heals the latent errors, since a rebuild reads everything and rewrites what it must.
func (d *Disk) rebuilt() {
	d.sched.Tracef(d.label, "a member is rebuilt")
	for _, n := range d.inodes {
		maps.DeleteFunc(n.sectors, func(_ int64, state sectorState) bool { return state == latent })
	}
}

// tornRows picks the rows in which a power loss lets data reach the media without its parity,
// or parity without its data. Writes in flight can tear. So can those in the members' caches,
// unless the outcome treats all caches alike.
func (d *Disk) tornRows() (rows []staleRow) {
	if !d.Array().HasParity() || d.config.RAID.Journal {
		return nil
	}
	consider := func(n *inode, part extent) {
		if !d.due(WriteHole, n, part) && d.fate.IntN(2) == 0 {
			return
		}
		written := extent{n.address + part.offset, part.bytes}
		for address := written.offset; address < written.end(); address += env.BlockBytes {
			rows = append(rows, staleRow{address, written})
		}
	}
	for _, w := range d.writes {
		if w.writeback || !d.config.Buffered {
			consider(w.inode, w.extent)
		}
	}
	if d.outcome == LoseUnsynced || d.outcome == KeepUnsynced {
		return rows
	}
	for _, n := range d.inodes {
		for rest := n.unflushed; len(rest) > 0; {
			count := len(n.changesOf(rest[0].write))
			consider(n, extent{rest[0].index * env.BlockBytes, int64(count) * env.BlockBytes})
			rest = rest[count:]
		}
	}
	return rows
}

// openWriteHoles computes the blocks of missing members from stale parity, which gives
// garbage in blocks that nobody was writing.
func (d *Disk) openWriteHoles() {
	garbled := map[int64]bool{}
	d.staleRows = slices.DeleteFunc(d.staleRows, func(row staleRow) bool {
		computed := d.array.Computed(row.address)
		for _, address := range computed {
			bystander := row.written.intersect(extent{address, env.BlockBytes}).bytes == 0
			if n, index := d.blockAt(address); n != nil && bystander && !garbled[address] {
				garbled[address] = true
				n.edit(index, d.scribble)
				d.dropCleanPage(n, index)
				d.record(WriteHole, n, blockExtent(index))
			}
		}
		return len(computed) > 0
	})
}
