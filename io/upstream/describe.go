package upstream

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
)

// What ListOffsets takes in place of a timestamp.
const earliest, latest = -2, -1

func (s *session) describe(ctx context.Context, topic string) (env.UpstreamTopic, error) {
	delete(s.layouts, topic) // It may have grown, or been created again.
	l, err := s.locate(ctx, topic)
	if err != nil {
		return env.UpstreamTopic{}, err
	}
	results := make([]*env.UpstreamRecords, len(l.leaders))
	for i := range results {
		results[i] = &env.UpstreamRecords{Partition: int32(i)}
	}
	s.measure(ctx, l, results)
	description := env.UpstreamTopic{ID: l.id}
	for _, result := range results {
		if result.Err != nil {
			return env.UpstreamTopic{}, fmt.Errorf("partition %d: %w", result.Partition, result.Err)
		}
		description.Partitions = append(description.Partitions, env.UpstreamPartition{Start: result.Start, End: result.End})
	}
	return description, nil
}

// measure sets Start and End, or else Err. The start is read first, so it is not past the end.
func (s *session) measure(ctx context.Context, l *layout, results []*env.UpstreamRecords) {
	s.askLeaders(ctx, l.divide(results), func(broker *kgo.Broker, part share) error {
		starts, err := listOffsets(ctx, broker, l, part, earliest)
		if err != nil {
			return err
		}
		ends, err := listOffsets(ctx, broker, l, part, latest)
		if err != nil {
			return err
		}
		for _, result := range part {
			result.Start, result.End = starts[result.Partition], ends[result.Partition]
		}
		return nil
	})
}

func listOffsets(ctx context.Context, broker *kgo.Broker, l *layout, part share, timestamp int64) (map[int32]int64, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: l.topic}
	for _, result := range part {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = result.Partition, timestamp
		partition.CurrentLeaderEpoch = l.leaders[result.Partition].epoch
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{topic}
	response, err := broker.RetriableRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, answered := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, partition := range answered.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			offsets[partition.Partition] = partition.Offset
		}
	}
	if len(offsets) < len(part) {
		return nil, errLeftOut
	}
	return offsets, nil
}
