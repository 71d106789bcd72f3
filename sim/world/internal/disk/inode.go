package disk

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/blocks"
)

// extent is a range of bytes in a file.
type extent struct{ offset, bytes int64 }

func blockExtent(index int64) extent { return extent{index * env.BlockBytes, env.BlockBytes} }

func (e extent) end() int64 { return e.offset + e.bytes }

// blocks gives the index of the first block that the extent touches, and of the first past it.
func (e extent) blocks() (first, limit int64) {
	return e.offset / env.BlockBytes, env.RoundUp(e.end()) / env.BlockBytes
}

func (e extent) intersect(other extent) extent {
	offset := max(e.offset, other.offset)
	return extent{offset, max(0, min(e.end(), other.end())-offset)}
}

// inode is a file, whatever its name.
type inode struct {
	// name is the last that the file had, and linked whether it still has it.
	name   string
	linked bool
	// users counts open handles and their operations in flight.
	users int
	// address is where the file begins on the array.
	address int64

	size, durableSize int64
	// image is what a read from the drive returns.
	image blocks.Image
	// unflushed can undo, newest first, all that is in image but not yet on the media.
	unflushed []change
	// lastExtending is the last write that was the first to one of its blocks.
	lastExtending uint64
	// sectors marks the blocks that have a bad sector.
	sectors map[int64]sectorState

	pageCache
}

// change is one block of a write that is still in the drive's cache.
type change struct {
	write uint64
	index int64
	// before is what the block held until then.
	before *blocks.Block
}

type sectorState int

const (
	// latent is unreadable on one member, which the array can still make up for.
	latent sectorState = iota + 1
	unreadable
)

// store puts a block in the drive's cache, and takes it over. Writing heals a bad sector.
func (n *inode) store(write uint64, index int64, block *blocks.Block) {
	before := n.image.Swap(index, block)
	if before == nil {
		n.lastExtending = write
	}
	n.unflushed = append(n.unflushed, change{write, index, before})
	delete(n.sectors, index)
}

// flush makes durable the writes up to and including last.
func (n *inode) flush(last uint64) {
	count := 0
	for ; count < len(n.unflushed) && n.unflushed[count].write <= last; count++ {
		n.unflushed[count].before.Free()
	}
	if clear(n.unflushed[:count]); count == len(n.unflushed) {
		n.unflushed = n.unflushed[:0]
	} else {
		n.unflushed = n.unflushed[count:]
	}
}

// needsJournal reports whether a sync has more to commit than data.
func (n *inode) needsJournal() bool {
	return n.size != n.durableSize || len(n.unflushed) > 0 && n.unflushed[0].write <= n.lastExtending
}

// replay undoes every unflushed change and then does each again, oldest first, storing what
// redo makes of it. So any sector can end up with any version that it had since its last
// flush. redo takes over after, and returns a block of its own.
func (n *inode) replay(redo func(c change, after *blocks.Block) *blocks.Block) {
	afters := make([]*blocks.Block, len(n.unflushed))
	for i, c := range slices.Backward(n.unflushed) {
		afters[i] = n.image.Swap(c.index, c.before)
	}
	for i := range n.unflushed {
		c := &n.unflushed[i]
		c.before = n.image.Get(c.index)
		n.image.Swap(c.index, redo(*c, afters[i]))
	}
}

// truncate sets the size, durably, and forgets all that lies past it.
func (n *inode) truncate(size int64) {
	n.size, n.durableSize = size, size
	limit := env.RoundUp(size) / env.BlockBytes
	n.image.Truncate(limit)
	n.unflushed = slices.DeleteFunc(n.unflushed, func(c change) bool {
		if c.index >= limit {
			c.before.Free()
		}
		return c.index >= limit
	})
	for index := range n.sectors {
		if index >= limit {
			delete(n.sectors, index)
		}
	}
}

// content is what a process reads in a block.
func (n *inode) content(index int64) []byte {
	if cached := n.pages[index].data; cached != nil {
		return cached.Bytes()
	}
	return n.image.Get(index).Bytes()
}

// edit changes a block on the media, behind the back of whoever wrote it.
func (n *inode) edit(index int64, alter func(data []byte)) {
	edited := n.image.Get(index).Edit()
	alter(edited[:])
	n.image.Swap(index, edited).Free()
}

func (n *inode) mark(index int64, state sectorState) {
	if n.sectors == nil {
		n.sectors = map[int64]sectorState{}
	}
	n.sectors[index] = max(n.sectors[index], state)
}

// changesOf is the part of unflushed that belongs to one write.
func (n *inode) changesOf(write uint64) []change {
	byWrite := func(c change, write uint64) int { return cmp.Compare(c.write, write) }
	first, _ := slices.BinarySearchFunc(n.unflushed, write, byWrite)
	limit, _ := slices.BinarySearchFunc(n.unflushed, write+1, byWrite)
	return n.unflushed[first:limit]
}
