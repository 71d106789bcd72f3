package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/inquiry"
)

type listedTopic struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	// ViewOf is empty for a topic, and for a view whose settings the caller may not see.
	ViewOf string `json:"view_of,omitempty"`
}

type topicList []listedTopic

func (l topicList) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "PARTITIONS", "VIEW-OF")
	for _, topic := range l {
		table.Row(topic.Name, topic.Partitions, topic.ViewOf)
	}
	return []*terminal.Table{table}
}

func newTopicListCommand(c *connection) *cobra.Command {
	var internal bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List topics and views",
		Example: `  sluice topic list
  sluice topic list --json | jq -r '.[].name'`,
		Args: program.Arguments(),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, _ []string) (report, error) {
			details, err := admin.ListTopicsWithInternal(ctx)
			if err != nil {
				return nil, err
			}
			if !internal {
				details.FilterInternal()
			}
			views, err := viewsAmong(ctx, admin, details.Names())
			if err != nil {
				return nil, err
			}
			list, bases := topicList{}, map[string]string{}
			for _, view := range views {
				bases[view.Name] = view.Of
			}
			for _, topic := range details.Sorted() {
				list = append(list, listedTopic{topic.Topic, len(topic.Partitions), bases[topic.Topic]})
			}
			return list, nil
		}),
	}
	command.Flags().BoolVar(&internal, "internal", false, "include the broker's own topics")
	return command
}

type topicDescription struct {
	Name       string           `json:"name"`
	Partitions []topicPartition `json:"partitions"`
	Settings   []topicSetting   `json:"settings"`
}

// topicPartition has no offsets while no broker serves it, which is when people come looking.
type topicPartition struct {
	Partition int32  `json:"partition"`
	Broker    *int64 `json:"broker"`
	Epoch     *int64 `json:"epoch"`
	Start     *int64 `json:"start_offset"`
	End       *int64 `json:"end_offset"`
}

type topicSetting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
	// Ignored means that the broker accepts the setting for Kafka's sake, and that it has no effect.
	Ignored bool `json:"ignored"`
}

func (d topicDescription) tables() []*terminal.Table {
	summary := terminal.NewTable()
	summary.Row("Topic", d.Name)
	summary.Row("Partitions", len(d.Partitions))
	partitions := terminal.NewTable("PARTITION", "BROKER", "EPOCH", "START", "END")
	for _, p := range d.Partitions {
		partitions.Row(p.Partition, optional(p.Broker), optional(p.Epoch), optional(p.Start), optional(p.End))
	}
	settings := terminal.NewTable("SETTING", "VALUE", "SOURCE", "NOTE")
	for _, setting := range d.Settings {
		var note string
		if setting.Ignored {
			note = "ignored"
		}
		settings.Row(setting.Name, setting.Value, setting.Source, note)
	}
	return []*terminal.Table{summary, partitions, settings}
}

func newTopicDescribeCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show a topic's partitions, offsets and settings",
		Example: `  sluice topic describe logs
  sluice topic describe logs --json | jq '.partitions[].end_offset'`,
		Args: program.Arguments("TOPIC"),
		RunE: c.operate(func(ctx context.Context, client *kgo.Client, topics []string) (report, error) {
			admin := kadm.NewClient(client)
			details, err := describeTopics(ctx, admin, topics)
			if err != nil {
				return nil, err
			}
			description := topicDescription{Name: topics[0]}
			if description.Settings, err = describeSettings(ctx, client, topics[0]); err != nil {
				return nil, err
			}
			description.Partitions, err = describePartitions(ctx, admin, details[topics[0]])
			return description, err
		}),
	}
}

// describePartitions returns every partition, and an error if some lack their offsets.
func describePartitions(ctx context.Context, admin *kadm.Client, topic kadm.TopicDetail) ([]topicPartition, error) {
	// A request that failed shows below, as partitions without an offset.
	starts, _ := admin.ListStartOffsets(ctx, topic.Topic)
	ends, _ := admin.ListEndOffsets(ctx, topic.Topic)
	var failure error
	offset := func(offsets kadm.ListedOffsets, partition int32) *int64 {
		offset, err := listed(offsets, partitionID{topic.Topic, partition})
		if err != nil {
			failure = fmt.Errorf("some offsets are missing: %w", err)
			return nil
		}
		return &offset
	}
	partitions := []topicPartition{}
	for _, p := range topic.Partitions.Sorted() {
		partitions = append(partitions, topicPartition{
			p.Partition, known(int64(p.Leader)), known(int64(p.LeaderEpoch)), offset(starts, p.Partition), offset(ends, p.Partition),
		})
	}
	return partitions, failure
}

// describeSettings asks for the documentation too, since only that tells which settings are ignored.
func describeSettings(ctx context.Context, client *kgo.Client, topic string) ([]topicSetting, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeDocumentation = true
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	if len(response.Resources) == 0 {
		return nil, fmt.Errorf("the broker's answer leaves out %q", topic)
	}
	answer := response.Resources[0]
	if err := aTopic.refused(topic, kerr.ErrorForCode(answer.ErrorCode), textOf(answer.ErrorMessage)); err != nil {
		return nil, err
	}
	settings := []topicSetting{}
	for _, config := range answer.Configs {
		source := "broker"
		switch config.Source {
		case kmsg.ConfigSourceDynamicTopicConfig:
			source = "topic"
		case kmsg.ConfigSourceDefaultConfig:
			source = "default"
		}
		settings = append(settings, topicSetting{config.Name, textOf(config.Value), source, textOf(config.Documentation) == inquiry.IgnoredHelp})
	}
	slices.SortFunc(settings, func(a, b topicSetting) int { return strings.Compare(a.Name, b.Name) })
	return settings, nil
}

func textOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func listed(offsets kadm.ListedOffsets, partition partitionID) (int64, error) {
	offset, found := offsets.Lookup(partition.topic, partition.number)
	if !found {
		return 0, errNoOffset(partition)
	}
	return offset.Offset, aTopic.refused(partition.topic, offset.Err, "")
}
