package client

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

type listedGroup struct {
	Name        string `json:"name"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

type groupList []listedGroup

func (l groupList) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "STATE", "COORDINATOR")
	for _, group := range l {
		table.Row(group.Name, group.State, group.Coordinator)
	}
	return []*terminal.Table{table}
}

func newGroupListCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List consumer groups",
		Example: "  sluice group list",
		Args:    program.Arguments(),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, _ []string) (report, error) {
			groups, err := admin.ListGroups(ctx)
			if err != nil {
				return nil, err
			}
			list := groupList{}
			for _, group := range groups.Sorted() {
				list = append(list, listedGroup{group.Group, group.State, group.Coordinator})
			}
			return list, nil
		}),
	}
}
