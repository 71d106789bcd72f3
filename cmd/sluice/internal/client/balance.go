package client

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// frozenGroups lists those of the whole cluster.
type frozenGroups struct {
	verbatim[struct {
		Frozen []string `json:"frozen_groups"`
	}]
}

func (f frozenGroups) tables() []*terminal.Table {
	table := terminal.NewTable("FROZEN-GROUP")
	for _, group := range f.fields.Frozen {
		table.Row(group)
	}
	return []*terminal.Table{table}
}

func groupBalanceCommands() []*cobra.Command {
	frozen := &cobra.Command{Use: "frozen", Short: "List the groups whose assignment is frozen", Example: "  sluice group frozen", Args: program.Arguments()}
	return []*cobra.Command{
		newBalanceCommand("freeze", "Take no partition from a group's members",
			`Take no partition from a group's members until it is unfrozen. Partitions without an owner are
still given out. A classic group turns new members away, and still rebalances when one leaves.
The group need not exist yet.`),
		newBalanceCommand("unfreeze", "Let a frozen group rebalance again", ""),
		newGroupRebalanceCommand(),
		printingFrozen(frozen, http.MethodGet, func([]string) string { return "/v1/frozen-groups" }),
	}
}

func newGroupRebalanceCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "rebalance GROUP",
		Short: "Have a group rebalance once, even if it is frozen",
		Long: `Have a group rebalance once, even if it is frozen. That begins at the next heartbeat of a member,
and 'sluice group describe' shows the outcome. A group that the broker balances moves only the
partitions that it must, which may be none.`,
		Example: "  sluice group rebalance indexer",
		Args:    oneName("GROUP"),
		RunE: func(command *cobra.Command, groups []string) error {
			if err := port.call(command.Context(), http.MethodPost, "/v1/groups/"+segment(groups[0])+"/rebalance", nil, new(struct{})); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), changes{{groups[0], "asked to rebalance"}})
		},
	}
	port.addFlags(command)
	return command
}

func newBalanceCommand(verb, short, long string) *cobra.Command {
	command := &cobra.Command{Use: verb + " GROUP", Short: short, Long: long, Example: "  sluice group " + verb + " indexer", Args: oneName("GROUP")}
	return printingFrozen(command, http.MethodPost, func(groups []string) string { return "/v1/groups/" + segment(groups[0]) + "/" + verb })
}

func printingFrozen(command *cobra.Command, method string, path func(arguments []string) string) *cobra.Command {
	var port adminPort
	port.addFlags(command)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		var now frozenGroups
		if err := port.call(command.Context(), method, path(arguments), nil, &now); err != nil {
			return err
		}
		return port.print(command.OutOrStdout(), now)
	}
	return command
}
