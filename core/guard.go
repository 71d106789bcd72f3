package core

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

// Guard is one node's judge of logins and rights, which its roles share.
type Guard struct{ judge *auth.Guard }

// NewGuard returns a guard that needs Start before any role serves.
func NewGuard(e env.Env, access Access) *Guard { return &Guard{auth.NewGuard(e, access)} }

// Start checks that the secret is the cluster's, and makes the first administrator.
func (g *Guard) Start(t *env.Task, master meta.Master) error { return g.judge.Start(t, master) }

// Identify names a caller who shows no password or token, and reports whether it may come in.
func (g *Guard) Identify(subject, host string) (Principal, bool) {
	return g.judge.Identify(subject, host)
}

// CheckPassword logs in a user who has sent the password itself.
func (g *Guard) CheckPassword(t *env.Task, user, password, host string) (Principal, error) {
	return g.judge.CheckPassword(t, user, password, host)
}

// IssueToken is for a principal that has shown a password or a certificate.
func (g *Guard) IssueToken(who Principal) (Token, error) { return g.judge.IssueToken(who) }

// VerifyToken logs in the holder of a token.
func (g *Guard) VerifyToken(text, host string) (Principal, error) {
	return g.judge.VerifyToken(text, host)
}

// Lapse says why a login no longer holds, and is nil while it does.
func (g *Guard) Lapse(who Principal) error { return g.judge.Lapse(who) }

// Allows goes by the ACLs alone, and logs nothing.
func (g *Guard) Allows(who Principal, operation kmsg.ACLOperation, what Resource) bool {
	return g.judge.Allows(who, operation, what)
}

// Record logs a decision, if it is a refusal or lets something be changed.
func (g *Guard) Record(who Principal, operation kmsg.ACLOperation, what Resource, allowed bool) {
	g.judge.Record(who, operation, what, allowed)
}

// Users lists them in order of name.
func (g *Guard) Users() ([]User, error) { return g.judge.Users() }

// SetPassword makes a user, or replaces its verifiers.
func (g *Guard) SetPassword(t *env.Task, by Principal, user, password string) error {
	return g.judge.SetPassword(t, by, user, password)
}

// DeleteUser ends a user's connections and tokens too. Its ACLs stay.
func (g *Guard) DeleteUser(t *env.Task, by Principal, user string) error {
	return g.judge.DeleteUser(t, by, user)
}

// ACLs lists those that the filter selects, in order of resource.
func (g *Guard) ACLs(filter ACLFilter) ([]ACL, error) { return g.judge.ACLs(filter) }

// CreateACLs adds all of them or none.
func (g *Guard) CreateACLs(t *env.Task, by Principal, acls []ACL) error {
	return g.judge.CreateACLs(t, by, acls)
}

// DeleteACLs gives the ACLs that any of the filters selected.
func (g *Guard) DeleteACLs(t *env.Task, by Principal, filters []ACLFilter) ([]ACL, error) {
	return g.judge.DeleteACLs(t, by, filters)
}

// RotateTokenKey has new tokens signed with a new key. With endTokens, those issued so far end now.
func (g *Guard) RotateTokenKey(t *env.Task, by Principal, endTokens bool) error {
	return g.judge.RotateTokenKey(t, by, endTokens)
}
