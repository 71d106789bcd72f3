package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// joinGroup answers when the group's next generation has formed. Version 4 brought
// MEMBER_ID_REQUIRED, 5 static members and 9 SkipAssignment.
func (s *Server) joinGroup(c *call, request *kmsg.JoinGroupRequest) {
	reply := func(joined group.Joined) { c.reply(joinGroupResponse(c.version, joined)) }
	if !s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group)) {
		reply(group.Joined{Err: kerr.GroupAuthorizationFailed, Generation: group.NoGeneration})
		return
	}
	join := group.Join{
		Group:  request.Group,
		Member: memberIdentity(request.MemberID, request.InstanceID),
		Profile: group.Profile{
			Principal:        c.principal.Name,
			ClientID:         c.clientID,
			ClientHost:       "/" + c.principal.Host, // as Java prints an address, which tools expect
			SessionTimeout:   time.Duration(request.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		},
		ProtocolType:    request.ProtocolType,
		TakesID:         request.Version >= 4,
		SkipsAssignment: request.Version >= 9,
	}
	for _, protocol := range request.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: protocol.Name, Metadata: protocol.Metadata})
	}
	s.groups.Join(join, reply)
}

func joinGroupResponse(version int16, joined group.Joined) *kmsg.JoinGroupResponse {
	response := kmsg.NewPtrJoinGroupResponse()
	response.ErrorCode, response.MemberID, response.Generation = codeOf(joined.Err), joined.MemberID, int32(joined.Generation)
	response.LeaderID, response.SkipAssignment = joined.Leader, joined.SkipAssignment
	// The protocol may be null only from version 7.
	if joined.Err == nil || version < 7 {
		response.ProtocolType, response.Protocol = &joined.ProtocolType, &joined.Protocol
	}
	for _, member := range joined.Members {
		response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
			MemberID: member.ID, InstanceID: instanceID(member.Identity), ProtocolMetadata: member.Metadata,
		})
	}
	return response
}
