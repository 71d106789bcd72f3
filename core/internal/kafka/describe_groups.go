package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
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
	answer.State, answer.ProtocolType, answer.Protocol = description.State.String(), description.ProtocolType, description.Protocol
	for _, member := range description.Members {
		answer.Members = append(answer.Members, kmsg.DescribeGroupsResponseGroupMember{
			MemberID: member.ID, InstanceID: instanceID(member.Identity), ClientID: member.ClientID, ClientHost: member.ClientHost,
			ProtocolMetadata: member.Metadata, MemberAssignment: member.Assignment,
		})
	}
	return answer
}

func (s *Server) groupOperations(c *call, id string) (bits int32) {
	for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe} {
		if s.allows(c, operation, auth.Group(id)) {
			bits |= 1 << operation
		}
	}
	return bits
}

// distinctGroups keeps a small request from buying the same large answer many times over.
func distinctGroups(ids []string) []string {
	return withoutRepeats(ids, func(id string) string { return id })
}

func withoutRepeats[T any](asked []T, name func(T) string) (kept []T) {
	seen := map[string]bool{}
	for _, item := range asked {
		if !seen[name(item)] {
			seen[name(item)], kept = true, append(kept, item)
		}
	}
	return kept
}
