package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
)

const (
	longPoll = 500 * time.Millisecond
	// requestBytesMax keeps a response well under the 100 MiB that the client reads.
	requestBytesMax = 50 << 20
)

// fetch first asks without waiting, so that a leader with nothing to give does not hold up
// those that have. That also finds out leaders that have moved, in time for the long poll.
func (s *session) fetch(ctx context.Context, topic string, from []env.UpstreamPosition, bytesMax int) ([]env.UpstreamRecords, error) {
	results, err := s.fetchOnce(ctx, topic, from, bytesMax, 0)
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		if result.Next > from[i].Offset || errors.Is(result.Err, env.ErrOutOfRange) {
			return results, nil
		}
	}
	return s.fetchOnce(ctx, topic, from, bytesMax, longPoll)
}

func (s *session) fetchOnce(ctx context.Context, topic string, from []env.UpstreamPosition, bytesMax int, wait time.Duration) ([]env.UpstreamRecords, error) {
	l, err := s.locate(ctx, topic)
	if err != nil {
		return nil, err
	}
	results, all := make([]env.UpstreamRecords, len(from)), make([]*env.UpstreamRecords, len(from))
	for i, position := range from {
		results[i], all[i] = env.UpstreamRecords{Partition: position.Partition, Next: position.Offset}, &results[i]
	}
	shares := l.divide(all)
	s.askLeaders(ctx, shares, func(broker *kgo.Broker, part share) error {
		response, err := broker.RetriableRequest(ctx, fetchRequest(l, part, bytesMax/len(shares), wait))
		if err != nil {
			return err
		}
		return s.distribute(response.(*kmsg.FetchResponse), part)
	})

	var outOfRange []*env.UpstreamRecords
	for _, result := range all {
		if errors.Is(result.Err, env.ErrOutOfRange) {
			outOfRange = append(outOfRange, result)
		} else if result.Err != nil {
			delete(s.layouts, topic)
		}
	}
	s.measure(ctx, l, outOfRange) // Kafka's refusal does not say what the range is.
	return results, nil
}

func fetchRequest(l *layout, part share, bytesMax int, wait time.Duration) *kmsg.FetchRequest {
	request, topic := kmsg.NewPtrFetchRequest(), kmsg.FetchRequestTopic{Topic: l.topic}
	request.IsolationLevel, request.MaxWaitMillis = readCommitted, int32(wait.Milliseconds())
	request.MinBytes, request.MaxBytes = 1, int32(min(max(bytesMax, 1), requestBytesMax))
	for _, result := range part {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = result.Partition, result.Next, request.MaxBytes
		partition.CurrentLeaderEpoch = l.leaders[result.Partition].epoch
		topic.Partitions = append(topic.Partitions, partition)
	}
	request.Topics = []kmsg.FetchRequestTopic{topic}
	return request
}

func (s *session) distribute(response *kmsg.FetchResponse, part share) error {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	answers := map[int32]*kmsg.FetchResponseTopicPartition{}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answers[topic.Partitions[i].Partition] = &topic.Partitions[i]
		}
	}
	for _, result := range part {
		switch answer := answers[result.Partition]; {
		case len(response.Topics) == 0 && response.ThrottleMillis > 0:
			result.Err = kerr.ThrottlingQuotaExceeded
		case answer == nil:
			result.Err = errLeftOut
		case answer.ErrorCode == kerr.OffsetOutOfRange.Code:
			result.Err = env.ErrOutOfRange
		case answer.ErrorCode != 0:
			result.Err = kerr.ErrorForCode(answer.ErrorCode)
		default:
			result.Start, result.End = answer.LogStartOffset, answer.LastStableOffset
			result.Batches, result.Next, result.Err = sift(answer, result.Next, s.decompressor)
		}
	}
	return nil
}
