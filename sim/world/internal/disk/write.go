package disk

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/blocks"
)

// write is data in flight: from a process, or from the page cache to the drive.
type write struct {
	extent
	inode *inode
	// data is the write's own until it lands.
	data      []*blocks.Block
	writeback bool
}

func (f *file) Write(buffers [][]byte, offset int64, done func(error)) {
	if !f.use() {
		return
	}
	d, n := f.disk, f.inode
	w := d.submit(n, buffers, offset)
	complete := func() {
		if f.process.Alive() {
			assert.That(w.matches(buffers), "a buffer does not change while its write is in flight")
			d.writes = without(d.writes, w)
			f.finish("write", w.extent, d.complete(w), done)
		}
	}
	d.heldWrites.pass(n.name, func() {
		d.begin(f.process, n, w.extent, func() {
			if d.config.Buffered {
				d.throttle(f.process, func() { d.fromMemory(f.process, w.bytes, complete) })
			} else {
				d.array.Write(n.address+offset, w.bytes, complete)
			}
		})
	})
}

func (d *Disk) submit(n *inode, buffers [][]byte, offset int64) *write {
	w := &write{extent: extent{offset: offset}, inode: n}
	d.sched.Mix(uint64(n.address), uint64(offset))
	for _, buffer := range buffers {
		checkAligned(buffer, offset)
		d.sched.MixBytes(buffer)
		w.bytes += int64(len(buffer))
	}
	for _, other := range d.writes {
		overlaps := other.inode == n && !other.writeback && other.intersect(w.extent).bytes > 0
		assert.That(!overlaps, "two writes to one block are not in flight together")
	}
	w.data = make([]*blocks.Block, 0, w.bytes/env.BlockBytes)
	for _, buffer := range buffers {
		for ; len(buffer) > 0; buffer = buffer[env.BlockBytes:] {
			w.data = append(w.data, blocks.From(buffer[:env.BlockBytes]))
		}
	}
	d.writes = append(d.writes, w)
	d.stats.Writes++
	d.stats.BytesWritten += w.bytes
	return w
}

func (w *write) matches(buffers [][]byte) bool {
	rest := w.data
	for _, buffer := range buffers {
		for ; len(buffer) >= env.BlockBytes; buffer = buffer[env.BlockBytes:] {
			if len(rest) == 0 || !bytes.Equal(buffer[:env.BlockBytes], rest[0].Bytes()) {
				return false
			}
			rest = rest[1:]
		}
	}
	return len(rest) == 0
}

// keep drops all of a write but its first blocks.
func (w *write) keep(count int) {
	for _, block := range w.data[count:] {
		block.Free()
	}
	w.data = w.data[:count]
}

// complete gives a process's write its effect, which after a failure is that of a part of it.
func (d *Disk) complete(w *write) error {
	if d.lost {
		w.keep(0)
		return ErrIO
	}
	if !d.strikes(FailedWrite, w.inode, w.extent) {
		return d.land(w)
	}
	w.keep(d.fate.IntN(len(w.data) + 1))
	_ = d.land(w) // One error is enough.
	return ErrIO
}

// land hands what is left of a write to the next layer, as far as there is space for it.
func (d *Disk) land(w *write) (err error) {
	n := w.inode
	if len(w.data) == 0 {
		return nil
	}
	if err = d.grow(n, w.offset+int64(len(w.data))*env.BlockBytes); err != nil {
		w.keep(int(min(int64(len(w.data)), max(0, n.size-w.offset)/env.BlockBytes)))
	}
	if d.config.Buffered && !w.writeback {
		d.cacheDirty(w)
	} else {
		d.reachDrive(w)
	}
	return err
}

// reachDrive puts a write in the drive's cache, unless the drive drops or misplaces it.
func (d *Disk) reachDrive(w *write) {
	n, first := w.inode, w.offset/env.BlockBytes
	switch {
	case d.strikes(LostWrite, n, w.extent):
		w.keep(0)
	case d.due(MisdirectedWrite, n, w.extent):
		n, first = d.misdirect(w)
	}
	d.writesLanded++
	n.unflushed = slices.Grow(n.unflushed, len(w.data))
	for i, block := range w.data {
		n.store(d.writesLanded, first+int64(i), block)
	}
	if d.due(MemberFailure, w.inode, w.extent) {
		working := d.array.Working()
		d.FailMember(working[d.fate.IntN(len(working))])
	}
}

// misdirect picks the wrong place for a write: on top of other data, or else in free space.
func (d *Disk) misdirect(w *write) (victim *inode, first int64) {
	d.record(MisdirectedWrite, w.inode, w.extent)
	victim, first = d.pickBlock(d.linkedFiles(""), everything, func(address int64) bool {
		return address != w.inode.address+w.offset
	})
	if victim == nil {
		w.keep(0)
		return w.inode, 0
	}
	w.keep(min(len(w.data), int(victim.size/env.BlockBytes-first)))
	d.record(Overwritten, victim, extent{first * env.BlockBytes, int64(len(w.data)) * env.BlockBytes})
	return victim, first
}
