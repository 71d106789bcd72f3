package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// The kinds of coordinator that a client can ask for.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

// findCoordinator names the broker of one group, or from version 4 of several.
func (s *Server) findCoordinator(c *call, request *kmsg.FindCoordinatorRequest) {
	response := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, s.coordinatorOf(c, request.CoordinatorType, key))
	}
	if request.Version < 4 {
		only := s.coordinatorOf(c, request.CoordinatorType, request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = only.ErrorCode, only.ErrorMessage
		response.NodeID, response.Host, response.Port = only.NodeID, only.Host, only.Port
	}
	c.reply(response)
}

func (s *Server) coordinatorOf(c *call, kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	refuse := func(err *kerr.Error, message string) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: err.Code, ErrorMessage: &message}
	}
	switch {
	case kind == transactionCoordinator:
		return refuse(kerr.UnsupportedVersion, "Sluice does not support transactions: unset transactional.id")
	case kind != groupCoordinator:
		return refuse(kerr.InvalidRequest, "Sluice coordinates only consumer groups")
	case !s.allows(c, kmsg.ACLOperationDescribe, auth.Group(key)):
		return refuse(kerr.GroupAuthorizationFailed, "not allowed to describe the group")
	}
	state := s.master.State()
	node, found := group.Owner(state, key)
	broker := state.Broker(node)
	if !found || broker == nil {
		return refuse(kerr.CoordinatorNotAvailable, "the group has no broker yet")
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(node), Host: broker.Host, Port: broker.Port}
}
