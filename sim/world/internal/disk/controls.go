package disk

import (
	"math"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/blocks"
)

// gate keeps operations from starting until a test lets them.
type gate struct {
	// patterns names the files whose operations are held.
	patterns []string
	waiting  []func()
}

func (g *gate) hold(patterns []string) {
	if g.patterns = slices.Clone(patterns); len(patterns) == 0 {
		g.patterns = []string{""}
	}
}

func (g *gate) pass(name string, start func()) {
	if slices.ContainsFunc(g.patterns, func(pattern string) bool { return matches(pattern, name) }) {
		g.waiting = append(g.waiting, start)
	} else {
		start()
	}
}

func (g *gate) release(place int) {
	assert.That(len(g.waiting) > 0, "an operation is held when one is released")
	start := g.waiting[place]
	g.waiting = slices.Delete(g.waiting, place, place+1)
	start()
}

func (g *gate) open() {
	for g.patterns = nil; len(g.waiting) > 0; {
		g.release(0)
	}
}

// HoldSyncs keeps later syncs of files waiting: of all files, or of those that match a
// pattern. A held sync still covers only what had been written when it was submitted. A crash
// discards what is held, but the hold stays.
func (d *Disk) HoldSyncs(patterns ...string) { d.heldSyncs.hold(patterns) }

// HeldSyncs is how many syncs are waiting.
func (d *Disk) HeldSyncs() int { return len(d.heldSyncs.waiting) }

// ReleaseOneSync starts the oldest held sync. It completes as the world runs on.
func (d *Disk) ReleaseOneSync() { d.heldSyncs.release(0) }

// ReleaseSyncs starts every held sync and ends the hold.
func (d *Disk) ReleaseSyncs() { d.heldSyncs.open() }

// HoldWrites is HoldSyncs for writes. A held write is in flight, so a crash may land it.
func (d *Disk) HoldWrites(patterns ...string) { d.heldWrites.hold(patterns) }

// HeldWrites is how many writes are waiting.
func (d *Disk) HeldWrites() int { return len(d.heldWrites.waiting) }

// ReleaseOneWrite starts the oldest held write. It completes as the world runs on.
func (d *Disk) ReleaseOneWrite() { d.heldWrites.release(0) }

// ReleaseNewestWrite starts the newest held write, so that it overtakes the others.
func (d *Disk) ReleaseNewestWrite() { d.heldWrites.release(d.HeldWrites() - 1) }

// ReleaseWrites starts every held write and ends the hold.
func (d *Disk) ReleaseWrites() { d.heldWrites.open() }

// ReadFile returns a copy of a file as a process would see it, bad sectors included, or nil
// if there is no such file.
func (d *Disk) ReadFile(name string) []byte {
	n := d.names[name]
	if n == nil {
		return nil
	}
	data := make([]byte, n.size)
	for offset := int64(0); offset < n.size; offset += env.BlockBytes {
		copy(data[offset:], n.content(offset/env.BlockBytes))
	}
	return data
}

// WriteFile creates or replaces a file. Like the other edits it takes no time, is durable at
// once, and counts as no fault. It also makes the directory's other names durable.
func (d *Disk) WriteFile(name string, data []byte) {
	checkName(name)
	d.changeName(d.newInode(), "", name)
	d.flushNames(d.nameChanges)
	d.Overwrite(name, 0, data)
}

// RemoveFile deletes a file. It also makes the directory's other names durable.
func (d *Disk) RemoveFile(name string) {
	d.changeName(d.settled(name), name, "")
	d.flushNames(d.nameChanges)
}

// Overwrite replaces any bytes of a file, growing it if it must. It syncs the file first.
func (d *Disk) Overwrite(name string, offset int64, data []byte) {
	n := d.settled(name)
	d.sched.MixBytes(data)
	n.truncate(max(n.size, offset+int64(len(data))))
	for len(data) > 0 {
		n.edit(offset/env.BlockBytes, func(block []byte) {
			copied := copy(block[offset%env.BlockBytes:], data)
			data, offset = data[copied:], offset+int64(copied)
		})
	}
}

// Truncate sets the length of a file. It syncs the file first.
func (d *Disk) Truncate(name string, size int64) {
	n := d.settled(name)
	if tail := size % env.BlockBytes; tail > 0 {
		n.edit(size/env.BlockBytes, func(block []byte) { clear(block[tail:]) })
	}
	n.truncate(size)
}

// settled returns a file with all its data on the media and none in a cache.
func (d *Disk) settled(name string) *inode {
	n := d.names[name]
	assert.That(n != nil, "the file to edit exists: "+name)
	for index, p := range n.pages {
		if p.state != clean {
			n.image.Swap(index, blocks.From(p.data.Bytes())).Free()
		}
	}
	d.dropPages(n)
	for _, w := range d.writes {
		if w.inode == n && w.writeback {
			w.keep(0) // It must not land on top of the edit.
		}
	}
	n.flush(math.MaxUint64)
	n.durableSize = n.size
	return n
}
