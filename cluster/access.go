package cluster

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
)

// A node of any role answers these from its own copy of the state. A host is a bare IP address.

// Identify names a caller who shows no password or token: by the subject of its verified
// certificate if it has one, or else as anonymous. It reports whether that lets the caller in.
func (n *Node) Identify(subject, host string) (core.Principal, bool) {
	return n.guard.Identify(subject, host)
}

// CheckPassword logs a user in. Failures are limited and logged.
func (n *Node) CheckPassword(user, password, host string, done func(core.Principal, error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.guard.CheckPassword(t, user, password, host)) })
}

// IssueToken gives a visit token to a principal that has shown a password or a certificate.
func (n *Node) IssueToken(who core.Principal) (core.Token, error) { return n.guard.IssueToken(who) }

// VerifyToken logs in the holder of a visit token.
func (n *Node) VerifyToken(text, host string) (core.Principal, error) {
	return n.guard.VerifyToken(text, host)
}

// May reports whether a login still holds and has a right. It is for leaving things out of a list.
func (n *Node) May(who core.Principal, operation kmsg.ACLOperation, what core.Resource) bool {
	return n.guard.Lapse(who) == nil && n.guard.Allows(who, operation, what)
}

// Allows is May for what a caller has asked to do. It logs a refusal, and a change that it allows.
func (n *Node) Allows(who core.Principal, operation kmsg.ACLOperation, what core.Resource) bool {
	allowed := n.May(who, operation, what)
	n.guard.Record(who, operation, what, allowed)
	return allowed
}

// The calls below check no right. They log a change with the principal that it is made by.

// Users lists them in order of name.
func (n *Node) Users() ([]core.User, error) { return n.guard.Users() }

// SetPassword makes a user, or changes its password, which ends its tokens.
func (n *Node) SetPassword(by core.Principal, user, password string, done func(error)) {
	n.change(done, func(t *env.Task) error { return n.guard.SetPassword(t, by, user, password) })
}

// DeleteUser ends a user's connections and tokens too. As in Kafka, its ACLs stay.
func (n *Node) DeleteUser(by core.Principal, user string, done func(error)) {
	n.change(done, func(t *env.Task) error { return n.guard.DeleteUser(t, by, user) })
}

// ACLs lists those that the filter selects.
func (n *Node) ACLs(filter core.ACLFilter) ([]core.ACL, error) { return n.guard.ACLs(filter) }

// CreateACLs adds all of them or none.
func (n *Node) CreateACLs(by core.Principal, acls []core.ACL, done func(error)) {
	n.change(done, func(t *env.Task) error { return n.guard.CreateACLs(t, by, acls) })
}

// DeleteACLs gives the ACLs that any of the filters selected.
func (n *Node) DeleteACLs(by core.Principal, filters []core.ACLFilter, done func([]core.ACL, error)) {
	n.env.Tasks.Go(func(t *env.Task) { done(n.guard.DeleteACLs(t, by, filters)) })
}

// RotateTokenKey has new tokens signed with a new key. With endTokens, those issued so far end now.
func (n *Node) RotateTokenKey(by core.Principal, endTokens bool, done func(error)) {
	n.change(done, func(t *env.Task) error { return n.guard.RotateTokenKey(t, by, endTokens) })
}
