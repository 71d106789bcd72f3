package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// What ListOffsets takes in place of a time.
const (
	latestOffset   = -1
	earliestOffset = -2
)

type partitionID struct {
	topic  string
	number int32
}

func (p partitionID) String() string {
	return fmt.Sprintf("topic %q partition %d", p.topic, p.number)
}

// span is the offsets that a partition holds. Not every offset in it need have a record.
type span struct {
	partitionID
	start, end int64
}

func listSpans(ctx context.Context, client *kgo.Client, topics []string, only []int32) ([]span, error) {
	partitions, err := listPartitions(ctx, kadm.NewClient(client), topics, only)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, client, partitions, earliestOffset)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, client, partitions, latestOffset)
	if err != nil {
		return nil, err
	}
	spans := make([]span, len(partitions))
	for i, partition := range partitions {
		spans[i] = span{partition, starts[partition], ends[partition]}
	}
	return spans, nil
}

// listOffsets takes partitions sorted by topic. kadm lists whole topics, and so waits for any
// partition that no broker serves, wanted or not.
func listOffsets(ctx context.Context, client *kgo.Client, partitions []partitionID, millis int64) (map[partitionID]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	for i, partition := range partitions {
		if i == 0 || partition.topic != partitions[i-1].topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: partition.topic})
		}
		asked, topic := kmsg.NewListOffsetsRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		asked.Partition, asked.Timestamp = partition.number, millis
		topic.Partitions = append(topic.Partitions, asked)
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	offsets := map[partitionID]int64{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
				return nil, aTopic.refused(topic.Topic, err, "")
			}
			offsets[partitionID{topic.Topic, answer.Partition}] = answer.Offset
		}
	}
	for _, partition := range partitions {
		if _, found := offsets[partition]; !found {
			return nil, errNoOffset(partition)
		}
	}
	return offsets, nil
}

func errNoOffset(partition partitionID) error {
	return fmt.Errorf("the broker gave no offset for %s", partition)
}

func listPartitions(ctx context.Context, admin *kadm.Client, topics []string, only []int32) ([]partitionID, error) {
	details, err := describeTopics(ctx, admin, topics)
	if err != nil {
		return nil, err
	}
	var partitions []partitionID
	for _, topic := range details.Sorted() {
		if err := hasPartitions(topic.Topic, len(topic.Partitions), only...); err != nil {
			return nil, err
		}
		for _, partition := range topic.Partitions.Sorted() {
			id := partitionID{topic.Topic, partition.Partition}
			switch {
			case len(only) > 0 && !slices.Contains(only, id.number):
			case errors.Is(partition.Err, kerr.LeaderNotAvailable):
				// The code's own text speaks of an election, which sends people to wait for a disk that is gone.
				return nil, kafkaclient.Explain(partition.Err, fmt.Sprintf("no broker serves %s: see 'sluice status'", id))
			default:
				partitions = append(partitions, id)
			}
		}
	}
	return partitions, nil
}

func hasPartitions(topic string, count int, numbers ...int32) error {
	for _, number := range numbers {
		if number < 0 || int(number) >= count {
			return fmt.Errorf("topic %q has no partition %d: it has %s, numbered from 0",
				topic, number, terminal.Count(count, "partition"))
		}
	}
	return nil
}

// describeTopics fails unless every topic exists.
func describeTopics(ctx context.Context, admin *kadm.Client, topics []string) (kadm.TopicDetails, error) {
	details, err := admin.ListTopicsWithInternal(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		detail, found := details[topic]
		if !found {
			detail.Err = kerr.UnknownTopicOrPartition
		}
		if detail.Err != nil {
			return nil, aTopic.refused(topic, detail.Err, "")
		}
	}
	return details, nil
}
