package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

// createACLs makes those that are valid, in one change.
func (s *Server) createACLs(c *call, request *kmsg.CreateACLsRequest) {
	denied := s.mayManageAccess(c, kmsg.ACLOperationAlter)
	var valid []meta.ACL
	faults := make([]error, len(request.Creations))
	for i, asked := range request.Creations {
		acl := meta.ACL{Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Resource: asked.ResourceType,
			Name: asked.ResourceName, Pattern: patternIn(c, asked.ResourcePatternType), Permission: asked.PermissionType}
		if faults[i] = cmp.Or(denied, auth.CheckACL(acl)); faults[i] == nil {
			valid = append(valid, acl)
		}
	}
	s.env.Tasks.Go(func(t *env.Task) {
		var err error
		if len(valid) > 0 {
			err = s.config.Guard.CreateACLs(t, c.principal, valid)
		}
		response := &kmsg.CreateACLsResponse{Results: make([]kmsg.CreateACLsResponseResult, len(faults))}
		for i, fault := range faults {
			response.Results[i].ErrorCode, response.Results[i].ErrorMessage = explain(cmp.Or(fault, err))
		}
		c.reply(response)
	})
}
