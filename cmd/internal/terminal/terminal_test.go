package terminal

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func isInert(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(character rune) bool { return !strconv.IsGraphic(character) })
}

func TestEscapeLeavesOrdinaryTextAndShowsTheRest(t *testing.T) {
	require.Equal(t, `naïve 日志 "it's" C:\logs`, Escape(`naïve 日志 "it's" C:\logs`))
	require.Equal(t, `\x1b[2J\r\n\t\x00\x7f\u009b\u202e\xff`, Escape("\x1b[2J\r\n\t\x00\x7f\u009b\u202e\xff"))
}

func TestNoBytesSurviveEscapeAsControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		require.True(t, isInert(Escape(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))))
	})
}

func TestACellCannotAddAColumnOrARow(t *testing.T) {
	first, second := NewTable("NAME", "SIZE"), NewTable()
	first.Row("a\tb\nc", 1)
	first.Row("", 22)
	second.Row("Total", 23)
	var out strings.Builder
	require.NoError(t, Print(&out, first, second))
	require.Equal(t, `NAME     SIZE
a\tb\nc  1
-        22

Total  23
`, out.String())
}

func TestJSONIsInertAndMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u009b\u202e\U000e0001"
		var out strings.Builder
		require.NoError(t, PrintJSON(&out, text))
		require.True(t, isInert(strings.TrimSuffix(out.String(), "\n")), out.String())
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(out.String()), &decoded))
		require.Equal(t, text, decoded)
	})
}
