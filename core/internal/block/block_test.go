package block

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
)

// harness holds every block that it makes to all the promises of Append and Decode.
type harness struct {
	encoder Encoder
	decoder Decoder
}

func (h *harness) roundTrip(t require.TestingT, batches []batch.Batch, dictionary *Dictionary) (blocks [][]byte, decoded []batch.Batch) {
	const earlier = "earlier"
	original := slices.Concat(batches...)
	for rest := batches; len(rest) > 0; {
		data, info := h.encoder.Append([]byte(earlier), rest, dictionary)
		block, kept := bytes.CutPrefix(data, []byte(earlier))
		require.True(t, kept)
		require.Positive(t, info.Batches)
		require.True(t, info.DecodedBytes <= PlainBytesMax || info.Batches == 1)

		needed := dictionary
		if !info.UsedDictionary {
			needed = nil
		}
		got, err := h.decoder.Decode(block, needed)
		require.NoError(t, err)
		held := len(block)
		if formOf(block) != formVerbatim {
			held = bytesOf(got)
			for _, b := range got {
				require.True(t, len(b) <= mergedBytesMax || b.Count() == 1)
			}
		}
		require.Equal(t, held+len(got)*sliceBytes, info.DecodedBytes)
		require.Equal(t, rest[info.Batches-1].End(), got[len(got)-1].End())
		blocks, decoded, rest = append(blocks, block), append(decoded, got...), rest[info.Batches:]
	}
	require.True(t, bytes.Equal(original, slices.Concat(batches...)), "the input is not changed")
	require.Equal(t, consume(t, batches...), consume(t, decoded...))
	return blocks, decoded
}

func formOf(block []byte) form { return form(block[1]) }

func oddBatches(t *rapid.T) (batches []batch.Batch) {
	line := logOf(1)(newSource(nil))
	text := rapid.SampledFrom([][]byte{{}, []byte("a"), []byte("two\nlines"), line, bytes.Repeat(line, 3)})
	anything := rapid.OneOf(text, rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.Byte(), 1, 40))
	noisy := newSource(nil)
	random := rapid.Map(rapid.IntRange(500, 9000), func(size int) []byte { return noise(size)(noisy) })
	keys := rapid.SampledFrom([]*rapid.Generator[[]byte]{rapid.Just([]byte(nil)), anything}).Draw(t, "keys")
	values := rapid.SampledFrom([]*rapid.Generator[[]byte]{text, anything, rapid.Just([]byte{}), rapid.Just([]byte(nil)), random}).Draw(t, "values")
	headersMax := rapid.IntRange(0, 2).Draw(t, "headers at most")
	times := rapid.OneOf(rapid.Int64Range(1_790_000_000_000, 1_790_000_000_100), rapid.Just[int64](-1), rapid.Int64())
	seldom := rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 1 << 20})

	offset, epoch := meta.Offset(rapid.Int64Range(0, 1<<62).Draw(t, "base")), meta.Epoch(-1)
	for range rapid.IntRange(1, 12).Draw(t, "batches") {
		offset += meta.Offset(seldom.Draw(t, "gap"))
		epoch += meta.Epoch(seldom.Draw(t, "epochs"))
		records := make([]Record, rapid.IntRange(1, 6).Draw(t, "records"))
		for i := range records {
			records[i] = Record{Offset: offset, Time: meta.Timestamp(times.Draw(t, "time")), Key: keys.Draw(t, "key"), Value: values.Draw(t, "value")}
			for range rapid.IntRange(0, headersMax).Draw(t, "headers") {
				records[i].Headers = append(records[i].Headers, Header{string(anything.Draw(t, "name")), anything.Draw(t, "header")})
			}
			offset++
		}
		b := build(codecs[rapid.IntRange(0, len(codecs)-1).Draw(t, "codec")], records...)
		b.Place(b.Base(), epoch)
		if appended := rapid.IntRange(-2, 2).Draw(t, "append time"); appended > 0 {
			b.SetTime(meta.Timestamp(appended), true)
		}
		batches = append(batches, b)
	}
	return batches
}

func TestEveryRecordComesBackAndSurvivesAMerge(t *testing.T) {
	var h harness
	dictionaries := []*Dictionary{nil, dictionaryFor(logOf(1)), dictionaryFor(logOf(2))}
	forms := map[form]bool{}
	rapid.Check(t, func(t *rapid.T) {
		batches := oddBatches(t)
		for range 3 {
			var blocks [][]byte
			blocks, batches = h.roundTrip(t, batches, dictionaries[rapid.IntRange(0, 2).Draw(t, "dictionary")])
			forms[formOf(blocks[0])] = true
		}
	})
	require.Len(t, forms, 4, "every form was tried")
}

func TestRecordsAndClipReadEveryCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := oddBatches(t)[0]
		all := consume(t, b)
		var visited []seen
		require.NoError(t, Records(b, func(r Record) bool {
			visited = append(visited, seen{r, b.Epoch(), b.HasAppendTime()})
			return true
		}))
		require.Equal(t, all, visited)

		for from := b.Base() - 1; from <= b.End(); from++ {
			stop := b.Base() + meta.Offset(rapid.IntRange(-1, len(all)+1).Draw(t, "stop"))
			want := slices.DeleteFunc(slices.Clone(all), func(r seen) bool { return r.Offset < from || r.Offset >= stop })
			clipped := Clip(b, from, stop)
			if len(want) == 0 {
				require.Nil(t, clipped)
				continue
			}
			require.Equal(t, want, consume(t, clipped))
			require.NotSame(t, &b[0], &clipped[0])
		}
	})
}
