package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// Timestamps that stand for a question of their own.
const (
	askLatest   = -1
	askEarliest = -2
	askMaxTime  = -3
)

// tailsMax is how long one request looks for the last records of views, before it gives their bases' ends.
const tailsMax = 2 * time.Second

var notFound = batch.Found{Offset: -1, Time: batch.NoTimestamp, Epoch: noEpoch}

// listOffsets takes one partition at a time, since a lookup by time may read and inflate a batch.
func (s *Server) listOffsets(c *call, request *kmsg.ListOffsetsRequest) {
	again := repeated(partitionsToList(request), func(p namedPartition) namedPartition { return p })
	s.env.Tasks.Go(func(t *env.Task) {
		response, hurried := kmsg.NewPtrListOffsetsResponse(), s.env.Clock.Now().Add(tailsMax)
		for _, asked := range request.Topics {
			topic, topicErr := s.topicNamed(c, kmsg.ACLOperationDescribe, asked.Topic)
			answer := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
			for _, wanted := range asked.Partitions {
				found := notFound
				from, err := s.sourceOf(topic, topicErr, wanted.Partition, wanted.CurrentLeaderEpoch)
				if topicErr == nil && again[namedPartition{asked.Topic, wanted.Partition}] {
					err = errRepeated
				}
				if err == nil && !c.connection.closed {
					found, err = offsetAt(t, from, meta.Timestamp(wanted.Timestamp), request.Version, s.env.Clock.Now() >= hurried)
				}
				answer.Partitions = append(answer.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: wanted.Partition,
					ErrorCode: errorCode(err), Offset: int64(found.Offset), Timestamp: int64(found.Time), LeaderEpoch: int32(found.Epoch)})
			}
			response.Topics = append(response.Topics, answer)
		}
		c.reply(response)
	})
}

type namedPartition struct {
	topic string
	index int32
}

// partitionsToList cuts names short, since each is hashed once for every partition under it.
func partitionsToList(request *kmsg.ListOffsetsRequest) (all []namedPartition) {
	for _, asked := range request.Topics {
		for _, wanted := range asked.Partitions {
			all = append(all, namedPartition{asked.Topic[:min(len(asked.Topic), topicNameBytesMax+1)], wanted.Partition})
		}
	}
	return all
}

func offsetAt(t *env.Task, from source.Source, time meta.Timestamp, version int16, hurried bool) (found batch.Found, err error) {
	var ok bool
	switch placement := from.Placement(); {
	case time == askLatest:
		found, ok = batch.Found{Offset: from.End(), Time: batch.NoTimestamp, Epoch: placement.Current().Epoch}, true
		if !hurried {
			found.Offset, err = from.Tail(t)
		}
	case time == askEarliest:
		return batch.Found{Offset: placement.Start, Time: batch.NoTimestamp, Epoch: placement.EpochAt(placement.Start)}, nil
	case time == askMaxTime && version >= 7:
		found, ok, err = from.Latest(t)
	case time < 0:
		err = refuse(kerr.UnsupportedVersion, "timestamp %d is not supported", time)
	default:
		found, ok, err = from.FirstAt(t, time)
	}
	if !ok || err != nil {
		return notFound, err
	}
	return found, err
}
