package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
)

// refusal is the one line of a sluice serve that must not start.
func refusal(t *testing.T, directory string, flags ...string) string {
	t.Helper()
	serve := []string{"serve", "--listen", brokerprocess.AnyPort, "--admin", brokerprocess.AnyPort, "--data-dir", directory}
	return execute(t, "", binary(t), append(serve, flags...)...).failed(t, program.Failed)
}

func TestAWrongTierIsOneLineAtTheStart(t *testing.T) {
	t.Parallel()
	r := startRemote(t)
	b := startBroker(t, r.flags()...)
	b.try("kept\n", "produce", "logs").succeeded(t)
	b.admin("tier", "flush")
	require.NoError(t, b.Stop())

	require.Regexp(t, `s3://no-such-bucket.*bucket`, refusal(t, t.TempDir(), r.flags("--tier=s3://no-such-bucket")...))
	require.Contains(t, refusal(t, t.TempDir(), r.flags()...), "belongs to cluster")
	require.Contains(t, refusal(t, b.directory), "give it with --tier")
	require.Contains(t, refusal(t, b.directory, r.flags("--tier="+r.URL("typo"))...), "has no cluster.json")
	require.Contains(t, r.try(t, "tier", "restore", "--data-dir", b.directory).failed(t, program.Failed), b.directory)
	if r.Real {
		serve := r.flags("--listen", brokerprocess.AnyPort, "--admin", brokerprocess.AnyPort, "--data-dir", b.directory)
		ended := execute(t, "", "env", append([]string{"AWS_SECRET_ACCESS_KEY=wrong-secret", binary(t), "serve"}, serve...)...)
		require.Contains(t, ended.failed(t, program.Failed), "credentials")
	}

	b.restart()
	b.try("unharmed\n", "produce", "logs").succeeded(t)
	b.admin("tier", "flush")
	require.Equal(t, "kept\nunharmed\n", r.try(t, "tier", "cat", "logs").succeeded(t))
}

func TestARestoreFencesTheClusterThatStillRuns(t *testing.T) {
	t.Parallel()
	r := startRemote(t)
	old := startBroker(t, r.flags()...)
	old.run("topic", "create", "orders", "--set", "durability=tier")
	old.try("first\n", "produce", "orders").succeeded(t)
	directory := t.TempDir()
	r.try(t, "tier", "restore", "--data-dir", directory).succeeded(t)

	require.NotEqual(t, program.Succeeded, execute(t, "stale\n", binary(t), "produce", "orders", "-b", old.Brokers, "--timeout=1s").status)
	const replaced = "has taken this one's place"
	require.Contains(t, execute(t, "", binary(t), "tier", "flush", "--admin", old.Admin).failed(t, program.Failed), replaced)
	require.Contains(t, old.tierStatus().Problem, replaced)
	require.NoError(t, old.Stop())
	require.Contains(t, refusal(t, old.directory, r.flags()...), replaced)

	old.directory = directory
	old.restart()
	old.try("second\n", "produce", "orders").succeeded(t)
	require.Equal(t, "first\nsecond\n", old.run("consume", "orders"))
}
