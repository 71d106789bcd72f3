package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

const drainPoll = 100 * time.Millisecond

func newDrainCommand(port *brokerPort) *cobra.Command {
	var cancel bool
	command := &cobra.Command{
		Use:   "drain DIR",
		Short: "Move a directory's partitions to the others",
		Long: `Move the partitions of a data directory to the others, and return when it holds none. They move
through the tier while clients go on. The directory gets no new ones until --cancel.

The broker goes on draining if this command is interrupted. Run it again to wait once more.

Afterwards the directory can be left out of --data-dir, unless it is the broker's first: that one
still holds the metadata, the consumer groups and the default tier.`,
		Example: `  sluice directory drain /srv/b
  sluice directory drain /srv/b --cancel`,
		Args: program.Arguments("DIR"),
		RunE: func(command *cobra.Command, arguments []string) error {
			if !cancel {
				return port.drain(command, arguments[0])
			}
			listed, err := port.change(command.Context(), "/v1/directories/undrain", arguments[0])
			if err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), listed)
		},
	}
	command.Flags().BoolVar(&cancel, "cancel", false, "stop draining, and place partitions there again")
	return command
}

func (p *brokerPort) drain(command *cobra.Command, name string) error {
	listed, err := p.change(command.Context(), "/v1/directories/drain", name)
	if err != nil {
		return err
	}
	err = withProgress(command, func(ctx context.Context) error {
		for {
			if done, err := listed.drained(name); done || err != nil {
				return err
			}
			err := sleep(ctx, drainPoll)
			if err == nil {
				listed, err = p.directoryNamed(ctx, name)
			}
			if err != nil {
				return fmt.Errorf("%w; the broker has not given up the drain: run this again to wait for it", err)
			}
		}
	}, func(ctx context.Context) string {
		now, err := p.directoryNamed(ctx, name)
		if err != nil || len(now) == 0 {
			return "Waiting for the broker."
		}
		return fmt.Sprintf("%s still holds %s. %s", name, terminal.Count(now[0].fields.partitions(), "partition"), p.uploadProgress(ctx))
	})
	if err != nil {
		return err
	}
	tell(command, "%s holds no partitions. Keep it in --data-dir if it was the broker's first, which holds the metadata.", name)
	return p.print(command.OutOrStdout(), listed)
}

func (p *brokerPort) directoryNamed(ctx context.Context, name string) (listed directories, err error) {
	err = p.call(ctx, http.MethodGet, p.at("/v1/directories"), nil, &listed)
	return listed.only(name), err
}

// drained fails if waiting cannot help. A directory that did not open shows no partitions, whatever it holds.
func (all directories) drained(name string) (bool, error) {
	if len(all) == 0 {
		return false, fmt.Errorf("the broker no longer has %s", name)
	}
	d := all[0].fields
	switch fence := cmp.Or(d.ReadFence, d.WriteFence); {
	case !d.Draining:
		return false, errors.New("the drain has been cancelled")
	case fence != "" && len(d.Stores) == 0, d.ReadFence != "" && d.partitions() > 0:
		return false, fmt.Errorf("%s cannot be read (%s): the drain goes on after 'sluice directory release'", name, fence)
	}
	return d.partitions() == 0, nil
}
