package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// heartbeat keeps a member in its group, and is how it learns of a rebalance.
func (s *Server) heartbeat(c *call, request *kmsg.HeartbeatRequest) {
	err := kerr.GroupAuthorizationFailed
	if s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group)) {
		err = s.groups.Heartbeat(groupCaller(request.Group, request.MemberID, request.InstanceID, request.Generation))
	}
	response := kmsg.NewPtrHeartbeatResponse()
	response.ErrorCode = codeOf(err)
	c.reply(response)
}
