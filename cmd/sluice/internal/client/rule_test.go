package client

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func TestRulesAndControlsAreSetListedAndRemoved(t *testing.T) {
	broker := startBroker(t, t.TempDir())
	admin := func(status int, line string) string {
		out, messages := execute(t, status, append(strings.Split(line, " "), "--admin", broker.AdminAddress())...)
		return out + messages
	}
	execute(t, program.Succeeded, "topic", "create", "logs", "-b", broker.Address())
	admin(program.Succeeded, "rule set night --group a/b --topic logs --read-rate 1MiB/s --above-lag 500 --during 22:00-06:30 --zone Asia/Shanghai")
	admin(program.Succeeded, "rule set idle --write-rate unlimited --backoff 3=500ms --backoff 20=2s --pause 0s --view-pause 1s --cold-lag 1GiB")
	out := admin(program.Succeeded, "rule list")
	require.Regexp(t, `night +group=a/b topic=logs +22:00-06:30 Asia/Shanghai +read 1 MiB/s above lag 500`, out)
	require.Regexp(t, `idle +\(default\) +always +write unlimited, pause 0s, view pause 1s, back off 500ms after 3 empty, .* cold lag 1 GiB`, out)
	admin(program.Succeeded, "rule delete idle")
	require.JSONEq(t, `[{"name":"night","group":"a/b","topic":"logs","during":["22:00-06:30"],"zone":"Asia/Shanghai","read_rate":1048576,"above_lag":500}]`,
		admin(program.Succeeded, "rule list --json"))

	admin(program.Succeeded, "topic allow logs -g b -g a")
	admin(program.Succeeded, "topic close logs --publishing")
	admin(program.Succeeded, "group bar a/\x1b[2J -t logs")
	require.Regexp(t, `(?s)logs +closed +open +a,b\n.*a/\\x1b\[2J +logs`, admin(program.Succeeded, "topic controls"))
	_, messages := execute(t, program.Failed, "produce", "logs", "-b", broker.Address(), "rule_test.go")
	require.Contains(t, messages, "TOPIC_AUTHORIZATION_FAILED")
	for _, verb := range []string{"bar", "unbar", "freeze"} {
		admin(program.Succeeded, "group "+verb+" ..")
	}
	admin(program.Succeeded, "topic open logs")
	admin(program.Succeeded, "topic allow logs --all")
	require.JSONEq(t, `{"gates":[],"bars":[],"members":[]}`, admin(program.Succeeded, "group unbar a/\x1b[2J --json"))

	for line, words := range map[string]string{
		"rule set a --read-rate 1 --during 08:00-09:00 --zone Mars/Olympus": "is not a time zone",
		"rule set a --read-rate 1 --during 08:00-09:00 --zone Local":        "is not a time zone",
		"rule set a --read-rate 1 --topic lgos":                             `create "lgos" first`,
		"rule delete idle":                                                  "no such rule",
		"group unbar a":                                                     "no such bar",
	} {
		require.Contains(t, admin(program.Failed, line), words)
	}
	for line, words := range map[string]string{
		"rule set a":                          "limits nothing",
		"rule set a --read-rate fast":         "is not a size",
		"rule set a --read-rate 1 --group=":   "give a name",
		"rule set a --pause 1s --during 8-20": "is not a window",
		"rule set a --backoff 1s":             "as in 3=500ms",
		"group bar ":                          "GROUP is empty",
		"topic allow logs":                    "or --all",
	} {
		require.Contains(t, admin(program.Misused, line), words)
	}
}
