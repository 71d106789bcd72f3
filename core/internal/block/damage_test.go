package block

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// examples gives a block of each form, and the dictionary that the last needs.
func examples(t require.TestingT) (blocks [][]byte, dictionary *Dictionary) {
	dictionary = dictionaryFor(logOf(1))
	var e Encoder
	verbatim, _ := e.Append(nil, newSource(noise(600)).batches(2, 1, uncompressed), nil)
	odd := Record{Offset: 1, Time: 5, Key: []byte("key"), Headers: []Header{{"name", []byte("value")}}}
	columns, _ := e.Append(nil, append(newSource(noise(3)).batches(1, 1, uncompressed), build(uncompressed, odd)), nil)
	lines := newSource(logOf(1)).batches(5, 1, uncompressed)
	without, _ := e.Append(nil, lines, nil)
	with, _ := e.Append(nil, lines, dictionary)
	blocks = [][]byte{verbatim, columns, without, with}
	require.Equal(t, []form{formVerbatim, formColumns, formZstd, formZstdWithDictionary}, formsOf(blocks))
	return blocks, dictionary
}

// eachDamage changes each byte in several ways, and cuts the data short at each.
func eachDamage(data []byte, visit func(damaged []byte)) {
	for at := range data {
		visit(data[:at])
		for _, mask := range []byte{0x01, 0x80, 0xff} {
			data[at] ^= mask
			visit(data)
			data[at] ^= mask
		}
	}
	visit(append(slices.Clip(data), 0))
}

func withoutChecksum(data []byte) []byte { return bytes.Clone(data[:len(data)-checksumBytes]) }

func TestDamageAtAnyByteIsFound(t *testing.T) {
	blocks, dictionary := examples(t)
	var d Decoder
	for _, block := range blocks {
		eachDamage(block, func(block []byte) {
			_, err := d.Decode(block, dictionary)
			require.ErrorIs(t, err, ErrDamaged)
		})
	}
	eachDamage(dictionary.Stored(), func(stored []byte) {
		_, err := ParseDictionary(stored)
		require.ErrorIs(t, err, ErrDamaged)
	})
}

func TestTheWrongDictionaryIsDamage(t *testing.T) {
	blocks, dictionary := examples(t)
	nearlyRight := bytes.Clone(dictionary.content)
	nearlyRight[100]++
	for _, wrong := range []*Dictionary{nil, dictionaryFor(logOf(2)), newDictionary(nearlyRight, new(compressor))} {
		_, err := new(Decoder).Decode(blocks[3], wrong)
		require.ErrorIs(t, err, ErrDamaged)
	}
	_, err := new(Decoder).Decode(dictionary.Stored(), dictionary)
	require.ErrorIs(t, err, ErrDamaged)
	_, err = ParseDictionary(blocks[2])
	require.ErrorIs(t, err, ErrDamaged)
}

func TestAStoredDictionaryIsSmallerAndComesBackTheSame(t *testing.T) {
	dictionary := dictionaryFor(logOf(1))
	parsed, err := ParseDictionary(dictionary.Stored())
	require.NoError(t, err)
	require.Equal(t, dictionary, parsed)
	require.Less(t, len(parsed.Stored()), len(parsed.content))
	require.GreaterOrEqual(t, parsed.MemoryBytes(), len(parsed.Stored())+len(parsed.content))
}

func TestANewerFormatIsNotDamage(t *testing.T) {
	newer := seal([]byte{version + 1, 77, 1, 2, 3}, 0)
	_, err := new(Decoder).Decode(newer, nil)
	require.ErrorIs(t, err, ErrNewer)
	require.NotErrorIs(t, err, ErrDamaged)
	_, err = ParseDictionary(newer)
	require.ErrorIs(t, err, ErrNewer)
}

// decodeAnything gives the data a right checksum, as a faulty writer would, to reach past it.
func decodeAnything(t *testing.T, d *Decoder, dictionary *Dictionary, data []byte) {
	block := seal(slices.Clip(data), 0)
	batches, err := d.Decode(block, dictionary)
	if err != nil {
		if len(data) < prefixBytes || data[0] <= version {
			require.ErrorIs(t, err, ErrDamaged)
		}
		return
	}
	require.NotEmpty(t, batches)
	for _, b := range batches {
		if err := Records(b, func(Record) bool { return true }); formOf(block) != formVerbatim {
			require.NoError(t, err)
		}
	}
}

func TestNonsenseUnderARightChecksumGivesAnErrorOrValidBatches(t *testing.T) {
	blocks, dictionary := examples(t)
	var d Decoder
	for _, block := range blocks {
		eachDamage(withoutChecksum(block), func(data []byte) { decodeAnything(t, &d, dictionary, data) })
	}
}

func FuzzDecode(f *testing.F) {
	blocks, dictionary := examples(f)
	for _, data := range append(blocks, dictionary.Stored()) {
		f.Add(withoutChecksum(data))
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		decodeAnything(t, &d, dictionary, data)
		if parsed, err := ParseDictionary(seal(slices.Clip(data), 0)); err == nil {
			require.LessOrEqual(t, len(parsed.content), contentBytesMax)
		}
	})
}
