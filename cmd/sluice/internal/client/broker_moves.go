package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

func newBrokerDrainCommand(port *adminPort) *cobra.Command {
	var cancel bool
	command := &cobra.Command{
		Use:   "drain ID",
		Short: "Move a broker's partitions and groups to the others",
		Long: `Move a broker's partitions and groups to the others, and return when it has none. They move
through the tier while clients go on. It gets nothing new until --cancel, and can be switched off.
If it is also a master and is to go for good, run 'sluice master remove' before you stop it.

The broker goes on draining if this command is interrupted. Run it again to wait once more.`,
		Example: `  sluice broker drain 2
  sluice broker drain 2 --cancel`,
		Args: program.Arguments("ID"),
		RunE: onNode(func(command *cobra.Command, id core.NodeID) error {
			state := "draining"
			if cancel {
				state = "online"
			}
			now, err := submit[overview](command.Context(), port, brokerPath(id, "state"), order{State: state})
			if err == nil && !cancel {
				now, err = port.awaitMoves(command, func(o overview) (string, error) { return leftToDrain(o.node(id)) })
			}
			if err != nil {
				return err
			}
			if !cancel && now.node(id).Voter {
				tell(command, "Node %d is also a master. If it is to go for good, run 'sluice master remove %d' before you stop it.", id, id)
			}
			return port.print(command.OutOrStdout(), now)
		}),
	}
	command.Flags().BoolVar(&cancel, "cancel", false, "stop draining, and set it online; what has moved stays where it is")
	return command
}

// leftToDrain fails if waiting cannot help.
func leftToDrain(node cluster.NodeStatus) (string, error) {
	absent := slices.IndexFunc(node.Directories, func(d cluster.DirectoryStatus) bool { return d.State == "absent" && d.Partitions > 0 })
	switch {
	case node.Partitions == 0 && node.GroupPartitions == 0:
		return "", nil
	case !isRunning(node):
		return "", fmt.Errorf("broker %d is %s and still has %s: the drain goes on when it is back, or see 'sluice broker fail'",
			node.ID, node.State, terminal.Count(node.Partitions, "partition"))
	case node.State != "draining" && node.State != "joining":
		return "", errors.New("the drain has been cancelled")
	case absent >= 0:
		return "", fmt.Errorf("broker %d lacks its directory %s: the drain goes on when that is back, or see 'sluice broker fail --directory'",
			node.ID, node.Directories[absent].Name)
	}
	return fmt.Sprintf("Broker %d still has %s and %s.", node.ID, terminal.Count(node.Partitions, "partition"),
		terminal.Count(node.GroupPartitions, "group partition")), nil
}

type plan []verbatim[cluster.Move]

func (p plan) tables() []*terminal.Table {
	if len(p) == 0 {
		return sentence("The load is even, so nothing moves.")
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, move := range p {
		table.Row(move.fields.Topic, move.fields.Partition, move.fields.From, move.fields.To)
	}
	return []*terminal.Table{table}
}

func newRebalanceCommand(port *adminPort) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out the load of the brokers",
		Long: `Move partitions from the busiest data directories to the idlest, and return when none is on its
way. They move through the tier while clients go on. Run it after adding a broker.`,
		Example: `  sluice broker rebalance --dry-run
  sluice broker rebalance`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			moves, err := submit[plan](command.Context(), port, "/v1/cluster/rebalance", order{DryRun: dryRun})
			if err != nil {
				return err
			}
			if err := port.print(command.OutOrStdout(), moves); err != nil || dryRun || len(moves) == 0 {
				return err
			}
			_, err = port.awaitMoves(command, moves.left)
			return err
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print what would move, and move nothing")
	return command
}

func (p plan) left(o overview) (string, error) {
	if o.fields.Moving == 0 {
		return "", nil
	}
	for _, move := range p {
		if node := o.node(move.fields.From); !isRunning(node) {
			return "", fmt.Errorf("broker %d is %s: its partitions move when it is back", node.ID, node.State)
		}
	}
	return terminal.Count(o.fields.Moving, "partition") + " still to move.", nil
}
