package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// describeUserCredentials takes no names to mean all.
func (s *Server) describeUserCredentials(c *call, request *kmsg.DescribeUserSCRAMCredentialsRequest) {
	response, access := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse(), &s.master.State().Access
	if response.ErrorCode, response.ErrorMessage = explain(s.mayManageAccess(c, kmsg.ACLOperationDescribe)); response.ErrorCode != 0 {
		c.reply(response)
		return
	}
	asked := request.Users
	for i := 0; len(request.Users) == 0 && i < len(access.Users); i++ {
		asked = append(asked, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: access.Users[i].Name})
	}
	nameOf := func(user kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return user.Name }
	asked, again := once(asked, nameOf)
	for _, named := range asked {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: named.Name}
		switch user := access.User(named.Name); {
		case again[named.Name]:
			result.ErrorCode, result.ErrorMessage = explain(errUserRepeated)
		case user == nil:
			result.ErrorCode, result.ErrorMessage = explain(meta.ErrUnknownUser)
		default:
			for _, v := range user.Verifiers {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(v.Mechanism), Iterations: v.Iterations})
			}
		}
		response.Results = append(response.Results, result)
	}
	c.reply(response)
}
