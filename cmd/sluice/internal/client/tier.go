package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

func newTierCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tier",
		Short: "Watch, flush and check the object store, and restore or read from it",
	}
	command.AddCommand(newTierStatusCommand(), newFlushCommand(), newVerifyCommand(), newRestoreCommand(), newCatCommand())
	return command
}

func newFlushCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "flush",
		Short: "Wait until the tier has everything acknowledged so far",
		Long: `Upload now, and return when the tier alone has every record, topic setting and group offset that
any broker acknowledged before. It waits out a backlog or an outage, whatever --timeout says, and tells
its progress on standard error. --json prints the status afterwards.`,
		Example: `  sluice tier flush
  timeout 5m sluice tier flush --admin 127.0.0.1:9644`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := withProgress(command, func(ctx context.Context) error {
				return port.send(ctx, http.MethodPost, "/v1/tier/flush", nil, &struct{}{})
			}, port.uploadProgress); err != nil {
				return err
			}
			status, err := port.tierStatus(command.Context())
			if err != nil {
				return fmt.Errorf("the flush is complete, but the status is unknown: %w", err)
			}
			return port.print(command.OutOrStdout(), flushed{status})
		},
	}
	port.addFlags(command)
	return command
}

type flushed struct{ tierStatus }

func (f flushed) tables() []*terminal.Table {
	return sentence("Everything acknowledged before the flush is in %s.", f.title())
}

func sentence(format string, arguments ...any) []*terminal.Table {
	table := terminal.NewTable()
	table.Row(fmt.Sprintf(format, arguments...))
	return []*terminal.Table{table}
}

func newVerifyCommand() *cobra.Command {
	var port brokerPort
	command := &cobra.Command{
		Use:   "verify",
		Short: "Download and check every block in the tier",
		Long: `Have the broker download every block that is still kept, and check it. The status is 1 if any is
damaged or missing. What has no local copy either is entered in the ledger: see 'sluice losses'.
It takes as long as reading the whole tier does, whatever --timeout says. In a cluster, each broker
checks its own partitions, one after another.`,
		Example: `  sluice tier verify
  sluice tier verify --broker 2 --json`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var found verification
			failure := withProgress(command, func(ctx context.Context) error { return found.gather(ctx, port) }, port.readProgress)
			if failure != nil && found.Blocks == 0 && len(found.Damaged) == 0 {
				return failure
			}
			if err := port.print(command.OutOrStdout(), found); err != nil || failure != nil || len(found.Damaged) == 0 {
				return errors.Join(err, failure)
			}
			return fmt.Errorf("the tier has lost %s of offsets: 'sluice losses' shows those with no local copy either",
				terminal.Count(len(found.Damaged), "range"))
		},
	}
	port.addFlags(command, "`ID` of one broker (default: all)")
	return command
}

type verification core.Verification

// gather goes on past a broker that fails, so that one that is down hides no damage on the others.
func (v *verification) gather(ctx context.Context, port brokerPort) (failures error) {
	brokers := []uint32{port.broker}
	if port.broker == 0 {
		now, err := port.overview(ctx)
		if brokers = nil; err != nil {
			return err
		}
		for _, node := range now.withRole(cluster.BrokerRole) {
			if node.Partitions > 0 {
				brokers = append(brokers, uint32(node.ID))
			}
		}
	}
	v.Damaged = []core.DamagedRange{}
	for _, port.broker = range brokers {
		var part core.Verification
		if err := port.send(ctx, http.MethodPost, port.at("/v1/tier/verify"), nil, &part); ctx.Err() != nil {
			return errInterrupted
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("broker %d: %w", port.broker, err))
		}
		v.Blocks, v.Damaged = v.Blocks+part.Blocks, append(v.Damaged, part.Damaged...)
	}
	return failures
}

func (v verification) tables() []*terminal.Table {
	intact := terminal.Count(v.Blocks, "block")
	if len(v.Damaged) == 0 {
		return sentence("Checked %s, and found no damage.", intact)
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET")
	for _, d := range v.Damaged {
		table.Row(d.Topic, d.Partition, d.FirstOffset, d.LastOffset)
	}
	return append(sentence("Found %s intact, and these offsets damaged or missing:", intact), table)
}
