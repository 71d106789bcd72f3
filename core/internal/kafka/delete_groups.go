package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// deleteGroups removes groups that have no members, with their offsets.
func (s *Server) deleteGroups(c *call, request *kmsg.DeleteGroupsRequest) {
	gather(distinctGroups(request.Groups), func(id string, done func(kmsg.DeleteGroupsResponseGroup)) {
		finish := func(err *kerr.Error) { done(kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: codeOf(err)}) }
		if !s.allows(c, kmsg.ACLOperationDelete, auth.Group(id)) {
			finish(kerr.GroupAuthorizationFailed)
			return
		}
		s.groups.Delete(id, finish)
	}, func(answers []kmsg.DeleteGroupsResponseGroup) { c.reply(&kmsg.DeleteGroupsResponse{Groups: answers}) })
}
