package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
)

func eachCommand(parent *cobra.Command, visit func(*cobra.Command)) {
	for _, command := range parent.Commands() {
		if command.Name() != "help" && command.Name() != "completion" {
			visit(command)
			eachCommand(command, visit)
		}
	}
}

var shellWord = regexp.MustCompile(`(?:\$?'[^']*'|"[^"]*"|[^\s'"])+`)

// invocations gives the arguments of each call of sluice in some lines of shell.
func invocations(script string) (all [][]string) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		for words := shellWord.FindAllString(line, -1); slices.Contains(words, "sluice"); {
			words = words[slices.Index(words, "sluice")+1:]
			var arguments []string
			for ; len(words) > 0 && !strings.ContainsAny(words[0][:1], "|<>#&;"); words = words[1:] {
				arguments = append(arguments, strings.Trim(strings.TrimPrefix(words[0], "$"), `'"`))
			}
			all = append(all, arguments)
		}
	}
	return all
}

func TestEveryCommandHasExamplesThatParseAndPrintsJSON(t *testing.T) {
	// One prints a log, and the others files for sluice faults to read.
	withoutJSON := []string{"sluice serve", "sluice trace record", "sluice faults show"}
	manual, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	eachCommand(newRootCommand(), func(command *cobra.Command) {
		path, shown := command.CommandPath(), false
		for _, arguments := range invocations(command.Example) {
			called, rest, err := newRootCommand().Find(arguments)
			require.NoError(t, err, path)
			if assert.NoError(t, called.ParseFlags(rest), "%s: %q", path, arguments) {
				assert.NoError(t, called.ValidateArgs(called.Flags().Args()), "%s: %q", path, arguments)
				assert.NoError(t, called.ValidateRequiredFlags(), "%s: %q", path, arguments)
			}
			shown = shown || strings.HasPrefix(called.CommandPath(), path)
		}
		assert.True(t, shown, "%s has no example of itself", path)
		assert.NotEmpty(t, command.Short, path)
		assert.True(t, command.HasSubCommands() || command.Flag("json") != nil || slices.Contains(withoutJSON, path), "%s has no --json", path)
		if !command.Parent().HasParent() {
			assert.True(t, command.GroupID != "" || command.Name() == "version", "%s is in no section of the help", path)
			assert.True(t, strings.Contains(string(manual), "`"+command.Name()+"`"), "docs/cli.md does not list %s", path)
		}
	})
}

func TestAMistakeInHelpOrCompletionIsNoSuccess(t *testing.T) {
	for _, arguments := range [][]string{{"help", "topic", "craete"}, {"completion", "bsh"}} {
		require.Contains(t, execute(t, "", binary(t), arguments...).failed(t, program.Misused), "unknown command")
	}
	require.Contains(t, execute(t, "", binary(t), "completion", "bash").succeeded(t), "__start_sluice")
	require.Equal(t, execute(t, "", binary(t), "version").succeeded(t), execute(t, "", binary(t), "--version").succeeded(t))
}
