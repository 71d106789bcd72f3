package object

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/internal/meta"
)

func anyID(t *rapid.T) meta.ObjectID {
	return meta.ObjectID{Era: meta.Era(rapid.Uint32().Draw(t, "era")), Random: rapid.Uint64().Draw(t, "random")}
}

func anyTotals(t *rapid.T) meta.Totals {
	return meta.Totals{End: meta.Offset(rapid.Int64().Draw(t, "end")), Bytes: rapid.Int64().Draw(t, "bytes"), Time: meta.Timestamp(rapid.Int64().Draw(t, "time"))}
}

func anyIndex(t *rapid.T) *Index {
	x := new(Index)
	for range rapid.IntRange(0, 5).Draw(t, "rows") {
		key := meta.Key{Topic: meta.TopicID{rapid.ByteMax(2).Draw(t, "topic")}, Index: meta.Index(rapid.Int32Min(0).Draw(t, "partition"))}
		x.Rows = append(x.Rows, Row{Key: key, From: anyTotals(t), To: anyTotals(t), Time: meta.Timestamp(rapid.Int64().Draw(t, "time")),
			At: rapid.Int64Range(0, 1<<40).Draw(t, "at"), Size: rapid.Int64Range(1, 1<<40).Draw(t, "size"),
			Decoded: rapid.Int64Range(0, 1<<40).Draw(t, "decoded"), Dictionary: anyID(t)})
	}
	slices.SortFunc(x.Rows, Row.Compare)
	for range rapid.IntRange(0, 3).Draw(t, "entries") {
		x.Entries = append(x.Entries, meta.Entry{ID: anyID(t), Height: rapid.Int8Min(0).Draw(t, "height"), IndexAt: rapid.Int64Min(0).Draw(t, "index"),
			Bytes: 1, Plain: 2, Dead: 3, Merges: 4, Born: 5})
	}
	return x
}

func TestAnIndexIsReadBackFromAnyEndThatHoldsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, id, blocks := anyIndex(t), anyID(t), rapid.SliceOf(rapid.Byte()).Draw(t, "blocks")
		read, err := ReadIndex(x.Append(slices.Clone(blocks), id)[rapid.IntRange(0, len(blocks)).Draw(t, "from"):], id)
		require.NoError(t, err)
		require.Equal(t, x, read)
	})
}

func TestAFlippedBitACutOrAnotherNameIsDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := anyID(t)
		data := anyIndex(t).Append(nil, id)
		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		_, err := ReadIndex(data, meta.ObjectID{Era: id.Era, Random: id.Random ^ 1})
		require.ErrorIs(t, err, block.ErrDamaged)
		for _, cut := range [][]byte{data[:at], data[at+1:]} {
			_, err = ReadIndex(cut, id)
			require.ErrorIs(t, err, block.ErrDamaged)
		}
		data[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		_, err = ReadIndex(data, id)
		require.ErrorIs(t, err, block.ErrDamaged)
	})
}

// sealed gives any bytes a footer that vouches for them.
func sealed(index []byte) []byte {
	data := binary.LittleEndian.AppendUint32(slices.Clone(index), checksum(meta.ObjectID{}, index))
	return append(binary.LittleEndian.AppendUint32(data, uint32(len(index))), magic...)
}

func TestANewerIndexIsNotTakenForDamage(t *testing.T) {
	_, err := ReadIndex(sealed(binary.AppendVarint(nil, formatVersion+1)), meta.ObjectID{})
	require.ErrorIs(t, err, ErrNewer)
}

func TestAnIndexThatNoBuilderCouldMakeIsDamage(t *testing.T) {
	for name, x := range map[string]Index{
		"a block before the object": {Rows: []Row{{At: -1, Size: 1}}},
		"an empty block":            {Rows: []Row{{}}},
		"an end that overflows":     {Rows: []Row{{At: math.MaxInt64, Size: 1}}},
		"negative memory":           {Rows: []Row{{Size: 1, Decoded: -1}}},
		"rows out of order":         {Rows: []Row{{Key: meta.Key{Index: 1}, Size: 1}, {Size: 1}}},
		"an index before an object": {Entries: []meta.Entry{{IndexAt: -1}}},
	} {
		_, err := ReadIndex(x.Append(nil, meta.ObjectID{}), meta.ObjectID{})
		require.ErrorIs(t, err, block.ErrDamaged, name)
	}
}

func TestAPageSpansWhatItsEntriesHoldInAnyOrder(t *testing.T) {
	row := func(partition meta.Index, from, to meta.Offset, time meta.Timestamp) Row {
		return Row{Key: meta.Key{Index: partition}, From: meta.Totals{End: from}, To: meta.Totals{End: to}, Time: time, Size: int64(to - from)}
	}
	var page Index
	page.Include(meta.Entry{Born: 1}, &Index{Rows: []Row{row(0, 5, 7, 10), row(1, 0, 4, 30)}})
	page.Include(meta.Entry{Born: 2}, &Index{Rows: []Row{row(0, 1, 2, 20), row(0, 2, 5, 15)}})
	require.Equal(t, Index{Rows: []Row{row(0, 1, 7, 20), row(1, 0, 4, 30)}, Entries: []meta.Entry{{Born: 1}, {Born: 2}}}, page)
	require.Equal(t, page.Rows[1:], page.Of(meta.Key{Index: 1}))
	require.Empty(t, page.Of(meta.Key{Index: 2}))
}

func FuzzReadIndex(f *testing.F) {
	data := (&Index{Rows: []Row{{Key: meta.Key{Topic: meta.TopicID{1}}, Size: 9}}, Entries: []meta.Entry{{}}}).Append(nil, meta.ObjectID{})
	f.Add(data[:len(data)-footerBytes])
	f.Fuzz(func(t *testing.T, index []byte) {
		x, err := ReadIndex(sealed(index), meta.ObjectID{})
		if err != nil {
			return
		}
		again, err := ReadIndex(x.Append(nil, meta.ObjectID{}), meta.ObjectID{})
		require.NoError(t, err)
		require.Equal(t, x, again)
	})
}
