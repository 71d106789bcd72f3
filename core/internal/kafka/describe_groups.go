package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// describeGroups shows groups with their members. One that does not exist is Dead, not an error.
func (s *Server) describeGroups(c *call, request *kmsg.DescribeGroupsRequest) {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range distinctGroups(request.Groups) {
		answer := s.describeGroup(c, id)
		if request.IncludeAuthorizedOperations && answer.ErrorCode == 0 {
			answer.AuthorizedOperations = s.groupOperations(c, id)
		}
		response.Groups = append(response.Groups, answer)
	}
	c.reply(response)
}

func (s *Server) describeGroup(c *call, id string) kmsg.DescribeGroupsResponseGroup {
	answer := kmsg.NewDescribeGroupsResponseGroup()
	answer.Group = id
	if !s.allows(c, kmsg.ACLOperationDescribe, auth.Group(id)) {
		answer.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return answer
	}
	description, err := s.groups.Describe(id)
	if err != nil {
		answer.ErrorCode = err.Code
		return answer
	}
	if description.Type == group.ConsumerType {
		s.dressAsClassic(c, &description)
	}
	answer.State, answer.ProtocolType, answer.Protocol = description.State.String(), description.ProtocolType, description.Protocol
	for _, member := range description.Members {
		answer.Members = append(answer.Members, kmsg.DescribeGroupsResponseGroupMember{
			MemberID: member.ID, InstanceID: instanceID(member.Identity), ClientID: member.ClientID, ClientHost: member.ClientHost,
			ProtocolMetadata: member.Metadata, MemberAssignment: member.Assignment,
		})
	}
	return answer
}

// dressAsClassic lets tools that know only this request show a group of the consumer protocol.
func (s *Server) dressAsClassic(c *call, description *group.Description) {
	if description.State == group.Assigning || description.State == group.Reconciling {
		description.State = group.CompletingRebalance
	}
	for i := range description.Members {
		member := &description.Members[i]
		var assignment kmsg.ConsumerMemberAssignment
		for _, topic := range s.namedAssignment(member.Partitions).TopicPartitions {
			if s.may(c, kmsg.ACLOperationDescribe, auth.Topic(topic.Topic)) {
				assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
			}
		}
		member.Metadata, member.Assignment = (&kmsg.ConsumerMemberMetadata{Topics: member.Topics}).AppendTo(nil), assignment.AppendTo(nil)
	}
}
