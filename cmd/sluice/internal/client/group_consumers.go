package client

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/admin"
)

type consumerList admin.Consumers

func (l consumerList) tables() []*terminal.Table {
	groups := terminal.NewTable("GROUP", "STATE", "MEMBERS", "LAG", "OLDEST", "IN")
	for _, g := range l.Groups {
		groups.Row(append([]any{g.Name, g.State, g.MemberCount}, lagCells(g.Lag)...)...)
	}
	tables := append([]*terminal.Table{groups}, readerTables(l.Readers)...)
	if len(l.Views) == 0 {
		return tables
	}
	views := terminal.NewTable("VIEW")
	for _, view := range l.Views {
		views.Row(view)
	}
	return append(tables, views)
}

func newTopicConsumersCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "consumers TOPIC",
		Short: "Show who reads a topic, and how far behind",
		Long: `Show the groups that read a topic or a view, and each client that has fetched it in the last five
minutes, whether or not it is in a group.`,
		Example: `  sluice topic consumers logs
  sluice topic consumers logs --json | jq '.readers[] | select(.groups == [])'`,
		Args: oneName("TOPIC"),
		RunE: func(command *cobra.Command, topics []string) error {
			var list consumerList
			if err := port.call(command.Context(), http.MethodGet, "/v1/topics/"+segment(topics[0])+"/consumers", nil, &list); err != nil {
				return err
			}
			if err := port.print(command.OutOrStdout(), list); err != nil || len(list.Silent) == 0 {
				return err
			}
			return fmt.Errorf("brokers %v did not answer, so their groups and readers are missing", list.Silent)
		},
	}
	port.addFlags(command)
	return command
}
