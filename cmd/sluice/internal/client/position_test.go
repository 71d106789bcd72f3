package client

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPositionsAreReadAsTheHelpSays(t *testing.T) {
	for _, want := range []position{
		{"start", atOffset, 0}, {"0", atOffset, 0}, {"1500", atOffset, 1500},
		{"end", beforeEnd, 0}, {"-0", beforeEnd, 0}, {"-10", beforeEnd, 10},
		{"1970-01-01T01:00:01.5+01:00", atTime, 1500},
		// To Kafka, a negative time means the start or the end.
		{"1969-12-31T23:59:59.999Z", atTime, 0}, {"99999d", atTime, 0},
	} {
		var got position
		require.NoError(t, got.Set(want.text))
		require.Equal(t, want, got)
	}
}

func TestAnAmbiguousPositionIsRefused(t *testing.T) {
	for _, text := range []string{"", "yesterday", "2026-03-01", "2026-03-01T12:00:00", "1,500", "1.5", "-2h", "-9223372036854775808"} {
		require.Error(t, new(position).Set(text), text)
	}
}
