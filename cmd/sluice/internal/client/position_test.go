package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

func TestAPartitionThatNoBrokerServesIsNamed(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	whole, err := server.Start(t.Context(), testConfig(first, second))
	require.NoError(t, err)
	execute(t, program.Succeeded, "topic", "create", "logs", "-p", "2", "--brokers="+whole.Address())
	require.NoError(t, whole.Stop(t.Context()))
	brokers := "--brokers=" + startBroker(t, first).Address()

	for _, command := range [][]string{{"consume", "logs"}, {"topic", "trim", "logs", "--before=end"}} {
		_, refusal := execute(t, program.Failed, append(command, "--timeout=1s", brokers)...)
		require.Contains(t, refusal, `no broker serves topic "logs" partition 1: see 'sluice status'`)
	}
}
