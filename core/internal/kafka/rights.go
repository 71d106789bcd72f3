package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
)

// allows is the one step through which every request passes, for each resource that it names.
// It logs a refusal, and a change that it allows.
func (s *Server) allows(c *call, operation kmsg.ACLOperation, resource auth.Resource) bool {
	allowed := s.may(c, operation, resource)
	s.config.Guard.Record(c.principal, operation, resource, allowed)
	return allowed
}

// may is allows for what the request does not name, such as the items of a listing. It logs nothing.
func (s *Server) may(c *call, operation kmsg.ACLOperation, resource auth.Resource) bool {
	return s.config.Authoriser.Allows(c.principal, operation, resource)
}

// mayMatch is the group.Rights of the server: a pattern finds only what its member could read.
func (s *Server) mayMatch(who group.Reader, topic string) bool {
	c := &call{principal: auth.Principal{Name: who.Principal, Host: who.Host}}
	return s.may(c, kmsg.ACLOperationDescribe, auth.Topic(topic)) && s.may(c, kmsg.ACLOperationRead, auth.Topic(topic))
}

// mayManageAccess is the check of every request about users and ACLs.
func (s *Server) mayManageAccess(c *call, operation kmsg.ACLOperation) error {
	switch {
	case !s.allows(c, operation, auth.Cluster()):
		return errClusterDenied
	case !s.config.Guard.IsOn():
		return auth.ErrOff
	}
	return nil
}

// operations gives, as Kafka's bit set, those of the candidates that the caller may perform.
func (s *Server) operations(c *call, resource auth.Resource, candidates ...kmsg.ACLOperation) (bits int32) {
	for _, operation := range candidates {
		if s.may(c, operation, resource) {
			bits |= 1 << operation
		}
	}
	return bits
}

func (s *Server) clusterOperations(c *call) int32 {
	return s.operations(c, auth.Cluster(), kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationClusterAction, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite)
}

func (s *Server) groupOperations(c *call, id string) int32 {
	return s.operations(c, auth.Group(id), kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe)
}

func (s *Server) topicOperations(c *call, name string) int32 {
	return s.operations(c, auth.Topic(name), kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
}
