package partition

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

var orders = meta.Key{Topic: meta.TopicID{1}}

// stored is a batch of two records, from an idempotent producer.
func stored(base meta.Offset) frame.Item {
	b := batch.Batch(kafkawire.Batch{Producer: &kafkawire.Producer{ID: 7, Sequence: int32(base)}, Records: make([]kafkawire.Record, 2)}.Encode())
	b.Place(base, 0)
	return frame.Item{Entry: frame.Entry{Kind: frame.Batch, Key: orders, Size: len(b), Before: int64(base) * 100},
		Position: frame.At(1, int64(base)*100), Data: b[:batch.HeaderBytes]}
}

func reserved(limit meta.Offset) frame.Item {
	var w wire.Writer
	reservation{limit: limit, atRisk: 9}.encode(&w)
	return frame.Item{Entry: frame.Entry{Kind: frame.Reservation, Key: orders}, Data: w.Record()}
}

func checkpointOf(states ...*state) frame.Item {
	return frame.Item{Entry: frame.Entry{Kind: frame.Checkpoint}, Data: encodeCheckpoint(states)}
}

func mustReplay(t testing.TB, items ...frame.Item) *replayed {
	r, err := replay(items, 1)
	require.NoError(t, err)
	return r
}

func TestCheckpointStandsForAllThatCameBeforeIt(t *testing.T) {
	items := []frame.Item{checkpointOf(), stored(0), reserved(50), stored(2), stored(4), reserved(0), stored(6)}
	for cut := 1; cut <= len(items); cut++ {
		checkpoint := checkpointOf(mustReplay(t, items[:cut]...).sorted()...)
		require.Equal(t, mustReplay(t, items...).sorted(), mustReplay(t, slices.Insert(slices.Clone(items[cut:]), 0, checkpoint)...).sorted())
	}
}

func TestReplayNamesSkippedAndSpoiledOffsets(t *testing.T) {
	spoiled := stored(6)
	spoiled.Spoiled = true
	r := mustReplay(t, checkpointOf(), stored(0), spoiled)
	require.Equal(t, []meta.Range{{First: 2, Last: 5}, {First: 6, Last: 7}}, []meta.Range{r.missing[0].Offsets, r.missing[1].Offsets})
	require.False(t, r.holed)
}

func TestHoleCountsUntilTheNextCheckpoint(t *testing.T) {
	require.True(t, mustReplay(t, checkpointOf(), frame.Hole(0, 8), stored(0)).holed)
	require.True(t, mustReplay(t, checkpointOf(), stored(2), stored(0)).holed)
	require.False(t, mustReplay(t, frame.Hole(0, 8), checkpointOf(), stored(0)).holed)
}

func TestCheckpointOfANewerFormatIsRefused(t *testing.T) {
	var w wire.Writer
	wire.Put(&w, checkpointVersion+1)
	_, err := decodeCheckpoint(w.Record())
	require.ErrorIs(t, err, frame.ErrNewer)
}

func FuzzCheckpoint(f *testing.F) {
	f.Add(checkpointOf().Data)
	f.Add(checkpointOf(mustReplay(f, checkpointOf(), stored(0), reserved(50), stored(2)).sorted()...).Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if states, err := decodeCheckpoint(data); err == nil {
			again, err := decodeCheckpoint(encodeCheckpoint(states))
			require.NoError(t, err)
			require.Equal(t, states, again)
		}
	})
}

// FuzzReplay gives replay entries whose checksums hold, whatever they say.
func FuzzReplay(f *testing.F) {
	f.Add(checkpointOf(mustReplay(f, checkpointOf(), stored(0)).sorted()...).Data, reserved(50).Data, stored(2).Data, stored(8).Data)
	f.Fuzz(func(t *testing.T, checkpoint, reservation, first, second []byte) {
		items := []frame.Item{checkpointOf(), reserved(0), stored(0), stored(2)}
		items[0].Data, items[1].Data = checkpoint, reservation
		copy(items[2].Data, first)
		copy(items[3].Data, second)
		if r, err := replay(items, 1); err == nil {
			_, err := decodeCheckpoint(encodeCheckpoint(r.sorted()))
			require.NoError(t, err)
		}
		require.NotNil(t, rebuildIndex(items))
	})
}
