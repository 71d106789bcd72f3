package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

// The operator only pastes what sluice status suggests.
func TestTheStatusLeadsAnOperatorThroughADeadDisk(t *testing.T) {
	t.Parallel()
	dying := filepath.Join(t.TempDir(), "dying")
	b := startBroker(t, "--tier=file://"+t.TempDir())
	b.admin("directory", "add", dying)
	b.run("topic", "create", "logs", "-p", "2")
	b.try("one\n", "produce", "logs", "--partition", "0").succeeded(t)
	b.try("", "consume", "logs", "--group", "a\x1b[2J", "-n", "1").succeeded(t)
	b.try("", "consume", "logs", "--group", "indexer", "-n", "1").succeeded(t)
	require.Regexp(t, `^Health +ok\n`, b.admin("status"))
	for line, offered := range map[string]string{"topic describe -b " + b.Brokers + " l": "logs\n", "consume logs -b " + b.Brokers + " --group ": "indexer\n",
		"losses --admin " + b.Admin + " ": "logs\n", "broker drain --admin " + b.Admin + " ": "1\n", "topic create -b " + b.Brokers + " ": ""} {
		require.Equal(t, offered+":4\n", execute(t, "", binary(t), strings.Split("__complete "+line, " ")...).succeeded(t), line)
	}

	require.NoError(t, b.Stop())
	require.Contains(t, b.tryAdmin("status").failed(t, program.Failed), "no admin port answers")
	require.NoError(t, os.RemoveAll(dying))
	b.flags = append(b.flags, "--data-dir="+dying) // An empty disk, where the dead one was.
	b.restart()
	follow := func(status int, verbs string) (last string) {
		verdict := b.tryAdmin("status")
		require.Equal(t, status, verdict.status, verdict.out)
		require.Empty(t, verdict.messages)
		suggested := regexp.MustCompile(`(?m)^ +sluice (`+verbs+` .*)$`).FindAllStringSubmatch(verdict.out, -1)
		require.Len(t, suggested, 2, verdict.out)
		for _, command := range suggested {
			last += execute(t, "", binary(t), strings.Fields(command[1])...).succeeded(t)
		}
		return last
	}
	follow(4, "broker fail")
	require.Contains(t, b.tryAdmin("losses", "--acknowledge").failed(t, program.Misused), "--through")
	require.Contains(t, b.tryAdmin("losses", "--acknowledge", "--id", "9").failed(t, program.Failed), "no entry 9")
	require.Contains(t, b.tryAdmin("losses", "other", "--acknowledge", "--id", "1").failed(t, program.Failed), "none was acknowledged")
	require.Regexp(t, `(?s)SEND-AGAIN +FROM +TO\nlogs +20.*Acknowledged now +1\nStill new +0\n`, follow(3, "losses"))
	require.Contains(t, b.admin("status", "--json"), `"health":"ok"`)
	require.Regexp(t, `\n1 +logs .* failover .* acknowledged\n`, b.admin("losses"))
	require.JSONEq(t, "[]", b.admin("losses", "--new", "--json"))
}
