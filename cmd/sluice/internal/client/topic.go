package client

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// brokersChoice leaves a number of partitions or replicas to the broker.
const brokersChoice = -1

func newTopicCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "topic",
		Short: "Create, inspect, change and delete topics",
		Example: `  sluice topic create logs --partitions 8
  sluice topic describe logs`,
	}
	c := newConnection()
	command.AddCommand(c.addTo(newTopicCreateCommand(c), newTopicListCommand(c), newTopicDescribeCommand(c), newTopicAlterCommand(c),
		newAddPartitionsCommand(c), newTopicTrimCommand(c), newTopicDeleteCommand(c), newTopicArchiveCommand(c))...)
	command.AddCommand(newTopicConsumersCommand(), newTopicPromoteCommand())
	command.AddCommand(topicControlCommands()...)
	return command
}

func newTopicCreateCommand(c *connection) *cobra.Command {
	var partitions int32
	var settings kafkaclient.Pairs
	command := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics",
		Example: `  sluice topic create logs
  sluice topic create orders payments -p 16 --set durability=synced --set retention.ms=86400000`,
		Args: program.Arguments("TOPIC..."),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
			return createTopics(ctx, admin, topics, partitions, settings.Settings(), "created")
		}),
	}
	command.Flags().Int32VarP(&partitions, "partitions", "p", brokersChoice, "number of partitions, or -1 for the broker's default")
	command.Flags().Var(&settings, "set", "a topic setting (repeatable)")
	return command
}

func createTopics(ctx context.Context, admin *kadm.Client, topics []string, partitions int32, settings map[string]*string, result string) (report, error) {
	answers, err := admin.CreateTopics(ctx, partitions, brokersChoice, settings, topics...)
	if err != nil {
		return nil, err
	}
	return changeEach(topics, result, answers, func(answer kadm.CreateTopicResponse) error {
		return aTopic.refused(answer.Topic, answer.Err, answer.ErrMessage)
	})
}

func newTopicAlterCommand(c *connection) *cobra.Command {
	var set kafkaclient.Pairs
	var unset []string
	command := &cobra.Command{
		Use:   "alter TOPIC...",
		Short: "Change some settings of topics, and leave the rest",
		Example: `  sluice topic alter logs --set retention.bytes=1073741824
  sluice topic alter logs --unset retention.bytes`,
		Args: program.Arguments("TOPIC..."),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
			var edits []kadm.AlterConfig
			for _, pair := range set {
				edits = append(edits, kadm.AlterConfig{Op: kadm.SetConfig, Name: pair.Name, Value: &pair.Value})
			}
			for _, name := range unset {
				edits = append(edits, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
			}
			list, err := admin.AlterTopicConfigs(ctx, edits, topics...)
			if err != nil {
				return nil, err
			}
			answers := map[string]kadm.AlterConfigsResponse{}
			for _, answer := range list {
				answers[answer.Name] = answer
			}
			return changeEach(topics, "altered", answers, func(answer kadm.AlterConfigsResponse) error {
				return aTopic.refused(answer.Name, answer.Err, answer.ErrMessage)
			})
		}),
	}
	command.Flags().Var(&set, "set", "a setting to change (repeatable)")
	command.Flags().StringArrayVar(&unset, "unset", nil, "`NAME` of a setting to return to its default (repeatable)")
	command.MarkFlagsOneRequired("set", "unset")
	return command
}

func newAddPartitionsCommand(c *connection) *cobra.Command {
	var total int32
	command := &cobra.Command{
		Use:   "add-partitions TOPIC... --total N",
		Short: "Add partitions to topics",
		Long: `Add partitions until each topic has N, so that running it again changes nothing. Records stay
where they are, and a key may map to another partition from now on. Partitions cannot be removed.`,
		Example: "  sluice topic add-partitions logs --total 8",
		Args:    program.Arguments("TOPIC..."),
		PreRunE: func(*cobra.Command, []string) error {
			if total < 1 {
				return errors.New("give --total, the number of partitions to end with, of at least 1")
			}
			return nil
		},
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
			before, err := describeTopics(ctx, admin, topics)
			if err != nil {
				return nil, err
			}
			answers, err := admin.UpdatePartitions(ctx, int(total), topics...)
			if err != nil {
				return nil, err
			}
			return changeEach(topics, "has "+terminal.Count(total, "partition"), answers, func(answer kadm.CreatePartitionsResponse) error {
				if errors.Is(answer.Err, kerr.InvalidPartitions) && len(before[answer.Topic].Partitions) == int(total) {
					return nil
				}
				return aTopic.refused(answer.Topic, answer.Err, answer.ErrMessage)
			})
		}),
	}
	command.Flags().Int32Var(&total, "total", 0, "number of partitions that each topic is to have")
	return command
}

func newTopicDeleteCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:     "delete TOPIC...",
		Short:   "Delete topics and all their records, for good",
		Example: "  sluice topic delete logs",
		Args:    program.Arguments("TOPIC..."),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
			answers, err := admin.DeleteTopics(ctx, topics...)
			if err != nil {
				return nil, err
			}
			return changeEach(topics, "deleted", answers, func(answer kadm.DeleteTopicResponse) error {
				return aTopic.refused(answer.Topic, answer.Err, answer.ErrMessage)
			})
		}),
	}
}
