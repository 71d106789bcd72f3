package units_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
)

func TestSizesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]units.Bytes{
		"0": 0, "4096": 4096, "12B": 12, "4MiB": 4 << 20, "4 MiB": 4 << 20, "1.5gib": 3 << 29, "512Mi": 512 << 20,
		"4MB": 4_000_000, "8TB": 8e12, ".5KiB": 512, "9007199254740993": 1<<53 + 1,
	} {
		got, err := units.ParseBytes(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
}

func TestWhatIsNotASizeIsRefusedAndLeavesTheFlagAlone(t *testing.T) {
	for _, text := range []string{"", "MiB", "-1", "4M", "1e3", "1,5GiB", "1.2.3", "4 MiB each", "NaN", "9999999TiB", "9223372036854775808"} {
		size := units.Bytes(7)
		require.ErrorContains(t, size.UnmarshalText([]byte(text)), `"`+text+`"`)
		require.EqualValues(t, 7, size)
	}
}

func TestSizesArePrintedExactlyOrRounded(t *testing.T) {
	for size, want := range map[units.Bytes][2]string{
		0: {"0B", "0 B"}, 1023: {"1023B", "1023 B"}, 1025: {"1025B", "1 KiB"}, 3 << 19: {"1536KiB", "1.5 MiB"}, 2 << 40: {"2TiB", "2 TiB"},
	} {
		require.Equal(t, want, [2]string{size.String(), size.Rounded()})
	}
}

func TestDurationsMayHaveDaysAndSpacesButNoSign(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "1h 30m": 90 * time.Minute, "7d": 168 * time.Hour, "1.5 d": 36 * time.Hour,
	} {
		got, err := units.ParseDuration(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "10", "d", "-1s", "-1d", "200000d", "1 week"} {
		_, err := units.ParseDuration(text)
		require.ErrorContains(t, err, "not a duration", text)
	}
}

func FuzzPrintedSizeIsReadBack(f *testing.F) {
	f.Add(int64(3 << 19))
	f.Add(int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, n int64) {
		size := units.Bytes(n & math.MaxInt64)
		got, err := units.ParseBytes(size.String())
		require.NoError(t, err)
		require.Equal(t, size, got)
	})
}

func FuzzNothingIsReadAsNegative(f *testing.F) {
	for _, text := range []string{"1.5 GiB", "8388607.9999999999TiB", "99999.9d", "2562047h47m"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, _ := units.ParseBytes(text)
		require.GreaterOrEqual(t, size, units.Bytes(0))
		duration, _ := units.ParseDuration(text)
		require.GreaterOrEqual(t, duration, time.Duration(0))
	})
}
