package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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
	c := newConnection(command)
	command.AddCommand(newGroupListCommand(c), newGroupDescribeCommand(c), newGroupResetCommand(c), newGroupCloneCommand(c), newGroupDeleteCommand(c))
	command.AddCommand(groupControlCommands()...)
	command.AddCommand(groupBalanceCommands()...)
	return command
}

func newGroupResetCommand(c *connection) *cobra.Command {
	var reset mover
	var topics []string
	command := &cobra.Command{
		Use:   "reset GROUP --to POSITION",
		Short: "Set where a stopped group reads next",
		Long: `Set where a group reads next, in every topic that it has committed to or in each --topic.
The group must have no members.

` + positionHelp,
		Example: `  sluice group reset indexer --to start
  sluice group reset indexer --to 2026-03-01T12:00:00Z --dry-run
  sluice group reset indexer --to 1500 --topic logs --partition 0`,
		Args: program.Arguments("GROUP"),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, groups []string) (report, error) {
			return resetGroup(ctx, admin, groups[0], topics, &reset)
		}),
	}
	reset.addFlags(command, "to", "the next record to read")
	command.Flags().StringSliceVarP(&topics, "topic", "t", nil, "only this `TOPIC` (repeatable)")
	return command
}

func resetGroup(ctx context.Context, admin *kadm.Client, group string, topics []string, reset *mover) (report, error) {
	described, err := admin.DescribeGroups(ctx, group)
	if err != nil {
		return nil, err
	}
	if len(described[group].Members) > 0 && !reset.dryRun {
		return nil, aGroup.refused(group, kerr.NonEmptyGroup, "")
	}
	committed, err := fetchCommitted(ctx, admin, group)
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		if topics = committed.Partitions().Topics(); len(topics) == 0 {
			return nil, fmt.Errorf("group %q has committed to no topic: check its name, or give --topic", group)
		}
	}
	places, err := reset.to.resolve(ctx, admin, topics, reset.only)
	if err != nil {
		return nil, err
	}
	current := func(place place) int64 { return committedIn(committed, place.partitionID) }
	return reset.move(places, current, func(offsets kadm.Offsets) (verdict, error) { return commitOffsets(ctx, admin, group, offsets) })
}

func commitOffsets(ctx context.Context, admin *kadm.Client, group string, offsets kadm.Offsets) (verdict, error) {
	answers, err := admin.CommitOffsets(ctx, group, offsets)
	return func(partition partitionID) (bool, error) {
		answer, found := answers.Lookup(partition.topic, partition.number)
		if errors.Is(answer.Err, kerr.UnknownMemberID) {
			return found, aGroup.refused(group, kerr.NonEmptyGroup, "")
		}
		return found, answer.Err
	}, err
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
