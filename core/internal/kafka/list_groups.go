package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
)

// listGroups gives this broker's groups that the caller may describe, filtered by state from
// version 4 and by type from version 5.
func (s *Server) listGroups(c *call, request *kmsg.ListGroupsRequest) {
	groups, err := s.groups.List()
	response := kmsg.NewPtrListGroupsResponse()
	response.ErrorCode = codeOf(err)
	seesAll := s.may(c, kmsg.ACLOperationDescribe, auth.Cluster())
	states, types := newGroupFilter(request.StatesFilter), newGroupFilter(request.TypesFilter)
	for _, g := range groups {
		if states.passes(g.State.String()) && types.passes(g.Type) && (seesAll || s.may(c, kmsg.ACLOperationDescribe, auth.Group(g.ID))) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State.String(), GroupType: g.Type,
			})
		}
	}
	c.reply(response)
}

// groupFilter is a set of names in any case. An empty one passes everything.
type groupFilter map[string]bool

func newGroupFilter(names []string) groupFilter {
	filter := groupFilter{}
	for _, name := range names {
		filter[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return filter
}

func (f groupFilter) passes(name string) bool { return len(f) == 0 || f[strings.ToLower(name)] }
