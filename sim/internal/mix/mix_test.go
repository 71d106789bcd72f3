package mix

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
)

func TestEveryMixIsAValidConfiguration(t *testing.T) {
	for seed := range uint64(2000) {
		require.NoError(t, Draw(rand.New(rand.NewPCG(seed, 0))).Node.Check(), "draw %d", seed)
	}
}

func TestOnlyTheKeeperAndTheMobCrowdTheSmallestCoordinator(t *testing.T) {
	var busy int
	for seed := range uint64(2000) {
		m := Draw(rand.New(rand.NewPCG(seed, 0)))
		if w := m.Workload; w.Subscribers > 0 && w.Members > 1 && !w.Keeper && !w.Mob {
			busy++
			require.Greater(t, m.Node.MemoryBytes, int64(units.MiB), "draw %d", seed)
		}
	}
	require.Positive(t, busy)
}
