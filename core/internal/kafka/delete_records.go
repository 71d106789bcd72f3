package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// deleteRecords moves the starts of partitions. An offset of -1 deletes all that they have.
func (s *Server) deleteRecords(c *call, request *kmsg.DeleteRecordsRequest) {
	response := kmsg.NewPtrDeleteRecordsResponse()
	var marks []meta.Mark
	starts := map[meta.Key]meta.Offset{}
	for _, asked := range request.Topics {
		topic, topicErr := s.topicNamed(c, kmsg.ACLOperationDelete, asked.Topic)
		answer := kmsg.DeleteRecordsResponseTopic{Topic: asked.Topic}
		for _, wanted := range asked.Partitions {
			mark, err := s.newStart(topic, topicErr, wanted)
			if err == nil {
				marks, starts[mark.Key] = append(marks, mark), max(starts[mark.Key], mark.Offset)
			}
			answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: wanted.Partition, LowWatermark: int64(mark.Offset), ErrorCode: errorCode(err)})
		}
		response.Topics = append(response.Topics, answer)
	}
	marks = distinct(marks, func(mark meta.Mark) meta.Key { return mark.Key })
	for i := range marks {
		marks[i].Offset = starts[marks[i].Key]
	}
	s.env.Tasks.Go(func(t *env.Task) {
		if len(marks) > 0 {
			failRecordDeletions(response, s.partitions.Trim(t, marks))
		}
		c.reply(response)
	})
}

func (s *Server) newStart(topic *meta.Topic, topicErr error, wanted kmsg.DeleteRecordsRequestTopicPartition) (meta.Mark, error) {
	p, err := s.partitionOf(topic, topicErr, wanted.Partition)
	if err != nil {
		return meta.Mark{Offset: -1}, err
	}
	offset := p.Resumable(meta.Offset(wanted.Offset))
	if offset == askLatest {
		offset = p.End()
	}
	if offset < 0 || offset > p.End() {
		return meta.Mark{Offset: -1}, source.ErrOutOfRange
	}
	return meta.Mark{Key: p.Key, Offset: max(offset, p.Placement().Start)}, nil
}

func failRecordDeletions(response *kmsg.DeleteRecordsResponse, err error) {
	if err == nil {
		return
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.ErrorCode, p.LowWatermark = cmp.Or(p.ErrorCode, errorCode(err)), -1
		}
	}
}
