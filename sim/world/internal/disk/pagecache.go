package disk

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/blocks"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// pageCache is what the kernel holds of one file.
type pageCache struct {
	pages map[int64]page
	// dirty lists the dirty pages, in no order.
	dirty []int64
	// aging means that a timer will start writeback.
	aging bool
	// A file has one round of writeback at a time. waiting is told when the next one ends.
	writingBack bool
	waiting     []func()
}

type page struct {
	state pageState
	// data is nil if the page is the same as the drive's block.
	data *blocks.Block
}

type pageState int

const (
	clean pageState = iota
	dirty
	// inWriteback pages borrow their data from a write.
	inWriteback
)

func (n *inode) isCached(part extent) bool {
	first, limit := part.blocks()
	for index := first; index < limit && part.bytes > 0; index++ {
		if _, cached := n.pages[index]; !cached {
			return false
		}
	}
	return true
}

func (d *Disk) setPage(n *inode, index int64, p page) {
	d.dropPage(n, index)
	if n.pages == nil {
		n.pages = map[int64]page{}
	}
	n.pages[index] = p
	d.cachedPages++
	if p.state != clean {
		d.dirtyPages++
	}
}

func (d *Disk) dropPage(n *inode, index int64) {
	p, cached := n.pages[index]
	if !cached {
		return
	}
	delete(n.pages, index)
	d.cachedPages--
	if p.state != clean {
		d.dirtyPages--
	}
	if p.state != inWriteback {
		p.data.Free()
	}
}

func (d *Disk) dropPages(n *inode) {
	for index := range n.pages {
		d.dropPage(n, index)
	}
	n.dirty = nil
}

func (d *Disk) dropCleanPage(n *inode, index int64) {
	if n.pages[index].state == clean {
		d.dropPage(n, index)
	}
}

func (d *Disk) dropCleanPages(n *inode) {
	for index := range n.pages {
		d.dropCleanPage(n, index)
	}
}

// reclaim makes room in a full cache.
func (d *Disk) reclaim() {
	if (d.cachedPages-d.dirtyPages)*env.BlockBytes > d.config.PageCacheBytes {
		for _, n := range d.inodes {
			d.dropCleanPages(n)
		}
	}
}

func (d *Disk) cacheClean(n *inode, part extent) {
	first, limit := part.blocks()
	for index := first; index < limit && part.bytes > 0; index++ {
		if _, cached := n.pages[index]; !cached {
			d.setPage(n, index, page{})
		}
	}
	d.reclaim()
}

// cacheStale keeps a block as it is now in a clean page, whatever happens to it on the drive.
func (d *Disk) cacheStale(n *inode, index int64) {
	if n.pages[index].data == nil {
		d.setPage(n, index, page{clean, n.image.Get(index).Edit()})
	}
}

func (d *Disk) cacheDirty(w *write) {
	n := w.inode
	for i, block := range w.data {
		index := w.offset/env.BlockBytes + int64(i)
		if n.pages[index].state != dirty {
			n.dirty = append(n.dirty, index)
		}
		d.setPage(n, index, page{dirty, block})
	}
	if d.dirtyPages*env.BlockBytes >= d.config.DirtyBytes {
		d.writeBackAll(func() {})
	} else if !n.aging {
		n.aging = true
		d.sched.After(d.kernel, d.config.DirtyAge, func() {
			n.aging = false
			d.writeBack(n, func() {})
		})
	}
}

// throttle holds a writer back while the drive is far behind.
func (d *Disk) throttle(process *sched.Scope, proceed func()) {
	if d.dirtyPages*env.BlockBytes < 2*d.config.DirtyBytes {
		proceed()
		return
	}
	d.writeBackAll(func() { d.sched.After(process, 0, proceed) })
}

func (d *Disk) writeBackAll(done func()) {
	each := afterAll(len(d.inodes)+1, done)
	for _, n := range d.inodes {
		d.writeBack(n, each)
	}
	each()
}

// afterAll returns a function whose last of count calls runs done.
func afterAll(count int, done func()) func() {
	return func() {
		if count--; count == 0 {
			done()
		}
	}
}

// writeBack calls done, perhaps at once, when every page that is dirty now is on the drive.
func (d *Disk) writeBack(n *inode, done func()) {
	switch {
	case n.writingBack:
		n.waiting = append(n.waiting, done)
	case len(n.dirty) == 0:
		done()
	default:
		d.startWriteback(n, []func(){done})
	}
}

func (d *Disk) startWriteback(n *inode, waiting []func()) {
	runs := n.takeDirty()
	n.writingBack = true
	each := afterAll(len(runs)+1, func() {
		next := n.waiting
		n.writingBack, n.waiting = false, nil
		for _, done := range waiting {
			done()
		}
		if len(next) > 0 {
			d.startWriteback(n, next)
		}
		d.reclaim()
	})
	for _, w := range runs {
		d.writes = append(d.writes, w)
		d.array.Write(n.address+w.offset, w.bytes, func() {
			d.writes = without(d.writes, w)
			d.endWriteback(w)
			each()
		})
	}
	each()
}

// takeDirty turns the dirty pages into one write for each run of neighbours.
func (n *inode) takeDirty() (runs []*write) {
	slices.Sort(n.dirty)
	for i, index := range n.dirty {
		if i == 0 || n.dirty[i-1] != index-1 {
			runs = append(runs, &write{extent: extent{offset: index * env.BlockBytes}, inode: n, writeback: true})
		}
		w, data := runs[len(runs)-1], n.pages[index].data
		w.data, w.bytes = append(w.data, data), w.bytes+env.BlockBytes
		n.pages[index] = page{inWriteback, data}
	}
	n.dirty = n.dirty[:0]
	return runs
}

func (d *Disk) endWriteback(w *write) {
	n := w.inode
	first, limit := w.blocks()
	for index := first; index < limit; index++ {
		if n.pages[index].state == inWriteback {
			n.pages[index] = page{}
			d.dirtyPages--
		}
	}
	if d.lost {
		w.keep(0)
	} else {
		d.reachDrive(w)
	}
}
