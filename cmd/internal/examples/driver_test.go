package examples

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADriverFromAnotherModuleKeepsTheContractAndHoldsTheTier(t *testing.T) {
	t.Parallel()
	output := runIn(t, copyExample(t, "driver"), "go", "test", "-v", "-vet=off", "-buildvcs=false", ".")
	require.Contains(t, output, "--- PASS: TestTheShelfKeepsTheContract/PutNewHasOneWinner")
	require.Contains(t, output, "--- PASS: TestRecordsComeBackFromTheShelfAlone")
}
