package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/io/server"
)

// offline is the flags of the commands that use the tier with no broker.
type offline struct {
	common
	config server.Config
}

func newOffline(command *cobra.Command) *offline {
	o := &offline{config: server.DefaultConfig()}
	// What goes wrong is the command's error, and need not be logged as well.
	o.config.Log = slog.New(slog.DiscardHandler)
	flags := command.Flags()
	flags.StringVar(&o.config.Tier.URL, "tier", "", "`URL` of the object store, s3://BUCKET/PREFIX or file:///DIR")
	flags.StringVar(&o.config.Tier.S3Endpoint, "s3-endpoint", "", "`URL` of an S3 store other than Amazon's")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	return o
}

// resolve reads the variables of the flags that the command shares with sluice serve.
func (o *offline) resolve(command *cobra.Command, more ...string) error {
	for _, name := range append(more, "tier", "s3-endpoint") {
		if err := program.ReadVariable(command.Flags().Lookup(name)); err != nil {
			return program.Usagef("%w", err)
		}
	}
	if o.config.Tier.URL == "" {
		return program.Usagef("name the object store with --tier")
	}
	if err := o.config.Check(); err != nil {
		return program.Usagef("%w", err)
	}
	return o.config.Tier.CheckFolder()
}

func newRestoreCommand() *cobra.Command {
	var older bool
	command := &cobra.Command{
		Use:   "restore",
		Short: "Prepare an empty data directory from the tier",
		Long: `Prepare an empty data directory from the tier, with every topic, setting and group offset that it
has. No records are copied: a broker started there, with the same --tier, serves them from the tier.

This fences the cluster that wrote the tier: if that still runs, it can never upload again. New
records get offsets far beyond any that it may have used, and 'sluice losses' shows the gaps.

--tier, --s3-endpoint, --data-dir and --node-id may come from the variables that 'sluice serve' reads.`,
		Example: `  sluice tier restore --tier s3://logs/prod --data-dir /srv/a
  sluice serve --tier s3://logs/prod --data-dir /srv/a`,
		Args: program.Arguments(),
	}
	o, flags := newOffline(command), command.Flags()
	flags.StringArrayVar(&o.config.DataDirs, "data-dir", nil, "the empty `DIR` to prepare; repeat it as for sluice serve")
	flags.Int32Var((*int32)(&o.config.Node), "node-id", int32(o.config.Node), "the id of the node that will use it")
	flags.BoolVar(&older, "accept-older", false, "if the latest metadata is damaged, take the latest that is not, and lose what came after")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := o.resolve(command, "data-dir", "node-id"); err != nil {
			return err
		}
		found, err := server.Restore(command.Context(), o.config, server.RestoreOptions{AcceptOlder: older})
		switch {
		case errors.Is(err, cluster.ErrJournalDamaged):
			return fmt.Errorf("%w: --accept-older restores the latest metadata that can be read, and loses what came after", err)
		case errors.Is(err, context.Canceled):
			return fmt.Errorf("%w, and the old cluster may be fenced already: run it again on an empty directory", errInterrupted)
		case err != nil:
			return err
		}
		tell(command, "Start the broker with the same --data-dir and --tier.")
		return o.print(command.OutOrStdout(), restored(found))
	}
	return command
}

type restored cluster.Restored

func (r restored) tables() []*terminal.Table {
	return sentence("Restored %s with %s of cluster %s, as they were at %s.",
		terminal.Count(r.Topics, "topic"), terminal.Count(r.Partitions, "partition"), r.Cluster, timestamp(r.Journaled))
}

func newCatCommand() *cobra.Command {
	var selection core.Selection
	var from, to moment
	chosen := formatLines
	command := &cobra.Command{
		Use:   "cat TOPIC",
		Short: "Print a topic's records from the tier alone",
		Long: `Print the records that the tier has of a topic, partition by partition, as 'sluice consume' does.
It needs no broker, disturbs none that runs, and changes nothing. Damage is passed over, and named
at the end with status 1.

A TIME is like 2026-03-01T12:00:00Z, or an age like 2h. --tier and --s3-endpoint may come from
the variables that 'sluice serve' reads.`,
		Example: `  sluice tier cat logs --tier s3://logs/prod --from 2h --to 1h
  sluice tier cat logs --tier file:///mnt/tier --partition 3 --json`,
		Args: program.Arguments("TOPIC"),
	}
	o, flags := newOffline(command), command.Flags()
	flags.Var(&from, "from", "only records of this time or later")
	flags.Var(&to, "to", "only records before this time")
	flags.Int32SliceVarP(&selection.Partitions, "partition", "p", nil, "only partition `N` (repeatable)")
	flags.Var(&chosen, "format", "lines, raw, table or json")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		if err := cmp.Or(chosen.reconcile(o.asJSON, flags.Changed("format")), o.resolve(command)); err != nil {
			return err
		}
		selection.Topic, selection.From, selection.To = arguments[0], from.time(), to.time()
		selection.Partitions = slices.Compact(slices.Sorted(slices.Values(selection.Partitions)))
		if !selection.To.IsZero() && !selection.From.Before(selection.To) {
			return program.Usagef("--from %s is not before --to %s", &from, &to)
		}
		return o.cat(command.Context(), selection, newRecordPrinter(command.OutOrStdout(), chosen))
	}
	return command
}

func (o *offline) cat(ctx context.Context, selection core.Selection, printer *recordPrinter) error {
	err := server.ReadTier(ctx, o.config, selection, func(r core.Record) error { return printer.printStored(selection.Topic, r) })
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	return cmp.Or(printer.Flush(), err)
}

// moment is a position that is a time.
type moment struct{ position }

func (m *moment) Set(text string) error {
	if m.position.Set(text) != nil || m.Kind != mark.AtTime {
		return errors.New("write a time like 2026-03-01T12:00:00Z or an age like 2h")
	}
	return nil
}

func (*moment) Type() string { return "TIME" }

// time is zero if the flag was not given.
func (m *moment) time() time.Time {
	if m.text == "" {
		return time.Time{}
	}
	return time.UnixMilli(m.Number)
}
