package memory_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/internal/units"
)

func TestBufferIsUsedAgainOnlyAfterItsLastUser(t *testing.T) {
	pool := memory.NewPool(units.MiB)
	shared := pool.Take(100_000)
	shared.Retain()
	shared.Release()
	require.NotSame(t, shared, pool.Take(100_000))
	shared.Release()
	require.Same(t, shared, pool.Take(100_001))
}

func TestReturnedBufferCannotBeReleasedOrRetained(t *testing.T) {
	buffer := memory.NewPool(units.MiB).Take(1)
	buffer.Release()
	require.Panics(t, buffer.Release)
	require.Panics(t, buffer.Retain)
}

func TestBufferLargerThanThePoolPassesAloneAndIsNotKept(t *testing.T) {
	pool := memory.NewPool(64 * units.KiB)
	require.True(t, pool.Fits(units.MiB))
	large := pool.Take(units.MiB)
	require.False(t, pool.Fits(1))
	large.Release()
	require.Zero(t, pool.Held())
}

func TestPoolStaysWithinItsLimitAndLendsEachBufferOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool := memory.NewPool(128 * units.KiB)
		var lent []*memory.Buffer
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 100_000)).Draw(t, "sizes") {
			for !pool.Fits(size) {
				at := rapid.IntRange(0, len(lent)-1).Draw(t, "released")
				lent[at].Release()
				lent = slices.Delete(lent, at, at+1)
			}
			buffer := pool.Take(size)
			require.False(t, slices.Contains(lent, buffer))
			require.GreaterOrEqual(t, len(buffer.Bytes), size)
			require.LessOrEqual(t, len(buffer.Bytes), size+max(size/4, env.BlockBytes))
			require.Zero(t, len(buffer.Bytes)%env.BlockBytes)
			require.LessOrEqual(t, pool.Held(), pool.Limit())
			lent = append(lent, buffer)
		}
	})
}
