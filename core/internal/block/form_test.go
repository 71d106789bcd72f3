package block

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/units"
)

func formsOf(blocks [][]byte) (forms []form) {
	for _, block := range blocks {
		forms = append(forms, formOf(block))
	}
	return forms
}

func TestTheFormSuitsTheData(t *testing.T) {
	text := func(s *source) []byte { return base64.StdEncoding.AppendEncode(nil, noise(768)(s)) }
	var h harness
	for _, story := range []struct {
		name    string
		batches []batch.Batch
		want    form
	}{
		{"noise", newSource(noise(units.KiB)).batches(64, 1, uncompressed), formVerbatim},
		{"a little noise", newSource(noise(units.KiB)).batches(2, 1, uncompressed), formVerbatim},
		{"one large batch of noise", newSource(noise(units.KiB)).batches(1, 64, uncompressed), formVerbatim},
		{"small compressed batches of noise", newSource(noise(units.KiB)).batches(16, 4, snappy), formVerbatim},
		{"noise that is mostly batch headers", newSource(noise(40)).batches(400, 1, uncompressed), formZstd},
		{"text without repeats", newSource(text).batches(4, 16, uncompressed), formZstd},
		{"lines", newSource(logOf(1)).batches(400, 1, uncompressed), formZstd},
		{"small compressed batches of lines", newSource(logOf(1)).batches(100, 4, zstandard), formZstd},
		{"large compressed batches of lines", newSource(logOf(1)).batches(2, 800, snappy), formVerbatim},
		{"one short record", newSource(noise(8)).batches(1, 1, uncompressed), formColumns},
	} {
		blocks, _ := h.roundTrip(t, story.batches, nil)
		require.Equal(t, []form{story.want}, formsOf(blocks), story.name)
	}
}

func TestNoiseIsJudgedByASampleAndDecodedInPlace(t *testing.T) {
	var h harness
	blocks, decoded := h.roundTrip(t, newSource(noise(units.KiB)).batches(20, 64, uncompressed), nil)
	require.Len(t, blocks, 2)
	require.Zero(t, cap(h.encoder.columns.data[valuesColumn]))
	require.Same(t, &blocks[0][prefixBytes], &decoded[0][0])
}

func TestSmallBatchesAreMergedIntoFullBlocks(t *testing.T) {
	batches := newSource(logOf(1)).batches(2000, 4, uncompressed)
	blocks, decoded := new(harness).roundTrip(t, batches, nil)
	require.Len(t, blocks, 2)
	require.LessOrEqual(t, len(decoded), bytesOf(decoded)/mergedBytesMax+len(blocks)+1)

	var values []byte
	for _, r := range consume(t, batches...) {
		values = append(append(values, r.Value...), '\n')
	}
	require.Less(t, bytesOf(blocks), len(zstandard.compress(values))*5/4)
}

func TestLargeAndSmallBatchesByTurnsShareABlock(t *testing.T) {
	s := newSource(logOf(1))
	var batches []batch.Batch
	for range 3 {
		batches = slices.Concat(batches, s.batches(3, 1, snappy), s.batches(1, 800, snappy))
	}
	batches = slices.Concat(batches, s.batches(200, 1, snappy), s.batches(1, 800, snappy))
	blocks, _ := new(harness).roundTrip(t, batches, nil)
	require.Equal(t, []form{formVerbatim, formZstd, formVerbatim}, formsOf(blocks))
}

func TestAnOutsizeBatchGetsABlockOfItsOwnAndLeavesNoWorkspace(t *testing.T) {
	large := func(*source) []byte { return bytes.Repeat([]byte("again "), 4*units.MiB/6) }
	for _, story := range []struct {
		with codec
		want form
	}{{uncompressed, formZstd}, {zstandard, formVerbatim}} {
		s := newSource(logOf(1))
		batches := s.batches(5, 1, uncompressed)
		s.value = large
		batches = append(batches, s.batches(1, 1, story.with)...)

		var h harness
		blocks, _ := h.roundTrip(t, batches, nil)
		require.Equal(t, []form{formZstd, story.want}, formsOf(blocks))
		for _, workspace := range [][]byte{h.encoder.columns.data[valuesColumn], h.encoder.opener.inflated, h.decoder.columns} {
			require.LessOrEqual(t, cap(workspace), keptBytesMax)
		}
	}
}

func TestABatchThatCannotBeReadIsKeptAsItIs(t *testing.T) {
	batches := newSource(logOf(1)).batches(1, 3, codec{batch.Gzip, bytes.Clone})
	block, _ := new(Encoder).Append(nil, batches, nil)
	decoded, err := new(Decoder).Decode(block, nil)
	require.NoError(t, err)
	require.Equal(t, batches, decoded)
	require.ErrorIs(t, Records(batches[0], nil), ErrDamaged)
}

func TestADictionaryIsUsedOnlyWhereItHelps(t *testing.T) {
	var h harness
	for _, lines := range []int{1, 10, 300} {
		batches := newSource(logOf(1)).batches(lines, 1, uncompressed)
		without, _ := h.roundTrip(t, batches, nil)
		with, _ := h.roundTrip(t, batches, dictionaryFor(logOf(1)))
		require.Less(t, bytesOf(with), bytesOf(without))
	}
	blocks, _ := h.roundTrip(t, newSource(noise(40)).batches(10, 1, uncompressed), dictionaryFor(logOf(1)))
	require.NotEqual(t, formZstdWithDictionary, formOf(blocks[0]))
}

func TestABlockDoesNotDependOnWhatItsEncoderDidBefore(t *testing.T) {
	dictionaries := []*Dictionary{nil, dictionaryFor(logOf(0)), dictionaryFor(logOf(1))}
	var used Encoder
	for i := range 30 {
		batches := newSource(logOf(uint64(i%2))).batches([]int{1, 30, 3, 100, 10}[i%5], 10, uncompressed)
		want, _ := new(Encoder).Append(nil, batches, dictionaries[i%3])
		got, _ := used.Append(nil, batches, dictionaries[i%3])
		require.Equal(t, want, got)
	}
}

func TestTheFormatIsAsDocumented(t *testing.T) {
	first := build(uncompressed, Record{Offset: 5, Time: 10, Value: []byte("a")})
	second := build(snappy, Record{Offset: 6, Time: 9, Value: []byte("bc")})
	third := build(uncompressed, Record{Offset: 9, Time: 0, Key: []byte("k"), Value: []byte{}, Headers: []Header{{"h", nil}}})
	third.Place(9, 3)
	third.SetTime(12, true)
	block, _ := new(Encoder).Append(nil, []batch.Batch{first, second, third}, nil)
	require.Equal(t, seal([]byte{
		1, 2, // version, form
		150, 1, 2, 8, 3, 0, 4, 6, // summary
		5, 2, 0, 0, 2, 1, 6, 1, // batches
		20, 1, 6, // times
		1, 1, 2, 'k', // keys
		0, 0, 2, 2, 'h', 1, // headers
		'a', 0, 'b', 'c', 0, 0, // values
	}, 0), block)
}
