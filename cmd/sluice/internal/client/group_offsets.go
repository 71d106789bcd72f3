package client

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/admin"
)

// groupMoves is a group's offsets before and after a reset or a clone.
type groupMoves []verbatim[admin.Move]

func (all groupMoves) tables() []*terminal.Table {
	table := terminal.NewTable("TOPIC", "PARTITION", "FROM", "TO", "RECORDS")
	for _, entry := range all {
		move := entry.fields
		table.Row(move.Topic, move.Partition, optional(move.From), move.To, move.Records)
	}
	return []*terminal.Table{table}
}

// steering is the body of a reset or a clone.
type steering struct {
	To         string   `json:"to"`
	Topics     []string `json:"topics,omitzero"`
	Partitions []int32  `json:"partitions,omitzero"`
	Overwrite  bool     `json:"overwrite,omitzero"`
	DryRun     bool     `json:"dry_run,omitzero"`
}

func (s *steering) addFlags(command *cobra.Command) {
	command.Flags().StringSliceVarP(&s.Topics, "topic", "t", nil, "only this `TOPIC` (repeatable)")
	command.Flags().BoolVar(&s.DryRun, "dry-run", false, "print what would change, and change nothing")
}

func (s *steering) send(command *cobra.Command, port *adminPort, group string) error {
	moves, err := sendJSON[groupMoves](command.Context(), port, http.MethodPost, "/v1/groups/"+segment(group)+"/"+command.Name(), s)
	if codeOf(err) == "exists" {
		return fmt.Errorf("%w with --overwrite", err)
	}
	if err != nil {
		return err
	}
	return port.print(command.OutOrStdout(), moves)
}

func newGroupResetCommand() *cobra.Command {
	var port adminPort
	var reset steering
	var to position
	command := &cobra.Command{
		Use:   "reset GROUP --to POSITION",
		Short: "Set where a stopped group reads next",
		Long: `Set where a group reads next, in every topic that it has committed to or in each --topic.
The group must have no members.

` + positionHelp,
		Example: `  sluice group reset indexer --to start
  sluice group reset indexer --to 2026-03-01T12:00:00Z --dry-run
  sluice group reset indexer --to 1500 --topic logs --partition 0`,
		Args: oneName("GROUP"),
		RunE: func(command *cobra.Command, groups []string) error {
			reset.To = to.String()
			return reset.send(command, &port, groups[0])
		},
	}
	port.addFlags(command)
	reset.addFlags(command)
	command.Flags().Var(&to, "to", "the next record to read")
	command.Flags().Int32SliceVarP(&reset.Partitions, "partition", "p", nil, "only partition `N` (repeatable)")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return command
}

func newGroupCloneCommand() *cobra.Command {
	var port adminPort
	var clone steering
	command := &cobra.Command{
		Use:   "clone GROUP TO",
		Short: "Give another group the offsets of this one",
		Long: `Copy a group's offsets, as they are at one moment, to another group. GROUP may go on
reading, and TO must have no members.`,
		Example: `  sluice group clone indexer indexer-v2
  sluice group clone indexer audit --topic logs --overwrite --dry-run`,
		Args: program.Arguments("GROUP", "TO"),
		RunE: func(command *cobra.Command, groups []string) error {
			if clone.To = groups[1]; groups[0] == "" || clone.To == "" || clone.To == groups[0] {
				return program.Usagef("name two different groups")
			}
			return clone.send(command, &port, groups[0])
		},
	}
	port.addFlags(command)
	clone.addFlags(command)
	command.Flags().BoolVar(&clone.Overwrite, "overwrite", false, "replace offsets that TO has already")
	return command
}
