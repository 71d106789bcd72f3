package client

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestAnAddressForTheOtherPortIsRefusedAndNotIgnored(t *testing.T) {
	broker := startBroker(t, t.TempDir())
	t.Setenv("SLUICE_ADMIN", broker.AdminAddress())
	t.Setenv("SLUICE_BROKERS", broker.Address())
	execute(t, program.Succeeded, "topic", "create", "logs")
	for line, advice := range map[string]string{
		"topic close logs --brokers " + broker.Address():     "give --admin",
		"group freeze indexer -b " + broker.Address():        "give --admin",
		"topic delete logs --admin " + broker.AdminAddress(): "give --brokers",
	} {
		_, refusal := execute(t, program.Misused, strings.Fields(line)...)
		require.Contains(t, refusal, advice)
	}
	t.Setenv("SLUICE_ADMIN", "")
	_, refusal := execute(t, program.Misused, "topic", "close", "logs")
	require.Contains(t, refusal, "set SLUICE_ADMIN too")
}

func TestASpareAddressIsIgnoredBesideTheNeededOne(t *testing.T) {
	broker, other := startBroker(t, t.TempDir()), startBroker(t, t.TempDir())
	execute(t, program.Succeeded, "topic", "create", "logs", "--admin", other.AdminAddress(), "--brokers", broker.Address())
	execute(t, program.Succeeded, "topic", "close", "logs", "-b", other.Address(), "--admin", broker.AdminAddress())
	execute(t, program.Succeeded, "losses", "--admin", broker.AdminAddress(), "--brokers", other.Address())
	execute(t, program.Misused, "topic", "close", "--admin", broker.AdminAddress(), "--brokers", other.Address())
	help, _ := execute(t, program.Succeeded, "topic", "list", "--help")
	require.NotContains(t, help, "--admin")
}

func TestEveryCommandThatTakesOneAddressTakesBoth(t *testing.T) {
	for commands := Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		if command := commands[0]; command.Runnable() {
			require.Equal(t, command.Flag("brokers") == nil, command.Flag("admin") == nil, command.CommandPath())
		}
	}
}

func TestVariablesNameThePortsUnlessFlagsDo(t *testing.T) {
	broker, other := startBroker(t, t.TempDir()), startBroker(t, t.TempDir())
	t.Setenv("SLUICE_BROKERS", broker.Address())
	t.Setenv("SLUICE_ADMIN", strings.TrimPrefix(broker.AdminAddress(), "127.0.0.1"))
	execute(t, program.Succeeded, "topic", "create", "logs")
	execute(t, program.Succeeded, "topic", "close", "logs")
	execute(t, program.Failed, "topic", "describe", "logs", "--brokers", other.Address())
	execute(t, program.Failed, "topic", "close", "logs", "--admin", other.AdminAddress())
}
