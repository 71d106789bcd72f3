package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestASettingWithoutEffectIsShownAsIgnored(t *testing.T) {
	t.Setenv("SLUICE_BROKERS", startBroker(t, t.TempDir()).Address())
	execute(t, program.Succeeded, "topic", "create", "logs", "--set", "min.insync.replicas=2", "--set", "retention.ms=5000")
	out, _ := execute(t, program.Succeeded, "topic", "describe", "logs")
	require.Regexp(t, `(?m)^min.insync.replicas +2 +topic +ignored$`, out)
	require.Regexp(t, `(?m)^retention.ms +5000 +topic +-$`, out)
	out, _ = execute(t, program.Succeeded, "topic", "describe", "logs", "--json")
	require.Contains(t, out, `{"name":"min.insync.replicas","value":"2","source":"topic","ignored":true}`)
	require.Contains(t, out, `{"name":"retention.ms","value":"5000","source":"topic","ignored":false}`)
}

func TestAddingPartitionsIsSafeToRepeat(t *testing.T) {
	t.Setenv("SLUICE_BROKERS", startBroker(t, t.TempDir()).Address())
	execute(t, program.Succeeded, "topic", "create", "logs")
	for range 2 {
		out, _ := execute(t, program.Succeeded, "topic", "add-partitions", "logs", "--total", "3")
		require.Regexp(t, `logs +has 3 partitions`, out)
	}
	_, refusal := execute(t, program.Failed, "topic", "add-partitions", "logs", "--total", "2")
	require.Contains(t, refusal, "has 3 already")
	execute(t, program.Misused, "topic", "add-partitions", "logs")
}
