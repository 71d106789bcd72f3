package core_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
)

func TestVerifyDoesNotTrustWhatIsInMemory(t *testing.T) {
	for _, damage := range tierDamages {
		s, _, keys := spoilable(t, tiered)
		require.Empty(t, s.verify().Damaged)
		damage.strike(s, keys)
		require.Equal(t, []core.DamagedRange{{Topic: orders.topic, FirstOffset: damage.first, LastOffset: damage.last}}, s.verify().Damaged, damage.name)
	}
}
