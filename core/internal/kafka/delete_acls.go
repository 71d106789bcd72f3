package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// deleteACLs lists each ACL under the first filter that selects it, so that a small request cannot
// buy a large reply.
func (s *Server) deleteACLs(c *call, request *kmsg.DeleteACLsRequest) {
	denied := s.mayManageAccess(c, kmsg.ACLOperationAlter)
	response := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(request.Filters))}
	var filters []meta.ACLFilter
	var results []*kmsg.DeleteACLsResponseResult
	for i, asked := range request.Filters {
		filter, malformed := aclFilter(c, asked)
		result := &response.Results[i]
		if result.ErrorCode, result.ErrorMessage = explain(cmp.Or(denied, malformed)); result.ErrorCode == 0 {
			filters, results = append(filters, filter), append(results, result)
		}
	}
	if len(filters) == 0 {
		c.reply(response)
		return
	}
	s.env.Tasks.Go(func(t *env.Task) {
		deleted, err := s.config.Guard.DeleteACLs(t, c.principal, filters)
		for _, result := range results {
			result.ErrorCode, result.ErrorMessage = explain(err)
		}
		for _, acl := range deleted {
			result := results[slices.IndexFunc(filters, func(f meta.ACLFilter) bool { return f.Selects(acl) })]
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{ResourceType: acl.Resource, ResourceName: acl.Name,
				ResourcePatternType: acl.Pattern, Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission})
		}
		c.reply(response)
	})
}
