package mark

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPositionsAreReadAsTheHelpSays(t *testing.T) {
	for text, want := range map[string]Position{
		"start": {AtOffset, 0}, "0": {AtOffset, 0}, "1500": {AtOffset, 1500},
		"end": {BeforeEnd, 0}, "-0": {BeforeEnd, 0}, "-10": {BeforeEnd, 10},
		"1970-01-01T01:00:01.5+01:00": {AtTime, 1500}, "2s": {AtTime, 8000},
		"1969-12-31T23:59:59.999Z": {AtTime, 0}, "99999d": {AtTime, 0},
	} {
		got, err := Parse(text, time.Unix(10, 0))
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
}

func TestAnAmbiguousPositionIsRefused(t *testing.T) {
	for _, text := range []string{"", "yesterday", "2026-03-01", "2026-03-01T12:00:00", "1,500", "1.5", "-2h", "-9223372036854775808"} {
		_, err := Parse(text, time.Time{})
		require.Error(t, err, text)
	}
}
