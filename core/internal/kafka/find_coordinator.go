package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

// The kinds of coordinator that a client can ask for.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

const noTransactions = "Sluice does not support transactions: unset transactional.id"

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
	answer := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}
	broker, err := s.coordinatingBroker(c, kind, key)
	if answer.ErrorCode, answer.ErrorMessage = explain(err); err == nil {
		at, _ := c.addressOf(broker)
		answer.NodeID, answer.Host, answer.Port = int32(broker.ID), at.Host, at.Port
	}
	return answer
}

func (s *Server) coordinatingBroker(c *call, kind int8, key string) (*meta.Broker, error) {
	switch {
	case kind == transactionCoordinator && c.version < 3:
		// librdkafka, which stops at version 2, would retry any other code without showing the message.
		return nil, refuse(kerr.TransactionalIDAuthorizationFailed, noTransactions)
	case kind == transactionCoordinator:
		// Java would hide the message behind that code.
		return nil, refuse(kerr.UnsupportedVersion, noTransactions)
	case kind != groupCoordinator:
		return nil, refuse(kerr.InvalidRequest, "Sluice coordinates only consumer groups")
	case !s.allows(c, kmsg.ACLOperationDescribe, auth.Group(key)):
		return nil, refuse(kerr.GroupAuthorizationFailed, "not allowed to describe the group")
	}
	state := s.master.State()
	node, found := group.Owner(state, key)
	broker := state.Broker(node)
	if !found || !broker.Serves(meta.BrokerRole) {
		return nil, refuse(kerr.CoordinatorNotAvailable, "the group has no broker yet")
	}
	if !c.reaches(node) {
		return nil, refuse(kerr.CoordinatorNotAvailable, "the group's broker lacks the listener that this client uses")
	}
	return broker, nil
}
