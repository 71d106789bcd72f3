package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// offsetCommit answers once the offsets are synced. A partition that is refused does not keep
// the others from being committed.
func (s *Server) offsetCommit(c *call, request *kmsg.OffsetCommitRequest) {
	allowed := s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group))
	commit := group.Commit{
		Caller:          groupCaller(request.Group, request.MemberID, request.InstanceID, request.Generation),
		RetentionMillis: request.RetentionTimeMillis,
	}
	if c.clientID != inquiry.OperatorID {
		commit.From = c.groupReader()
	}
	response := kmsg.NewPtrOffsetCommitResponse()
	var undecided []*int16
	for _, topic := range request.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		admitted := c.admitted(request.Group, topic.Topic)
		if allowed && !admitted && request.Generation < 0 {
			s.flow.Refused(request.Group, commit.From)
		}
		for i, partition := range topic.Partitions {
			offset, err := group.Offset{}, kerr.GroupAuthorizationFailed
			switch {
			case !allowed:
			case !admitted:
				err = kerr.TopicAuthorizationFailed
			default:
				offset, err = s.offsetToCommit(c, topic.Topic, partition)
			}
			answers[i].Partition, answers[i].ErrorCode = partition.Partition, codeOf(err)
			if err == nil {
				commit.Offsets, undecided = append(commit.Offsets, offset), append(undecided, &answers[i].ErrorCode)
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	if len(commit.Offsets) == 0 {
		c.reply(response)
		return
	}
	s.groups.Commit(commit, func(err *kerr.Error) {
		if (err == kerr.GroupIDNotFound || err == kerr.StaleMemberEpoch) && c.version < 9 {
			err = kerr.IllegalGeneration // what older clients know to join again on
		}
		for _, code := range undecided {
			*code = codeOf(err)
		}
		c.reply(response)
	})
}

func (s *Server) offsetToCommit(c *call, topic string, partition kmsg.OffsetCommitRequestTopicPartition) (group.Offset, *kerr.Error) {
	key, err := s.consumedPartition(c, topic, partition.Partition)
	offset := group.Offset{Key: key, Offset: meta.Offset(partition.Offset), Epoch: meta.Epoch(partition.LeaderEpoch), Metadata: textOf(partition.Metadata)}
	if err == nil && len(offset.Metadata) > group.MetadataBytesMax {
		err = kerr.OffsetMetadataTooLarge
	}
	return offset, err
}

// consumedPartition finds a partition whose committed offset the caller may change.
func (s *Server) consumedPartition(c *call, name string, index int32) (meta.Key, *kerr.Error) {
	topic, err := s.topicNamed(c, kmsg.ACLOperationRead, name)
	switch {
	case err != nil:
		return meta.Key{}, kindOf(err)
	case topic.ID == offsetsTopicID:
		return meta.Key{}, kindOf(errOffsetsTopic)
	case topic.Partition(meta.Index(index)) == nil:
		return meta.Key{}, kerr.UnknownTopicOrPartition
	}
	return meta.Key{Topic: topic.ID, Index: meta.Index(index)}, nil
}
