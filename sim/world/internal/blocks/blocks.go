// Package blocks holds the contents of simulated files: sparse, and in pooled memory.
package blocks

import (
	"bytes"
	"iter"
	"sync"

	"github.com/sluice/sluice/core/env"
)

// Block is the content of one block. It has one owner, who ends by calling Free. A nil block
// was never written, and reads as zeros.
type Block [env.BlockBytes]byte

// zeros stands for every block that was written with zeros, so that filling a file costs
// no memory. Nothing writes to it.
var zeros = new(Block)

// pool is shared by all worlds. That cannot show, since a block is filled before it is read.
var pool = sync.Pool{New: func() any { return new(Block) }}

// From copies one block of data.
func From(data []byte) *Block {
	if bytes.Equal(data, zeros[:]) {
		return zeros
	}
	block := pool.Get().(*Block)
	copy(block[:], data[:env.BlockBytes])
	return block
}

// Bytes is the content, for reading only.
func (b *Block) Bytes() []byte {
	if b == nil {
		return zeros[:]
	}
	return b[:]
}

// Edit returns a copy that the caller may change.
func (b *Block) Edit() *Block {
	block := pool.Get().(*Block)
	copy(block[:], b.Bytes())
	return block
}

// Free gives the memory back.
func (b *Block) Free() {
	if b != nil && b != zeros {
		pool.Put(b)
	}
}

const blocksPerLeaf = 128

// Image maps the indexes of a file's blocks to their contents. The zero value is empty.
type Image struct {
	leaves []*[blocksPerLeaf]*Block
}

// Get returns a block, which stays the image's.
func (m *Image) Get(index int64) *Block {
	if leaf := index / blocksPerLeaf; leaf < int64(len(m.leaves)) && m.leaves[leaf] != nil {
		return m.leaves[leaf][index%blocksPerLeaf]
	}
	return nil
}

// Swap takes over block and hands out the one that was in its place.
func (m *Image) Swap(index int64, block *Block) *Block {
	leaf := int(index / blocksPerLeaf)
	if missing := leaf + 1 - len(m.leaves); missing > 0 {
		m.leaves = append(m.leaves, make([]*[blocksPerLeaf]*Block, missing)...)
	}
	if m.leaves[leaf] == nil {
		m.leaves[leaf] = new([blocksPerLeaf]*Block)
	}
	slot := &m.leaves[leaf][index%blocksPerLeaf]
	old := *slot
	*slot = block
	return old
}

// Written yields, in order, the indexes from first on of the blocks that were ever written.
func (m *Image) Written(first int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for leaf := first / blocksPerLeaf; leaf < int64(len(m.leaves)); leaf++ {
			if m.leaves[leaf] == nil {
				continue
			}
			for index := max(first, leaf*blocksPerLeaf); index < (leaf+1)*blocksPerLeaf; index++ {
				if m.Get(index) != nil && !yield(index) {
					return
				}
			}
		}
	}
}

// Truncate frees every block from first on.
func (m *Image) Truncate(first int64) {
	for index := range m.Written(first) {
		m.Swap(index, nil).Free()
	}
}
