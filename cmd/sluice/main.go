// Command sluice is the broker and its command-line client.
package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/sluice/internal/client"
	"github.com/sluice/sluice/cmd/sluice/internal/doctor"
	"github.com/sluice/sluice/cmd/sluice/internal/inspect"
	"github.com/sluice/sluice/cmd/sluice/internal/serve"
	"github.com/sluice/sluice/cmd/sluice/internal/simulate"
	"github.com/sluice/sluice/cmd/sluice/internal/workbench"
)

func main() { program.Main(newRootCommand()) }

// A command returns its error from RunE and stops when its context is cancelled. Package
// program prints the error and chooses the exit status.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "A Kafka-protocol broker for logs, metrics and events on cheap machines",
		Example: `  sluice serve
  sluice produce logs app.log
  sluice consume logs
  sluice status`,
	}
	root.AddCommand(serve.Command(), serve.ConfigCommand(), serve.SecretCommand())
	root.AddCommand(client.Commands()...)
	root.AddCommand(simulate.Command())
	root.AddCommand(doctor.Command(), inspect.Command())
	root.AddCommand(workbench.Command())
	root.AddCommand(newVersionCommand())
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Version}}\n")
	addHelp(root)
	return root
}
