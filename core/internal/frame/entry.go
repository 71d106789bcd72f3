package frame

import (
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
)

// EntryHeaderBytes is the length of an entry without its payload.
const EntryHeaderBytes = 64

const entryAlignment = 8

// Kind says what an entry's payload is.
type Kind uint32

// The kinds. Their numbers are stored.
const (
	// Checkpoint is the state of the store's owner. It is alone in a segment's first frame.
	Checkpoint Kind = 1 + iota
	// Batch is a producer's batch of records.
	Batch
	// Reservation opens, moves or gives back a partition's reservation of offsets.
	Reservation
	// Record belongs to a journal.
	Record
)

// Entry describes a payload.
type Entry struct {
	Kind Kind
	// Size is the length of the payload.
	Size int
	Key  meta.Key
	// Time is when the entry arrived.
	Time meta.Timestamp
	// Before counts the bytes of all the batches that the partition had before this one.
	Before int64
	// Summary is a batch's, kept here so that an index can be rebuilt without inflating anything.
	Summary batch.Summary
}

// Chain is a frame's digest of its entries.
type Chain uint32

// With returns the chain after one more encoded entry.
func (c Chain) With(entry []byte) Chain { return (c<<5|c>>27)*0x9e3779b1 ^ Chain(order.Uint32(entry)) }

// EntryBytes is the room that an entry takes in a frame.
func EntryBytes(payloadBytes int) int {
	return (EntryHeaderBytes + payloadBytes + entryAlignment - 1) &^ (entryAlignment - 1)
}

// Put encodes the entry and its payload into exactly EntryBytes of into.
func (e Entry) Put(into, payload []byte, store meta.StoreID, position Position) {
	order.PutUint32(into[4:], uint32(e.Kind))
	order.PutUint32(into[8:], uint32(len(payload)))
	e.Key.Put(into[12:])
	order.PutUint64(into[32:], uint64(e.Time))
	order.PutUint64(into[40:], uint64(e.Before))
	e.Summary.Put(into[48:])
	copy(into[EntryHeaderBytes:], payload)
	clear(into[EntryHeaderBytes+len(payload) : EntryBytes(len(payload))])
	order.PutUint32(into, Checksum(Salt(store, position), into[4:covered(e.Kind, len(payload))]))
}

func covered(kind Kind, payloadBytes int) int {
	if kind == Batch {
		return EntryHeaderBytes + batch.HeaderBytes
	}
	return EntryHeaderBytes + payloadBytes
}

// ReadEntry reads the entry at the start of from, if one belongs there. The payload points
// into from. For a batch, Intact has yet to be asked.
func ReadEntry(from []byte, store meta.StoreID, position Position) (e Entry, payload []byte, ok bool) {
	return readEntry(from, store, position, len(from))
}

func readEntry(from []byte, store meta.StoreID, position Position, coveredMax int) (e Entry, payload []byte, ok bool) {
	if len(from) < EntryHeaderBytes {
		return Entry{}, nil, false
	}
	kind, size := Kind(order.Uint32(from[4:])), int(order.Uint32(from[8:]))
	if kind < Checkpoint || kind > Record || size > len(from)-EntryHeaderBytes || covered(kind, size) > min(EntryHeaderBytes+size, coveredMax) ||
		order.Uint32(from) != Checksum(Salt(store, position), from[4:covered(kind, size)]) {
		return Entry{}, nil, false
	}
	e = Entry{Kind: kind, Size: size, Key: meta.KeyAt(from[12:]),
		Time: meta.Timestamp(order.Uint64(from[32:])), Before: int64(order.Uint64(from[40:])), Summary: batch.SummaryAt(from[48:])}
	return e, from[EntryHeaderBytes : EntryHeaderBytes+size], true
}
