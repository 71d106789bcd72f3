package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

// consumerMemberType tells, from version 1, that a member speaks the consumer protocol.
const consumerMemberType = 1

// consumerGroupDescribe shows groups of the consumer protocol. Any other is not found, on which
// clients try DescribeGroups.
func (s *Server) consumerGroupDescribe(c *call, request *kmsg.ConsumerGroupDescribeRequest) {
	response := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range distinctGroups(request.Groups) {
		answer := kmsg.NewConsumerGroupDescribeResponseGroup()
		answer.Group = id
		answer.ErrorCode, answer.ErrorMessage = explain(s.describeConsumerGroup(c, &answer))
		if request.IncludeAuthorizedOperations && answer.ErrorCode == 0 {
			answer.AuthorizedOperations = s.groupOperations(c, id)
		}
		response.Groups = append(response.Groups, answer)
	}
	c.reply(response)
}

func (s *Server) describeConsumerGroup(c *call, answer *kmsg.ConsumerGroupDescribeResponseGroup) error {
	if !s.allows(c, kmsg.ACLOperationDescribe, auth.Group(answer.Group)) {
		return refuse(kerr.GroupAuthorizationFailed, "not allowed to describe the group")
	}
	description, err := s.groups.Describe(answer.Group)
	switch {
	case err != nil:
		return refuse(err, "%s", err.Description)
	case answer.Group == "":
		return refuse(kerr.InvalidGroupID, "the group's id is empty")
	case description.Type != group.ConsumerType:
		return refuse(kerr.GroupIDNotFound, "there is no group %q that uses the consumer protocol", answer.Group)
	case !s.mayDescribeTopics(c, description):
		return refuse(kerr.TopicAuthorizationFailed, "not allowed to describe a topic that the group reads")
	}
	answer.State, answer.AssignorName = description.State.String(), description.Protocol
	answer.Epoch, answer.AssignmentEpoch = int32(description.Generation), int32(description.Generation)
	if description.State == group.Assigning {
		answer.AssignmentEpoch--
	}
	for _, member := range description.Members {
		answer.Members = append(answer.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: member.ID, InstanceID: instanceID(member.Identity), RackID: nullIfEmpty(member.Rack), MemberEpoch: int32(member.Epoch),
			ClientID: member.ClientID, ClientHost: member.ClientHost, MemberType: consumerMemberType,
			SubscribedTopics: member.Topics, SubscribedTopicRegex: new(member.Pattern),
			Assignment: s.namedAssignment(member.Partitions), TargetAssignment: s.namedAssignment(member.Target),
		})
	}
	return nil
}

func (s *Server) mayDescribeTopics(c *call, description group.Description) bool {
	allowed := map[meta.TopicID]bool{}
	for _, member := range description.Members {
		for _, key := range slices.Concat(member.Partitions, member.Target) {
			if allowed[key.Topic] {
				continue
			}
			if topic := s.master.State().Topic(key.Topic); topic != nil && !s.allows(c, kmsg.ACLOperationDescribe, auth.Topic(topic.Name)) {
				return false
			}
			allowed[key.Topic] = true
		}
	}
	return true
}

// namedAssignment leaves out the topics that have been deleted.
func (s *Server) namedAssignment(keys []meta.Key) (assignment kmsg.Assignment) {
	for _, run := range byTopic(keys) {
		if topic := s.master.State().Topic(run.Topic); topic != nil {
			assignment.TopicPartitions = append(assignment.TopicPartitions,
				kmsg.AssignmentTopicPartition{TopicID: run.Topic, Topic: topic.Name, Partitions: run.Indexes})
		}
	}
	return assignment
}
