package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/units"
)

type directory admin.Directory

func (d directory) state() string {
	var states []string
	note := func(holds bool, state string) {
		if holds && !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	note(d.WriteFence != "", "write-fenced")
	note(d.ReadFence != "", "read-fenced")
	note(d.Draining && d.partitions() > 0, "draining")
	note(d.Draining && d.partitions() == 0, "drained")
	note(d.Degraded, "degraded")
	note(d.Rebuilding, "rebuilding")
	for _, store := range d.Stores {
		note(store.Full, "full")
	}
	return cmp.Or(strings.Join(states, ","), "sound")
}

func (d directory) partitions() (count int) {
	for _, store := range d.Stores {
		count += store.Partitions
	}
	return count
}

type directories []verbatim[directory]

func (all directories) tables() []*terminal.Table {
	states := terminal.NewTable("DIRECTORY", "RAID", "STATE", "CAUSE")
	stores := terminal.NewTable("DIRECTORY", "STORE", "PARTITIONS", "EXPOSED-RECORDS", "EXPOSED-BYTES", "MAX-EXPOSED")
	for _, entry := range all {
		d := entry.fields
		states.Row(d.Name, d.RAID, d.state(), strings.Trim(d.WriteFence+"; "+d.ReadFence, "; "))
		for _, store := range d.Stores {
			stores.Row(d.Name, cmp.Or(store.Topic, "(shared)"), store.Partitions, store.ExposedRecords,
				units.Bytes(store.ExposedBytes).Rounded(), store.MaxExposed)
		}
	}
	return []*terminal.Table{states, stores}
}

// brokerPort is adminPort for a command that any node passes on to one broker.
type brokerPort struct {
	adminPort
	broker uint32
}

func (p *brokerPort) addFlags(command *cobra.Command, usage string) {
	p.adminPort.addFlags(command)
	command.PersistentFlags().Uint32Var(&p.broker, "broker", 0, usage)
}

func (p *brokerPort) at(path string) string {
	if p.broker == 0 {
		return path
	}
	return fmt.Sprintf("%s?broker=%d", path, p.broker)
}

func newDirectoryCommand() *cobra.Command {
	var port brokerPort
	command := &cobra.Command{
		Use:   "directory",
		Short: "Show, add, drain and release a broker's data directories",
	}
	port.addFlags(command, "`ID` of the broker (default: the one at --admin)")
	command.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the data directories with their state and their stores",
		Example: "  sluice directory list\n  sluice directory list --broker 2 --json",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var listed directories
			if err := port.call(command.Context(), http.MethodGet, port.at("/v1/directories"), nil, &listed); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), listed)
		},
	}, &cobra.Command{
		Use:   "release DIR",
		Short: "Put a fenced directory back to work",
		Long: `Lift the fences of a data directory, once its disk is repaired. The broker recovers it as a
restart would, while its other directories go on, and enters what it lost in the ledger.
Write DIR as 'sluice directory list' shows it.`,
		Example: "  sluice directory release /srv/a\n  sluice directory release /srv/a --broker 2",
		Args:    program.Arguments("DIR"),
		RunE:    func(command *cobra.Command, arguments []string) error { return port.release(command, arguments[0]) },
	}, newAddCommand(&port), newDrainCommand(&port))
	return command
}

func newAddCommand(port *brokerPort) *cobra.Command {
	return &cobra.Command{
		Use:   "add DIR",
		Short: "Give a running broker another data directory",
		Long: `Open another data directory, which is created if it is missing. New partitions are placed there
too, and so are those that 'sluice directory drain' moves.

DIR is a path on the broker's machine. Add it to the broker's --data-dir as well: a broker that
starts without it cannot serve its partitions.`,
		Example: "  sluice directory add /srv/c",
		Args:    program.Arguments("DIR"),
		RunE: func(command *cobra.Command, arguments []string) error {
			if port.broker != 0 {
				return program.Usagef("only a broker's own admin port adds a directory: give that as --admin, and leave out --broker")
			}
			added, err := port.change(command.Context(), "/v1/directories", arguments[0])
			if err != nil {
				return err
			}
			tell(command, "Add --data-dir %s to the broker's flags or its config file before its next start.", arguments[0])
			return port.print(command.OutOrStdout(), added)
		},
	}
}

// change asks for something to be done to a directory, and gives that directory as it is afterwards.
func (p *brokerPort) change(ctx context.Context, path, name string) (directories, error) {
	if name == "" {
		return nil, program.Usagef("DIR is empty")
	}
	listed, err := sendJSON[directories](ctx, &p.adminPort, http.MethodPost, p.at(path), map[string]string{"name": name})
	if codeOf(err) == "unknown_directory" {
		return nil, fmt.Errorf("%w: write it as 'sluice directory list' shows it", err)
	}
	return listed.only(name), err
}

func (all directories) only(name string) directories {
	return slices.DeleteFunc(all, func(d verbatim[directory]) bool { return d.fields.Name != name })
}

func (p *brokerPort) release(command *cobra.Command, name string) error {
	listed, err := p.change(command.Context(), "/v1/directories/release", name)
	if err != nil {
		return err
	}
	err = p.print(command.OutOrStdout(), listed)
	for _, d := range listed {
		if fence := cmp.Or(d.fields.WriteFence, d.fields.ReadFence); fence != "" {
			err = errors.Join(err, fmt.Errorf("%s is fenced again: %s", name, fence))
		}
	}
	return err
}
