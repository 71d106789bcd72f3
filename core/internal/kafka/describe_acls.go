package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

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
