package frame

import (
	"bytes"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
)

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

var here = Header{Store: 7, Position: At(3, 8192), Writer: 1}

// encode completes h, and gives the frame without its padding.
func encode(h *Header, items ...Item) []byte {
	data := make([]byte, HeaderBytes)
	h.Chain = 0
	for _, item := range items {
		entry := make([]byte, EntryBytes(len(item.Data)))
		item.Put(entry, item.Data, h.Store, h.Position.Add(len(data)))
		data, h.Chain = append(data, entry...), h.Chain.With(entry)
	}
	h.Size = len(data)
	h.Put(data)
	return data
}

func batchOf(value []byte) Item {
	return Item{Entry: Entry{Kind: Batch}, Data: kafkawire.Batch{Records: []kafkawire.Record{{Value: value}}}.Encode()}
}

func reservation(text string) Item { return Item{Entry: Entry{Kind: Reservation}, Data: []byte(text)} }

func kinds(items []Item) (all []Kind) {
	for _, item := range items {
		all = append(all, item.Kind)
	}
	return all
}

func TestFrameSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := rapid.Make[Header]().Draw(t, "header")
		h.Position, h.Capacity = At(h.Position.Segment(), h.Position.Offset()/2), int64(uint32(h.Capacity))
		var items []Item
		at := HeaderBytes
		for _, data := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 0, 4).Draw(t, "payloads") {
			item := Item{Entry: rapid.Make[Entry]().Draw(t, "entry"), Position: h.Position.Add(at), Data: data}
			item.Kind, item.Size = rapid.SampledFrom([]Kind{Checkpoint, Reservation, Record}).Draw(t, "kind"), len(data)
			items, at = append(items, item), at+EntryBytes(len(data))
		}
		data := encode(&h, items...)

		read, err := ReadHeader(data, h.Store, h.Position)
		require.NoError(t, err)
		require.Equal(t, h, read)
		found, intact := Contents(read, data)
		require.True(t, intact)
		require.Equal(t, items, found)
	})
}

func TestFrameBelongsToOnePlaceInOneStore(t *testing.T) {
	h := here
	data := encode(&h, reservation("entry"))
	for _, other := range []Header{{Store: 8, Position: h.Position}, {Store: 7, Position: At(4, 8192)}, {Store: 7, Position: At(3, 0)}} {
		_, err := ReadHeader(data, other.Store, other.Position)
		require.ErrorIs(t, err, ErrNoFrame)
		_, _, ok := ReadEntry(data[HeaderBytes:], other.Store, other.Position.Add(HeaderBytes))
		require.False(t, ok)
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	h, item := here, batchOf([]byte("four"))
	data := encode(&h, item)
	for bit := range 8 * (HeaderBytes + EntryHeaderBytes + len(item.Data)) {
		flipped := bytes.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		_, err := ReadHeader(flipped, h.Store, h.Position)
		_, intact := Contents(h, flipped)
		require.True(t, err != nil || !intact, "bit %d", bit)
	}
}

func TestDamageCostsOnlyTheEntryThatItHits(t *testing.T) {
	h := here
	data := encode(&h, reservation("hit"), batchOf([]byte("spoiled")), batchOf([]byte("sound")))
	data[bytes.Index(data, []byte("hit"))]++
	data[bytes.Index(data, []byte("spoiled"))]++
	items, intact := Contents(h, data)
	require.False(t, intact)
	require.Equal(t, []Kind{0, Batch, Batch}, kinds(items))
	require.Equal(t, Hole(h.Position.Add(HeaderBytes), EntryBytes(len("hit"))), items[0])
	require.True(t, items[1].Spoiled)
	require.False(t, items[2].Spoiled)
	require.Len(t, items[2].Data, batch.HeaderBytes)
}

func TestEntriesOfAnEarlierWriterDoNotCompleteAFrame(t *testing.T) {
	h := here
	earlier := encode(&h, reservation("old"))
	torn := encode(&h, reservation("new"))
	copy(torn[HeaderBytes:], earlier[HeaderBytes:])
	items, intact := Contents(h, torn)
	require.False(t, intact)
	require.Equal(t, []Item{Hole(h.Position, h.Size)}, items)
}

// Summing what each of these decoys claims would hold recovery up for many minutes.
func TestRecordsThatLookLikeLargeEntriesAreSteppedOver(t *testing.T) {
	const size = 16 * units.MiB
	decoy := order.AppendUint32(order.AppendUint32(nil, size/2), uint32(Record))
	carrier := Item{Entry: Entry{Kind: Batch}, Data: bytes.Repeat(decoy, size/len(decoy))}
	h := here
	data := encode(&h, carrier, batchOf(make([]byte, units.MiB)))
	data[HeaderBytes]++
	items, _ := Contents(h, data)
	require.Equal(t, []Kind{0, Batch}, kinds(items))
}

func FuzzFrame(f *testing.F) {
	h := here
	f.Add(encode(&h, reservation("entry"), batchOf([]byte("value"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = bytes.Clone(data); len(data) >= HeaderBytes {
			order.PutUint32(data, Checksum(0, data[4:HeaderBytes]))
		}
		h, err := ReadHeader(data, here.Store, here.Position)
		if err != nil || h.Size > len(data) {
			return
		}
		items, intact := Contents(h, data)
		next := h.Position
		for _, item := range items {
			require.GreaterOrEqual(t, item.Position, next)
			require.False(t, intact && (item.IsHole() || item.Spoiled))
			next = item.Position.Add(item.Size)
		}
		require.LessOrEqual(t, next, h.End())
	})
}
