package lines

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func cutAll(how Framing, input io.Reader, bytesMax int) (records []string, err error) {
	for record, err := range how.Cut(input, bytesMax) {
		if err != nil {
			return records, err
		}
		if record == nil {
			panic("a line became a null value")
		}
		records = append(records, string(record))
	}
	return records, nil
}

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{"a\n\nb\n", "a\n\nb", "a\r\n\r\nb\r\n", utf8Mark + "a\r\n\nb"} {
		records, err := cutAll(Text, iotest.OneByteReader(strings.NewReader(text)), 1)
		require.NoError(t, err)
		require.Equal(t, []string{"a", "", "b"}, records, "%q", text)
	}
}

func TestTextKeepsWhatIsNotALineEnding(t *testing.T) {
	records, err := cutAll(Text, strings.NewReader("1%\r2%\r\r\n"+utf8Mark+"\x00\xff\n"), 100)
	require.NoError(t, err)
	require.Equal(t, []string{"1%\r2%\r", utf8Mark + "\x00\xff"}, records)
}

func TestAnEmptyTextHasNoRecords(t *testing.T) {
	for _, text := range []string{"", utf8Mark} {
		records, err := cutAll(Text, strings.NewReader(text), 100)
		require.NoError(t, err)
		require.Empty(t, records)
	}
}

func TestInputThatLinesWouldGarbleIsRefusedByName(t *testing.T) {
	for text, cause := range map[string]string{
		"\xff\xfea\x00\n\x00":           "UTF-16",
		"\xfe\xff\x00a\x00\n":           "UTF-16",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"\x1f\x8b\x08\x00":              "gzip",
		"a\rb\r":                        "CR alone",
	} {
		records, err := cutAll(Text, strings.NewReader(text), 100)
		require.ErrorContains(t, err, cause)
		require.Empty(t, records)
	}
}

func TestExactAndWholeLoseNoByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"\n", "\r", utf8Mark, "\xff\xfe", "a"})).Draw(t, "pieces")
		text := strings.Join(pieces, "")
		lines, err := cutAll(Exact, strings.NewReader(text), len(text))
		require.NoError(t, err)
		require.Equal(t, strings.TrimSuffix(text, "\n"), strings.Join(lines, "\n"))
		whole, err := cutAll(Whole, strings.NewReader(text), len(text))
		require.NoError(t, err)
		require.Equal(t, []string{text}, whole)
	})
}

func TestALineMayBeAsLongAsTheLimitAndNoLonger(t *testing.T) {
	const limit = 200_000
	longest := strings.Repeat("x", limit)
	records, err := cutAll(Text, strings.NewReader(longest+"\r\n"+longest+"y\nnever\n"), limit)
	require.ErrorIs(t, err, ErrTooLong)
	require.Equal(t, []string{longest}, records)
}

type endlessLine struct{}

func (endlessLine) Read(buffer []byte) (int, error) {
	return copy(buffer, bytes.Repeat([]byte("x"), len(buffer))), nil
}

func TestAnEndlessLineIsNotReadToItsEnd(t *testing.T) {
	_, err := cutAll(Text, endlessLine{}, 1000)
	require.ErrorIs(t, err, ErrTooLong)
	_, err = cutAll(Whole, rand.NewChaCha8([32]byte{}), 1000)
	require.ErrorIs(t, err, ErrTooLong)
}

func TestAFailedReadDoesNotSendHalfALine(t *testing.T) {
	records, err := cutAll(Text, io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(io.ErrClosedPipe)), 100)
	require.ErrorIs(t, err, io.ErrClosedPipe)
	require.Equal(t, []string{"whole"}, records)
}
