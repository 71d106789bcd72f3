package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

type risks []verbatim[cluster.AtRisk]

func (r risks) tables() []*terminal.Table {
	if len(r) == 0 {
		return sentence("No partition is waiting for it, so nothing more is lost.")
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "LOST-FROM-OFFSET", "WRITTEN-SINCE")
	for _, risk := range r {
		table.Row(risk.fields.Topic, risk.fields.Partition, risk.fields.FirstOffset, timestamp(risk.fields.Since))
	}
	if r[0].fields.NoRoom {
		return slices.Concat(sentence("These partitions lose any records that the tier lacks:"), []*terminal.Table{table},
			sentence("WARNING: no other directory can take them, so they stay unserved until a broker is online with one that can."))
	}
	return append(sentence("These partitions reopen elsewhere, without any records that the tier lacks:"), table)
}

type failure struct {
	*adminPort
	directory   string
	dryRun, yes bool
}

func newBrokerFailCommand(port *adminPort) *cobra.Command {
	f := &failure{adminPort: port}
	command := &cobra.Command{
		Use:   "fail ID",
		Short: "Declare a broker, or one of its directories, lost",
		Long: `Declare a broker that is down lost, or one failed data directory. The partitions that were waiting
for it reopen elsewhere with what the tier has, and 'sluice losses' shows the offsets that they skip.
If the disk does come back, 'sluice salvage' prints those records.

It first prints what will be lost, and warns if no other directory can take the partitions. On a
terminal it then asks, and otherwise it goes on.`,
		Example: `  sluice broker fail 2 --dry-run
  sluice broker fail 2
  sluice broker fail 2 --directory /srv/b --yes`,
		Args: program.Arguments("ID"),
		RunE: onNode(f.run),
	}
	command.Flags().StringVar(&f.directory, "directory", "", "only this `DIR`, as 'sluice broker list' shows it")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "print what would be lost, and change nothing")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	return command
}

func (f *failure) run(command *cobra.Command, id core.NodeID) error {
	// An unset variable in a script must not turn one directory into the whole broker.
	if command.Flags().Changed("directory") && f.directory == "" {
		return program.Usagef("--directory is empty")
	}
	ctx, path := command.Context(), brokerPath(id, "fail")
	lost, err := submit[risks](ctx, f.adminPort, path, order{Directory: f.directory, DryRun: true})
	if err != nil {
		return err
	}
	if err := f.print(command.OutOrStdout(), lost); err != nil || f.dryRun {
		return err
	}
	subject := fmt.Sprint("broker ", id)
	if f.directory != "" {
		subject = f.directory + " on " + subject
	}
	if !f.yes && terminal.Is(command.InOrStdin()) && terminal.Is(command.ErrOrStderr()) {
		fmt.Fprintf(command.ErrOrStderr(), "Declare %s lost? [y/N] ", terminal.Escape(subject))
		if !agrees(ctx, command.InOrStdin()) {
			return errors.New("nothing was changed")
		}
	}
	if lost, err = submit[risks](ctx, f.adminPort, path, order{Directory: f.directory}); err != nil {
		return err
	}
	tell(command, "Declared %s lost, with %s: see 'sluice losses'.", subject, terminal.Count(len(lost), "partition"))
	return nil
}

// agrees takes an interrupt for a no. The read is then left to end with the process.
func agrees(ctx context.Context, keyboard io.Reader) bool {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(keyboard).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return slices.Contains([]string{"y", "yes"}, line)
	case <-ctx.Done():
		return false
	}
}
