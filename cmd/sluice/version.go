package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (b build) String() string { return fmt.Sprintf("sluice %s %s %s", b.Version, b.Go, b.Platform) }

// The go command stamps a binary with its tag, or with a version that holds its commit.
func thisBuild() build {
	this := build{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, stamped := debug.ReadBuildInfo(); stamped && info.Main.Version != "" {
		this.Version = info.Main.Version
	}
	return this
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary",
		Example: "  sluice version --json",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			this := thisBuild()
			if asJSON {
				return terminal.PrintJSON(command.OutOrStdout(), this)
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), this)
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
