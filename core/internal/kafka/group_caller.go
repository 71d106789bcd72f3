package kafka

import "github.com/sluice/sluice/core/internal/group"

func groupCaller(id, member string, instance *string, generation int32) group.Caller {
	return group.Caller{Group: id, Member: memberIdentity(member, instance), Generation: group.Generation(generation)}
}

func memberIdentity(id string, instance *string) group.Identity {
	return group.Identity{ID: id, Instance: textOf(instance)}
}

func instanceID(member group.Identity) *string { return nullIfEmpty(member.Instance) }

func (c *call) groupReader() group.Reader {
	return group.Reader{Principal: c.principal.Name, ClientID: c.clientID, Host: c.principal.Host}
}
