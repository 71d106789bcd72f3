package wire_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/wire"
)

// sample has a field of each kind.
type sample struct {
	small int16
	large uint64
	flag  bool
	id    [2]byte
	data  []byte
	text  string
}

func (s sample) encode() []byte {
	var w wire.Writer
	wire.Put(&w, s.small)
	wire.Put(&w, s.large)
	w.Bool(s.flag)
	w.Fixed(s.id[:])
	w.Bytes(s.data)
	w.Text(s.text)
	return w.Record()
}

func decode(record []byte) (sample, error) {
	r := wire.NewReader(record)
	s := sample{small: wire.Get[int16](r), large: wire.Get[uint64](r), flag: r.Bool()}
	r.Fixed(s.id[:])
	s.data, s.text = r.Bytes(), r.Text()
	return s, r.Close()
}

var example = sample{-2, math.MaxUint64, true, [2]byte{7, 8}, []byte{0xff}, "hi"}

func TestStoredBytesNeverChange(t *testing.T) {
	stored := []byte{3, 1, 2, 7, 8, 2, 0xff, 4, 'h', 'i'}
	require.Equal(t, stored, example.encode())
	got, err := decode(stored)
	require.NoError(t, err)
	require.Equal(t, example, got)
}

func TestRecordOfAnyOtherLengthIsMalformed(t *testing.T) {
	record := example.encode()
	for length := range record {
		_, err := decode(record[:length])
		require.ErrorIs(t, err, wire.ErrMalformed, length)
	}
	_, err := decode(append(record, 0))
	require.ErrorIs(t, err, wire.ErrMalformed)
}

func TestNumberThatCannotBeMeantFailsEveryLaterRead(t *testing.T) {
	for number, read := range map[int]func(*wire.Reader) int{
		-1:  (*wire.Reader).Count,
		2:   (*wire.Reader).Count,
		128: func(r *wire.Reader) int { return int(wire.Get[int8](r)) },
	} {
		var w wire.Writer
		wire.Put(&w, number)
		w.Bool(true)
		r := wire.NewReader(w.Record())
		require.Zero(t, read(r), number)
		require.False(t, r.Bool())
		require.ErrorIs(t, r.Close(), wire.ErrMalformed)
	}
}

func TestAppendingToAByteStringLeavesTheRecordAlone(t *testing.T) {
	record := example.encode()
	got, err := decode(record)
	require.NoError(t, err)
	_ = append(got.data, 0)
	require.Equal(t, example.encode(), record)
}

func FuzzWhatIsReadCanBeWrittenAgain(f *testing.F) {
	f.Add(example.encode())
	f.Add(sample{}.encode())
	f.Fuzz(func(t *testing.T, record []byte) {
		first, err := decode(record)
		if err != nil {
			return
		}
		second, err := decode(first.encode())
		require.NoError(t, err)
		require.Equal(t, first, second)
	})
}
