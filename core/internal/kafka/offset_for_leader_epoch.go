package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// offsetForLeaderEpoch ends an epoch at its last surviving record, which is how a consumer that
// read further learns that those records were lost.
func (s *Server) offsetForLeaderEpoch(c *call, request *kmsg.OffsetForLeaderEpochRequest) {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, asked := range request.Topics {
		topic, topicErr := s.topicNamed(c, kmsg.ACLOperationDescribe, asked.Topic)
		answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: asked.Topic}
		for _, wanted := range asked.Partitions {
			ended := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			from, err := s.sourceOf(topic, topicErr, wanted.Partition, wanted.CurrentLeaderEpoch)
			ended.Partition, ended.ErrorCode = wanted.Partition, errorCode(err)
			if err == nil {
				if end, known := endOfEpoch(from, meta.Epoch(wanted.LeaderEpoch)); known {
					ended.LeaderEpoch, ended.EndOffset = wanted.LeaderEpoch, int64(end)
				}
			}
			answer.Partitions = append(answer.Partitions, ended)
		}
		response.Topics = append(response.Topics, answer)
	}
	c.reply(response)
}

func endOfEpoch(from source.Source, epoch meta.Epoch) (end meta.Offset, known bool) {
	placement := from.Placement()
	if end, past := placement.EndOfEpoch(epoch); past {
		return max(end, placement.Start), epoch >= 0
	}
	return from.End(), epoch == placement.Current().Epoch
}
