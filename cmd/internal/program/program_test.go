package program

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestTheStatusTellsMisuseFromFailure(t *testing.T) {
	const hint = " (see 'tool pet feed --help')\n"
	for line, want := range map[string]struct {
		status  int
		message string
	}{
		"pet feed cat":        {Succeeded, ""},
		"pet":                 {Succeeded, ""},
		"pet feed wolf":       {Failed, "tool: it bit\\x1b[0m; twice\n"},
		"pet feed stone":      {Misused, "tool: not a pet" + hint},
		"pet feed":            {Misused, "tool: missing NAME" + hint},
		"pet feed cat a b":    {Misused, `tool: unexpected argument "b"` + hint},
		"pet feed cat --nope": {Misused, "tool: unknown flag: --nope" + hint},
		"pet fed":             {Misused, `tool: unknown command "fed": did you mean "feed"? (see 'tool pet --help')` + "\n"},
	} {
		failures := map[string]error{"wolf": errors.Join(errors.New("it bit\x1b[0m"), errors.New("twice")), "stone": Usagef("not a pet")}
		root, pet := &cobra.Command{Use: "tool"}, &cobra.Command{Use: "pet"}
		root.AddCommand(pet)
		pet.AddCommand(&cobra.Command{
			Use: "feed", Args: Arguments("NAME", "[FOOD]"),
			RunE: func(_ *cobra.Command, names []string) error { return failures[names[0]] },
		})
		var out, messages strings.Builder
		root.SetOut(&out)
		root.SetErr(&messages)
		root.SetArgs(strings.Fields(line))
		require.Equal(t, want.status, Run(t.Context(), root), line)
		require.Equal(t, want.message, messages.String(), line)
	}
}
