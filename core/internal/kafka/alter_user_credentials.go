package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

var errUserRepeated = refuse(kerr.DuplicateResource, "the user is named more than once in the request")

// userChange is all that a request asks for one user, which happens whole or not at all.
type userChange struct {
	name  string
	named []meta.Mechanism
	drop  []meta.Mechanism
	set   []auth.Salted
	err   error
}

func (u *userChange) note(mechanism meta.Mechanism) {
	switch {
	case auth.MechanismName(mechanism) == "":
		u.err = refuse(kerr.UnsupportedSaslMechanism, "there is no SCRAM mechanism %d", mechanism)
	case slices.Contains(u.named, mechanism):
		u.err = errUserRepeated
	default:
		u.named = append(u.named, mechanism)
	}
}

func userChanges(request *kmsg.AlterUserSCRAMCredentialsRequest) (changes []*userChange) {
	byName := map[string]*userChange{}
	changeOf := func(name string, mechanism int8) *userChange {
		if byName[name] == nil {
			byName[name] = &userChange{name: name}
			changes = append(changes, byName[name])
		}
		byName[name].note(meta.Mechanism(mechanism))
		return byName[name]
	}
	for _, d := range request.Deletions {
		u := changeOf(d.Name, d.Mechanism)
		u.drop = append(u.drop, meta.Mechanism(d.Mechanism))
	}
	for _, given := range request.Upsertions {
		u := changeOf(given.Name, given.Mechanism)
		u.set = append(u.set, auth.Salted{Mechanism: meta.Mechanism(given.Mechanism), Iterations: given.Iterations, Salt: given.Salt, Password: given.SaltedPassword})
	}
	return changes
}

// alterUserCredentials takes both mechanisms of a user in one request, which Kafka does not.
func (s *Server) alterUserCredentials(c *call, request *kmsg.AlterUserSCRAMCredentialsRequest) {
	denied, changes := s.mayManageAccess(c, kmsg.ACLOperationAlter), userChanges(request)
	if len(changes) > auth.BatchMax {
		denied = cmp.Or(denied, refuse(kerr.InvalidRequest, "one request may change at most %d users", auth.BatchMax))
	}
	gather(changes, func(u *userChange, done func(kmsg.AlterUserSCRAMCredentialsResponseResult)) {
		answer := func(err error) {
			if errors.Is(err, auth.ErrInvalid) {
				err = refuse(kerr.UnacceptableCredential, "%s", err)
			}
			result := kmsg.AlterUserSCRAMCredentialsResponseResult{User: u.name}
			result.ErrorCode, result.ErrorMessage = explain(err)
			done(result)
		}
		if err := cmp.Or(denied, u.err); err != nil {
			answer(err)
			return
		}
		s.env.Tasks.Go(func(t *env.Task) { answer(s.config.Guard.AlterUser(t, c.principal, u.name, u.drop, u.set)) })
	}, func(results []kmsg.AlterUserSCRAMCredentialsResponseResult) {
		c.reply(&kmsg.AlterUserSCRAMCredentialsResponse{Results: results})
	})
}
