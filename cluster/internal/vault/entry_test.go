package vault

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

func TestAnEntryIsReadBackOrFoundDamaged(t *testing.T) {
	w := newWriter()
	rapid.Check(t, func(t *rapid.T) {
		e := entry{Version: formatVersion, Kind: changesKind, Writer: rapid.Uint64().Draw(t, "writer"), Applied: rapid.Uint64().Draw(t, "applied"),
			Time: meta.Timestamp(rapid.Int64().Draw(t, "time")), lines: [][]byte{}}
		for _, name := range rapid.SliceOfN(rapid.String(), 0, 5).Draw(t, "names") {
			e.lines = append(e.lines, meta.Command{CreateTopic: &meta.CreateTopic{Name: name + "\n"}}.Encode())
		}
		data := e.encode(w)
		read, err := decodeEntry(data)
		require.NoError(t, err)
		require.Equal(t, e, read)

		at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		_, err = decodeEntry(data[:at])
		require.ErrorIs(t, err, errDamaged)
		// Some bits of gzip's header mean nothing.
		data[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		if read, err = decodeEntry(data); err == nil {
			require.Equal(t, e, read)
		} else {
			require.ErrorIs(t, err, errDamaged)
		}
	})
}

func zipped(t *testing.T, text string) []byte {
	var data bytes.Buffer
	w := newWriter()
	w.Reset(&data)
	_, err := w.Write([]byte(text))
	require.NoError(t, errors.Join(err, w.Close()))
	return data.Bytes()
}

func TestANewerEntryIsNotTakenForDamage(t *testing.T) {
	_, err := decodeEntry(zipped(t, `{"version":2,"kind":7}`))
	require.ErrorIs(t, err, bucket.ErrUnfit)
}

func TestKeysSortAsTheirPlacesDo(t *testing.T) {
	require.IsIncreasing(t, []string{place{0, 9}.key(), place{0, 10}.key(), place{9, 1}.key(), place{10, 0}.key()})
}

func FuzzDecodeEntry(f *testing.F) {
	f.Add(`{"version":1,"kind":"snapshot"}` + "\n{}\n")
	f.Add(`{"version":1,"kind":"snapshot"}`)
	f.Add(`{"version":1,"kind":"changes"}` + "\n" + `{"attach":true}`)
	f.Fuzz(func(t *testing.T, text string) {
		switch e, err := decodeEntry(zipped(t, text)); {
		case err != nil:
			require.True(t, errors.Is(err, errDamaged) || errors.Is(err, bucket.ErrUnfit))
		case e.Kind == snapshotKind:
			require.Len(t, e.lines, 1)
		}
	})
}
