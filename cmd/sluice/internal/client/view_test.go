package client

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestAViewIsMadeReadAndDeleted(t *testing.T) {
	t.Parallel()
	brokers, input := "--brokers="+startBroker(t, t.TempDir()).Address(), filepath.Join(t.TempDir(), "input")
	run := func(status int, arguments ...string) string {
		out, messages := execute(t, status, append(arguments, brokers, "--timeout=1m")...)
		return out + messages
	}
	require.NoError(t, os.WriteFile(input, []byte("us-1:far\neu-1:near\nus-2:far\n"), 0o600))
	run(program.Succeeded, "topic", "create", "events", "-p", "2")
	for _, stream := range []string{"ads", "clicks"} {
		run(program.Succeeded, "produce", "events", input, "-p", "1", "--key-separator", ":", "-H", "stream="+stream)
	}
	run(program.Succeeded, "view", "create", "ads", "--of", "events", "--filter", "headers.stream == 'ads' &&\nkey startsWith 'eu-'")
	run(program.Succeeded, "view", "create", "none", "--of", "events", "--filter", "false", "--visibility", "synced")

	require.Equal(t, "near\n", run(program.Succeeded, "consume", "ads"))
	require.Equal(t, "near\n", run(program.Succeeded, "consume", "ads", "--group", "g"))
	require.Empty(t, run(program.Succeeded, "consume", "ads", "--group", "g"))
	require.Empty(t, run(program.Succeeded, "consume", "ads", "--from", "2"))
	require.Empty(t, run(program.Succeeded, "consume", "none"))
	require.Regexp(t, `\nads +2 +events\n`, run(program.Succeeded, "topic", "list"))
	require.Regexp(t, `(?s)\n *1 .* 0 +2\n.*view.of +events`, run(program.Succeeded, "topic", "describe", "ads"))
	require.Regexp(t, `^NAME.*\nads +events +\w+ +headers.stream.*'eu-'\nnone +events +synced +false\n$`, run(program.Succeeded, "view", "list"))
	require.JSONEq(t, "[]", run(program.Succeeded, "view", "list", "--of", "other", "--json"))

	require.Contains(t, run(program.Failed, "view", "create", "bad", "--of", "events", "--filter", "key == eu"), "line 1, column 8")
	require.Contains(t, run(program.Misused, "view", "create", "bad", "--filter", "true"), "give --of")
	require.Contains(t, run(program.Failed, "produce", "ads", input), "it is a view")
	require.Contains(t, run(program.Failed, "topic", "delete", "events"), "first delete ads, none")
	require.Contains(t, run(program.Failed, "view", "delete", "ads", "events"), `"events" is not a view`)
	run(program.Succeeded, "view", "delete", "ads", "none")
	require.JSONEq(t, "[]", run(program.Succeeded, "view", "list", "--json"))
	require.Contains(t, run(program.Succeeded, "consume", "events"), "near")
}
