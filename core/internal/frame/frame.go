// Package frame encodes one write to a store. Numbers are little-endian:
//
//	| checksum:4 | version:4 | store:8 | position:8 | size:4 | capacity:4 |
//	| writer:4 | chain:4 | writer start:8 | synced:8 | time:8 | entries | padding |
//
// A frame begins on a block and is padded with zeros to the end of one. It names its own
// store and place, so recovery can tell it from a stale or misdirected one. The store's id is
// random and never shown to clients, so no record can pass for a frame. Each entry begins on
// a multiple of 8:
//
//	| checksum:4 | kind:4 | size:4 | partition:20 | time:8 | before:8 | summary:16 | payload | padding |
//
// An entry's checksum is salted with its store and position, and can be checked on its own.
// Of a batch it covers only the header, whose CRC covers the rest: records are summed once.
// The chain folds the entries' checksums together, and ties them to this very frame.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// Version is the format of frames and entries that this code writes.
const Version = 1

// HeaderBytes is the length of a frame's header.
const HeaderBytes = 64

// Segment numbers a store's files, from 1.
type Segment uint32

// Position is a place in a store: a segment, and an offset in its file. Later is greater.
type Position uint64

// At returns the position of an offset in a segment.
func At(segment Segment, offset int64) Position { return Position(segment)<<32 | Position(offset) }

// Segment is the segment that p lies in.
func (p Position) Segment() Segment { return Segment(p >> 32) }

// Offset is p's offset in its segment's file.
func (p Position) Offset() int64 { return int64(uint32(p)) }

// Add returns the position n bytes later.
func (p Position) Add(n int) Position { return p + Position(n) }

func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Segment(), p.Offset()) }

// Writer counts the times that a store has been opened.
type Writer uint32

// Header describes a frame.
type Header struct {
	Store    meta.StoreID
	Position Position
	// Size includes the header and excludes the final padding.
	Size int
	// Capacity is how long the segment's file was known to be, which shows if it is cut short.
	Capacity int64
	Writer   Writer
	// WriterStart is where this writer took over. What earlier writers left at or beyond it
	// was discarded by recovery, however valid it looks.
	WriterStart Position
	Chain       Chain
	// Synced was durable when the frame was written, so damage before it is not a torn tail.
	Synced Position
	// Time is when the frame's first entry arrived.
	Time meta.Timestamp
}

// End is where the next frame of the segment begins.
func (h Header) End() Position { return h.Position.Add(env.RoundUp(h.Size)) }

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

// Errors of ReadHeader.
var (
	ErrNoFrame = errors.New("not a frame")
	ErrNewer   = errors.New("it was written in a newer format: run a newer Sluice")
)

// Put writes the header at the start of into.
func (h Header) Put(into []byte) {
	order.PutUint32(into[4:], Version)
	order.PutUint64(into[8:], uint64(h.Store))
	order.PutUint64(into[16:], uint64(h.Position))
	order.PutUint32(into[24:], uint32(h.Size))
	order.PutUint32(into[28:], uint32(h.Capacity))
	order.PutUint32(into[32:], uint32(h.Writer))
	order.PutUint32(into[36:], uint32(h.Chain))
	order.PutUint64(into[40:], uint64(h.WriterStart))
	order.PutUint64(into[48:], uint64(h.Synced))
	order.PutUint64(into[56:], uint64(h.Time))
	order.PutUint32(into, crc32.Checksum(into[4:HeaderBytes], castagnoli))
}

// ReadHeader reads the header of a frame that belongs at position in store. A store of zero
// stands for any, which is safe only for a segment's first block, where no record can lie.
func ReadHeader(from []byte, store meta.StoreID, position Position) (Header, error) {
	if len(from) < HeaderBytes || Position(order.Uint64(from[16:])) != position {
		return Header{}, ErrNoFrame
	}
	h := Header{
		Store:       meta.StoreID(order.Uint64(from[8:])),
		Position:    position,
		Size:        int(order.Uint32(from[24:])),
		Capacity:    int64(order.Uint32(from[28:])),
		Writer:      Writer(order.Uint32(from[32:])),
		Chain:       Chain(order.Uint32(from[36:])),
		WriterStart: Position(order.Uint64(from[40:])),
		Synced:      Position(order.Uint64(from[48:])),
		Time:        meta.Timestamp(order.Uint64(from[56:])),
	}
	switch {
	case store != 0 && h.Store != store, order.Uint32(from) != crc32.Checksum(from[4:HeaderBytes], castagnoli):
		return Header{}, ErrNoFrame
	case order.Uint32(from[4:]) > Version:
		return Header{}, ErrNewer
	case h.Size < HeaderBytes || h.End().Segment() != position.Segment():
		return Header{}, ErrNoFrame
	}
	return h, nil
}

// Salt is the value that a checksum starts from, to tie it to one place in one store.
func Salt(store meta.StoreID, position Position) uint32 {
	const odd = 0x9e3779b97f4a7c15
	mixed := (uint64(store) ^ uint64(position)) * odd
	return uint32((mixed ^ mixed>>32) * odd >> 32)
}

// Checksum sums data, starting from a salt or from an earlier sum.
func Checksum(start uint32, data []byte) uint32 { return crc32.Update(start, castagnoli, data) }
