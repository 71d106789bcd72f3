package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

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
		Aliases: []string{"ls"},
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

type groupDescription struct {
	Name        string           `json:"name"`
	State       string           `json:"state"`
	Balancer    string           `json:"balancer"`
	Coordinator int32            `json:"coordinator"`
	Lag         int64            `json:"lag"`
	Members     []groupMember    `json:"members"`
	Partitions  []groupPartition `json:"partitions"`
}

type groupMember struct {
	ID       string `json:"id"`
	Instance string `json:"instance_id"`
	Client   string `json:"client_id"`
	Host     string `json:"host"`
}

type groupPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed_offset"`
	End       *int64 `json:"end_offset"`
	Lag       *int64 `json:"lag"`
	Member    string `json:"member"`
}

func (d groupDescription) tables() []*terminal.Table {
	summary := terminal.NewTable()
	summary.Row("Group", d.Name)
	summary.Row("State", d.State)
	summary.Row("Balancer", d.Balancer)
	summary.Row("Coordinator", d.Coordinator)
	summary.Row("Members", len(d.Members))
	summary.Row("Lag", d.Lag)
	partitions := terminal.NewTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER")
	for _, p := range d.Partitions {
		partitions.Row(p.Topic, p.Partition, optional(p.Committed), optional(p.End), optional(p.Lag), p.Member)
	}
	if len(d.Members) == 0 {
		return []*terminal.Table{summary, partitions}
	}
	members := terminal.NewTable("MEMBER", "INSTANCE", "CLIENT", "HOST")
	for _, member := range d.Members {
		members.Row(member.ID, member.Instance, member.Client, member.Host)
	}
	return []*terminal.Table{summary, members, partitions}
}

func newGroupDescribeCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Long: `Show a group's members, offsets and lag. Lag counts offsets, so across a gap that a crash
left it is more than the number of records to read.`,
		Example: `  sluice group describe indexer
  sluice group describe indexer --json | jq .lag`,
		Args: program.Arguments("GROUP"),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, groups []string) (report, error) {
			lags, err := admin.Lag(ctx, groups[0])
			if err != nil {
				return nil, err
			}
			group, found := lags[groups[0]]
			err = cmp.Or(group.DescribeErr, group.FetchErr)
			// Older brokers describe a group that they have never heard of as dead.
			if !found || group.State == "Dead" {
				err = kerr.GroupIDNotFound
			}
			if err != nil {
				return nil, aGroup.refused(groups[0], err, "")
			}
			return describeGroup(group)
		}),
	}
}

// describeGroup returns the whole group, and an error if the lag of some partition is unknown.
func describeGroup(group kadm.DescribedGroupLag) (report, error) {
	description := groupDescription{
		Name: group.Group, State: group.State, Balancer: group.Protocol, Coordinator: group.Coordinator.NodeID,
		Lag: group.Lag.Total(), Members: []groupMember{}, Partitions: []groupPartition{},
	}
	for _, member := range group.Members {
		described := groupMember{ID: member.MemberID, Client: member.ClientID, Host: member.ClientHost}
		if member.InstanceID != nil {
			described.Instance = *member.InstanceID
		}
		description.Members = append(description.Members, described)
	}
	var failure error
	for _, lag := range group.Lag.Sorted() {
		partition := groupPartition{Topic: lag.Topic, Partition: lag.Partition, Committed: known(lag.Commit.At)}
		if lag.Err == nil {
			partition.End, partition.Lag = known(lag.End.Offset), known(lag.Lag)
		} else {
			failure = fmt.Errorf("the lag is incomplete: %w", aTopic.refused(lag.Topic, lag.Err, ""))
		}
		if lag.Member != nil {
			partition.Member = lag.Member.MemberID
		}
		description.Partitions = append(description.Partitions, partition)
	}
	return description, failure
}
