package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

// offsetDelete removes a group's offsets of topics that none of its members reads.
func (s *Server) offsetDelete(c *call, request *kmsg.OffsetDeleteRequest) {
	if !s.allows(c, kmsg.ACLOperationDelete, auth.Group(request.Group)) {
		c.reply(&kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupAuthorizationFailed.Code})
		return
	}
	response := kmsg.NewPtrOffsetDeleteResponse()
	var keys []meta.Key
	var undecided []*int16
	for _, topic := range request.Topics {
		answers := make([]kmsg.OffsetDeleteResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			key, err := s.consumedPartition(c, topic.Topic, partition.Partition)
			answers[i].Partition, answers[i].ErrorCode = partition.Partition, codeOf(err)
			if err == nil {
				keys, undecided = append(keys, key), append(undecided, &answers[i].ErrorCode)
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	s.groups.Forget(request.Group, keys, func(forgotten group.Forgotten) {
		if forgotten.Err != nil {
			c.reply(&kmsg.OffsetDeleteResponse{ErrorCode: forgotten.Err.Code})
			return
		}
		for i, key := range keys {
			if forgotten.Subscribed[key.Topic] {
				*undecided[i] = kerr.GroupSubscribedToTopic.Code
			}
		}
		c.reply(response)
	})
}
