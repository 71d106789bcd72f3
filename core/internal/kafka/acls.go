package kafka

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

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

// patternIn allows for version 0 of the requests about ACLs, which knows only literal names.
func patternIn(c *call, pattern kmsg.ACLResourcePatternType) kmsg.ACLResourcePatternType {
	if c.version == 0 {
		return kmsg.ACLResourcePatternTypeLiteral
	}
	return pattern
}

// aclFilter refuses what is empty or unknown, which in meta.ACLFilter would select everything.
func aclFilter(c *call, f kmsg.DeleteACLsRequestFilter) (meta.ACLFilter, error) {
	filter := meta.ACLFilter{Principal: textOf(f.Principal), Host: textOf(f.Host), Operation: f.Operation, Resource: f.ResourceType,
		Name: textOf(f.ResourceName), Pattern: patternIn(c, f.ResourcePatternType), Permission: f.PermissionType}
	for _, text := range []*string{f.Principal, f.Host, f.ResourceName} {
		if text != nil && (*text == "" || !utf8.ValidString(*text)) {
			return filter, refuse(kerr.InvalidRequest, "a filter's name, principal or host is empty or not text: leave it null to select all")
		}
	}
	for _, kind := range []string{filter.Operation.String(), filter.Resource.String(), filter.Pattern.String(), filter.Permission.String()} {
		if kind == kmsg.ACLOperationUnknown.String() {
			return filter, refuse(kerr.InvalidRequest, "a filter has an unknown resource type, pattern, operation or permission")
		}
	}
	return filter, nil
}

func (s *Server) describeACLs(c *call, request *kmsg.DescribeACLsRequest) {
	filter, malformed := aclFilter(c, kmsg.DeleteACLsRequestFilter{ResourceType: request.ResourceType, ResourceName: request.ResourceName,
		ResourcePatternType: request.ResourcePatternType, Principal: request.Principal, Host: request.Host,
		Operation: request.Operation, PermissionType: request.PermissionType})
	var selected []meta.ACL
	err := cmp.Or(s.mayManageAccess(c, kmsg.ACLOperationDescribe), malformed)
	if err == nil {
		selected, err = s.config.Guard.ACLs(filter)
	}
	response := kmsg.NewPtrDescribeACLsResponse()
	response.ErrorCode, response.ErrorMessage = explain(err)
	var last *kmsg.DescribeACLsResponseResource
	for _, acl := range selected {
		if last == nil || last.ResourceType != acl.Resource || last.ResourceName != acl.Name || last.ResourcePatternType != acl.Pattern {
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: acl.Pattern})
			last = &response.Resources[len(response.Resources)-1]
		}
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission})
	}
	c.reply(response)
}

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
