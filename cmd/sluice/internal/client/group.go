package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
)

func newGroupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "group",
		Short: "Inspect, reset, clone and delete consumer groups",
		Example: `  sluice group describe indexer
  sluice group reset indexer --to 2h`,
	}
	c := newConnection()
	command.AddCommand(c.addTo(newGroupListCommand(c), newGroupDescribeCommand(c), newGroupDeleteCommand(c))...)
	command.AddCommand(newGroupResetCommand(), newGroupCloneCommand())
	command.AddCommand(groupControlCommands()...)
	command.AddCommand(groupBalanceCommands()...)
	return command
}

func fetchCommitted(ctx context.Context, admin *kadm.Client, group string) (committed kadm.OffsetResponses, err error) {
	err = kafkaclient.Persist(ctx, func() (err error) {
		committed, err = admin.FetchOffsets(ctx, group)
		return cmp.Or(err, committed.Error())
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil // Some brokers answer so for a group that has never committed.
	}
	return committed, aGroup.refused(group, err, "")
}

// committedIn is -1 for a partition that the group has not committed to.
func committedIn(committed kadm.OffsetResponses, partition partitionID) int64 {
	if offset, found := committed.Lookup(partition.topic, partition.number); found {
		return offset.At
	}
	return -1
}

func newGroupDeleteCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete stopped groups and their offsets",
		Example: "  sluice group delete indexer",
		Args:    program.Arguments("GROUP..."),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, groups []string) (report, error) {
			answers, err := admin.DeleteGroups(ctx, groups...)
			if err != nil {
				return nil, err
			}
			return changeEach(groups, "deleted", answers, func(answer kadm.DeleteGroupResponse) error {
				return aGroup.refused(answer.Group, answer.Err, answer.ErrMessage)
			})
		}),
	}
}
