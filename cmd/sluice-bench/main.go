// Command sluice-bench loads any Kafka-protocol broker, measures it and checks what it returns.
package main

import (
	"errors"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

func main() {
	// franz-go allocates every fetch response anew. Collecting less often leaves more of the
	// machine to the broker.
	debug.SetGCPercent(400)
	program.Main(newRootCommand())
}

func newRootCommand() *cobra.Command {
	var load workload
	var broker target
	var asJSON bool
	var login *kafkaclient.Login
	root := &cobra.Command{
		Use:   "sluice-bench",
		Short: "Load a Kafka-protocol broker, measure it, and check every record",
		Long: `Load a Kafka-protocol broker, measure it, and check that every record comes back once, in
order and intact. The run makes topics and groups of its own, and deletes them afterwards.

The clock and the CPU counters run from the first record until every group has read the last.
With --rate, latency counts from when each record was due, so a stall is not hidden.`,
		Example: `  sluice-bench --brokers 127.0.0.1:9092 --broker-pid 4242
  sluice-bench --rate 140000 --linger 0
  sluice-bench --topics 1000 --partitions 10 --groups 2 --json
  sluice-bench compare --sluice ./sluice
  sluice-bench table --sluice ./sluice`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			broker.addresses = kafkaclient.Brokers(command.Flags())
			if broker.credentials, err = login.Credentials(); err != nil {
				return err
			}
			if err := load.prepare(command.Flags().Changed); err != nil {
				return err
			}
			outcome, err := measure(command.Context(), &load, broker)
			if err != nil {
				return err
			}
			if asJSON {
				err = terminal.PrintJSON(command.OutOrStdout(), outcome)
			} else {
				err = terminal.Print(command.OutOrStdout(), outcome.table())
			}
			return errors.Join(outcome.Check.verdict(), err)
		},
	}
	load.addFlags(root)
	root.PersistentFlags().BoolVar(&asJSON, "json", false, "print JSON")
	flags := root.Flags()
	kafkaclient.AddBrokers(flags)
	flags.IntVar(&broker.process, "broker-pid", 0, "report the CPU and peak memory of process `PID` (Linux)")
	flags.StringVar(&broker.directory, "evict", "", "drop the files under `DIR` from the page cache before reading the --backlog (Linux)")
	flags.BoolVar(&broker.keep, "keep", false, "leave the topics and groups behind")
	login = kafkaclient.AddLogin(flags)
	root.AddCommand(newCompareCommand(&asJSON), newTableCommand(&asJSON), newFloorCommand())
	root.CompletionOptions.DisableDefaultCmd = true
	return root
}
