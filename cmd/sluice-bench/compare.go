package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

func newCompareCommand(asJSON *bool) *cobra.Command {
	var load workload
	var ring arena
	var candidate sluice
	command := &cobra.Command{
		Use:   "compare --sluice BINARY",
		Short: "Run one workload against Sluice and Apache Kafka in turn",
		Long: `Run one workload against Sluice and Apache Kafka in turn, and print medians, spread and ratios.

Sluice starts afresh for each run. Kafka starts once and is warmed up, so that its code is
compiled. All records are deleted between runs. This needs Linux, Java 17 or later, and Maven
for the first download of Kafka.`,
		Example: `  go build ./cmd/sluice && sluice-bench compare --sluice ./sluice
  sluice-bench compare --sluice ./sluice --topics 1000 --partitions 10 --groups 2
  sluice-bench compare --sluice ./sluice --sluice-flag=--memory=256MiB --dir /mnt/array`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := load.prepare(command.Flags().Changed); err != nil {
				return err
			}
			if err := ring.prepare(command); err != nil {
				return err
			}
			candidate.binary = ring.binary
			runs, err := ring.alternate(command.Context(), entrant{sluiceName, &load, candidate.measure}, entrant{kafkaName, &load, nil})
			if err != nil {
				return err
			}
			outcome := summarise(runs[sluiceName], runs[kafkaName])
			if *asJSON {
				return terminal.PrintJSON(command.OutOrStdout(), outcome)
			}
			return terminal.Print(command.OutOrStdout(), outcome.table())
		},
	}
	load.addFlags(command)
	ring.addFlags(command)
	flags := command.Flags()
	flags.StringArrayVar(&candidate.flags, "sluice-flag", nil, "one more `ARGUMENT` for sluice serve (repeatable)")
	flags.BoolVar(&candidate.kill, "kill", false, "after each run, kill Sluice and time its restart")
	flags.DurationVar(&candidate.idle, "idle", 0, "after each run, measure Sluice's CPU for this long with no client")
	flags.BoolVar(&candidate.profile, "loop-share", false, "profile Sluice, and report the share of its CPU that the loop takes")
	return command
}
