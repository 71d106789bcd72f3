package contract

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Rand tests an env.Rand for gross defects. A sound source fails less than once in 10^11 runs.
func Rand(t *testing.T, setup func(*testing.T) env.Rand) {
	const draws = 4096
	draw := func(t *testing.T) []uint64 {
		source, values := setup(t), make([]uint64, draws)
		for i := range values {
			values[i] = source.Uint64()
		}
		return values
	}
	t.Run("ValuesDoNotRepeat", func(t *testing.T) {
		values := draw(t)
		slices.Sort(values)
		require.Equal(t, draws, len(slices.Compact(values)))
	})
	t.Run("EveryBitIsSetAboutHalfTheTime", func(t *testing.T) {
		values := draw(t)
		for bit := range 64 {
			var set uint64
			for _, value := range values {
				set += value >> bit & 1
			}
			require.InDelta(t, draws/2, set, draws/8, "bit %d", bit)
		}
	})
}
