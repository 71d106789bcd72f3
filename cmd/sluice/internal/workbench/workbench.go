// Package workbench is the sluice faults command.
package workbench

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/cmd/sluice/internal/powercut"
	"github.com/sluice/sluice/faults"
)

// Command returns sluice faults.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "faults",
		Short: "Measure what flush policies cost and what they lose",
		Example: `  sluice faults list
  sluice faults run power-loss --out report
  sluice faults show raid-levels > mine.toml`,
	}
	command.AddCommand(newRunCommand(), newListCommand(), newShowCommand(), powercut.Command())
	return command
}

func newListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the built-in scenarios",
		Example: "  sluice faults list",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if asJSON {
				return terminal.PrintJSON(command.OutOrStdout(), faults.Builtins())
			}
			table := terminal.NewTable("NAME", "DESCRIPTION")
			for _, builtin := range faults.Builtins() {
				table.Row(builtin.Name, builtin.Description)
			}
			return terminal.Print(command.OutOrStdout(), table)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func newShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Print a built-in scenario, to copy from",
		Example: "  sluice faults show power-loss > mine.toml",
		Args:    program.Arguments("NAME"),
		RunE: func(command *cobra.Command, arguments []string) error {
			var names []string
			for _, builtin := range faults.Builtins() {
				if names = append(names, builtin.Name); builtin.Name == arguments[0] {
					_, err := io.WriteString(command.OutOrStdout(), builtin.Text)
					return err
				}
			}
			return fmt.Errorf("%q is not a built-in scenario: use %s", arguments[0], strings.Join(names, ", "))
		},
	}
}
