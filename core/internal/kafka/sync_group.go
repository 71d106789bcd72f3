package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// syncGroup answers when the leader's assignment is synced.
func (s *Server) syncGroup(c *call, request *kmsg.SyncGroupRequest) {
	reply := func(synced group.Synced) {
		response := kmsg.NewPtrSyncGroupResponse()
		response.ErrorCode, response.MemberAssignment = codeOf(synced.Err), synced.Assignment
		if synced.Err == nil {
			response.ProtocolType, response.Protocol = &synced.ProtocolType, &synced.Protocol
		}
		c.reply(response)
	}
	if !s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group)) {
		reply(group.Synced{Err: kerr.GroupAuthorizationFailed})
		return
	}
	assignments := make(map[string][]byte, len(request.GroupAssignment))
	for _, assignment := range request.GroupAssignment {
		assignments[assignment.MemberID] = assignment.MemberAssignment
	}
	s.groups.Sync(group.Sync{
		Caller:       groupCaller(request.Group, request.MemberID, request.InstanceID, request.Generation),
		ProtocolType: request.ProtocolType, Protocol: request.Protocol, Assignments: assignments,
	}, reply)
}
