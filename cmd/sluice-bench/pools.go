package main

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools lends franz-go the two kinds of fetch memory that it can reuse.
type pools struct {
	records      slicePool[kgo.Record]
	decompressed slicePool[byte]
}

var _ interface {
	kgo.PoolRecords
	kgo.PoolDecompressBytes
} = (*pools)(nil)

func (p *pools) GetRecords(count int) []kgo.Record { return p.records.get(count) }
func (p *pools) PutRecords(records []kgo.Record)   { p.records.put(records) }

// GetDecompressBytes guesses at how much log lines shrink. franz-go grows a slice too small.
func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.decompressed.get(6 * len(compressed))
}

func (p *pools) PutDecompressBytes(data []byte) { p.decompressed.put(data) }

// slicePool keeps slices apart by powers of two, since franz-go clears the whole capacity of
// each slice that it returns: a large one must not be lent for a small batch.
type slicePool[Element any] struct {
	classes [bits.UintSize]sync.Pool
}

func (p *slicePool[Element]) get(length int) []Element {
	class := bits.Len(uint(max(length, 1) - 1))
	if slice, found := p.classes[class].Get().(*[]Element); found {
		return (*slice)[:0]
	}
	return make([]Element, 0, 1<<class)
}

func (p *slicePool[Element]) put(slice []Element) {
	if cap(slice) > 0 {
		p.classes[bits.Len(uint(cap(slice)))-1].Put(&slice)
	}
}
