// Package powercut is the command that runs package rig on Sluice or on Apache Kafka.
package powercut

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/rig"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/disk"
)

var levels = []string{"memory", "written", "synced"}

type options struct {
	config                    rig.Config
	levels                    []string
	binary, flush, maxExposed string
	io                        disk.Mode
	kafkaScript               string
	kafkaPorts                []string
	asJSON                    bool
}

// Command returns sluice faults rig.
func Command() *cobra.Command {
	o := &options{config: rig.DefaultConfig(), io: disk.Direct}
	command := &cobra.Command{
		Use:   "rig",
		Short: "Cut the power under a real broker, on a loop device, and count what is lost",
		Long: `Run a real broker on a file system that is made for the purpose on a loop device. Under load,
shut that file system down without a flush and kill the broker. Then mount it again, restart
the broker, and compare what can be read with what was acknowledged. No other file system is
ever cut. It needs Linux and root.

The exit status is 1 if Sluice broke a promise: it lost a synced record, lost more than the cap,
left a loss out of the ledger, gave an offset twice, or did not come back.`,
		Example: `  sudo sluice faults rig
  sudo sluice faults rig --file-system xfs --levels synced --cuts 200
  sudo sluice faults rig --flush every:records=1000 --max-exposed records=1020
  sudo sluice faults rig --kafka cmd/sluice-bench/kafka.sh`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			return o.run(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags, c := command.Flags(), &o.config
	flags.SortFlags = false
	flags.IntVar(&c.Cuts, "cuts", c.Cuts, "cuts for each level")
	flags.StringSliceVar(&o.levels, "levels", levels, "durability `LEVELS` to test, with commas between")
	flags.StringVar(&c.FileSystem, "file-system", c.FileSystem, "file system `TYPE`: ext4 or xfs")
	flags.StringVar(&c.Scratch, "dir", "", "`DIR` for the loop device's file (default: the temporary folder)")
	flags.IntVar(&c.RecordsPerSecond, "rate", c.RecordsPerSecond, "records a second")
	flags.Var((*units.Bytes)(&c.RecordBytes), "record-size", "size of each record")
	flags.IntVar(&c.Partitions, "partitions", c.Partitions, "partitions of the topic")
	flags.DurationVar(&c.Load, "load", c.Load, "longest load before a cut, which falls in the second half of it")
	flags.Uint64Var(&c.Seed, "seed", c.Seed, "picks the instants of the cuts")
	flags.StringVar(&o.binary, "sluice", "", "`BINARY` of another build of sluice to test (default: this one)")
	flags.Var(&o.io, "io", "the broker's I/O: direct or buffered")
	flags.StringVar(&o.flush, "flush", flush.Default, "the broker's flush `POLICY`")
	flags.StringVar(&o.maxExposed, "max-exposed", flush.DefaultCap().String(), "the broker's cap, as `LIMITS`")
	flags.StringVar(&o.kafkaScript, "kafka", "", "test Apache Kafka with its defaults instead, started by this kafka.sh `SCRIPT`")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON, with every cut")
	for _, sluiceOnly := range []string{"levels", "sluice", "io", "flush", "max-exposed"} {
		command.MarkFlagsMutuallyExclusive("kafka", sluiceOnly)
	}
	return command
}

func (o *options) run(ctx context.Context, out, progress io.Writer) error {
	subjects, err := o.subjects()
	if err = errors.Join(err, o.config.Check()); err != nil {
		return program.Usagef("%w", err)
	}
	result := o.newReport()
	for _, s := range subjects {
		done := 0
		o.config.Progress = func(cut rig.Cut) {
			done++
			fmt.Fprintf(progress, "%s, cut %d of %d: %s\n", s.name, done, o.config.Cuts, describe(cut))
		}
		cuts, err := rig.Run(ctx, o.config, s.Subject)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", err)
		}
		if err != nil {
			return err
		}
		result.Rows = append(result.Rows, newRow(s, cuts))
	}
	if o.asJSON {
		err = terminal.PrintJSON(out, result)
	} else {
		err = result.print(out)
	}
	if slices.ContainsFunc(result.Rows, func(r row) bool { return r.Verdict == broken }) {
		err = errors.Join(err, errors.New("a promise was broken"))
	}
	return err
}

func describe(cut rig.Cut) string {
	if cut.Failure != "" {
		return "it did not come back: " + terminal.Escape(cut.Failure)
	}
	return fmt.Sprintf("%d acknowledged, %d lost", cut.Acknowledged, cut.Lost)
}
