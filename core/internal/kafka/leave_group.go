package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// leaveGroup removes one member, or from version 3 several, each with its own outcome.
func (s *Server) leaveGroup(c *call, request *kmsg.LeaveGroupRequest) {
	single := request.Version < 3
	if single {
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	leavers := make([]group.Identity, len(request.Members))
	for i, member := range request.Members {
		leavers[i] = memberIdentity(member.MemberID, member.InstanceID)
	}
	var outcomes []*kerr.Error
	err := kerr.GroupAuthorizationFailed
	if s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group)) {
		outcomes, err = s.groups.Leave(request.Group, leavers)
	}
	if single && err == nil {
		err = outcomes[0]
	}
	response := kmsg.NewPtrLeaveGroupResponse()
	response.ErrorCode = codeOf(err)
	for i, outcome := range outcomes {
		response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{
			MemberID: request.Members[i].MemberID, InstanceID: request.Members[i].InstanceID, ErrorCode: codeOf(outcome),
		})
	}
	c.reply(response)
}
