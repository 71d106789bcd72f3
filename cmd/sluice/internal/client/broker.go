package client

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
)

func newBrokerCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "broker",
		Short: "List, tune, drain, fail and remove the brokers of a cluster",
		Long:  "List, tune, drain, fail and remove the brokers of a cluster. --admin may name any of its nodes.",
	}
	port.addFlags(command)
	command.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the nodes with their state, partitions and directories",
		Example: "  sluice broker list --admin 127.0.0.1:9644",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			now, err := port.overview(command.Context())
			if err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), now)
		},
	}, newBrokerSetCommand(&port), newBrokerDrainCommand(&port), newBrokerFailCommand(&port),
		newBrokerRemoveCommand(&port), newRebalanceCommand(&port))
	return command
}

func newBrokerSetCommand(port *adminPort) *cobra.Command {
	command := &cobra.Command{
		Use:   "set ID|all [STATE]",
		Short: "Change a broker's state, or settings of one or all",
		Long: `Change a broker's state or its settings while it runs. Both last through restarts.

States:
  online       it serves everything
  read-only    it refuses writes, and gets no new partitions
  write-only   it refuses reads
  draining     it gives everything to the others; 'sluice broker drain' also waits for that

A broker's own setting wins over that for all, and that over the flag of 'sluice serve'. An
empty value removes a setting.`,
		Example: `  sluice broker set 2 read-only
  sluice broker set 2 --flush stripe --max-exposed age=5s
  sluice broker set all --tier-interval 2s --fence-share 0.2
  sluice broker set 2 online --flush ''`,
		Args: program.Arguments("ID", "[STATE]"),
	}
	flags := command.Flags()
	values := map[string]*string{
		meta.FlushSetting:        flags.String(meta.FlushSetting, "", "flush `POLICY`, as for sluice serve"),
		meta.MaxExposedSetting:   flags.String(meta.MaxExposedSetting, "", "`LIMITS` on what each store may have acknowledged and not synced"),
		meta.TierIntervalSetting: flags.String(meta.TierIntervalSetting, "", "the longest `DURATION` that a record waits for its upload to begin"),
		meta.FenceShareSetting:   flags.String(meta.FenceShareSetting, "", "with all: the greatest `SHARE` of the cluster, 0 to 1, that is fenced for failing disks"),
	}
	command.RunE = func(command *cobra.Command, arguments []string) error {
		settings := map[string]string{}
		for name, value := range values {
			if flags.Changed(name) {
				settings[name] = *value
			}
		}
		now, err := port.set(command, arguments[0], arguments[1:], settings)
		if err != nil {
			return err
		}
		return port.print(command.OutOrStdout(), now)
	}
	return command
}

// set sends the settings first, since only the node can check their values.
func (p *adminPort) set(command *cobra.Command, target string, state []string, settings map[string]string) (now overview, err error) {
	switch {
	case len(state) == 0 && len(settings) == 0:
		return now, program.Usagef("give a state or a setting")
	case len(state) > 0 && !slices.Contains([]string{"online", "read-only", "write-only", "draining"}, state[0]):
		return now, program.Usagef("%q is not a state that can be set: choose online, read-only, write-only or draining", state[0])
	case target == "all" && len(state) > 0:
		return now, program.Usagef("a state is set for one broker at a time")
	case target == "all":
		return p.tune(command.Context(), "/v1/cluster/settings", settings)
	}
	id, err := parseNode(target)
	if err == nil && len(settings) > 0 {
		now, err = p.tune(command.Context(), brokerPath(id, "settings"), settings)
	}
	if err != nil || len(state) == 0 {
		return now, err
	}
	if now, err = submit[overview](command.Context(), p, brokerPath(id, "state"), order{State: state[0]}); err != nil && len(settings) > 0 {
		err = fmt.Errorf("the settings are changed, but not the state: %w", err)
	}
	return now, err
}

func (p *adminPort) tune(ctx context.Context, path string, settings map[string]string) (overview, error) {
	return sendJSON[overview](ctx, p, http.MethodPatch, path, map[string]map[string]string{"settings": settings})
}

func newBrokerRemoveCommand(port *adminPort) *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:   "remove ID",
		Short: "Take a stopped node out of the cluster",
		Long: `Take a node out of the cluster for good, whatever its roles. First drain it, run 'sluice master remove'
if it is a master, and stop it. Its data directories cannot be used again, though its id can.

A node that still has partitions, or may have stranded records, is removed only with --force.`,
		Example: `  sluice broker remove 4
  sluice broker remove 4 --force`,
		Args: program.Arguments("ID"),
		RunE: onNode(func(command *cobra.Command, id core.NodeID) error {
			now, err := submit[overview](command.Context(), port, brokerPath(id, "remove"), order{Force: force})
			if codeOf(err) == "last_copy" {
				return fmt.Errorf("%w: start it and drain it, or give --force", err)
			}
			if err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), now)
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "give up whatever only its disks have")
	return command
}
