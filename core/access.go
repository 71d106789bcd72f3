package core

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

type (
	// Access says whom a node lets in.
	Access = auth.Config
	// Secret is bytes that no log, error or dump shows.
	Secret = auth.Secret
	// Guard is one node's judge of logins and rights, which its roles share.
	Guard = auth.Guard
	// Principal is who sent a request, and from where.
	Principal = auth.Principal
	// Resource is what a request acts on.
	Resource = auth.Resource
	// Token is a visit token.
	Token = auth.Token
	// User is someone who can log in with a password.
	User = auth.User
	// ACL allows or denies one operation, as in Kafka.
	ACL = meta.ACL
	// ACLFilter selects ACLs. A field that is empty selects all.
	ACLFilter = meta.ACLFilter
)

// Why a login is refused.
var (
	// ErrLogin does not tell an unknown user from a wrong password.
	ErrLogin     = auth.ErrLogin
	ErrThrottled = auth.ErrThrottled
	ErrBusy      = auth.ErrBusy
	ErrToken     = auth.ErrToken
)

// Why a change to users or ACLs is refused.
var (
	ErrAccessOff     = auth.ErrOff
	ErrAccessInvalid = auth.ErrInvalid
	ErrAccessFull    = meta.ErrFull
	ErrUnknownUser   = meta.ErrUnknownUser
	ErrOtherSecret   = meta.ErrOtherSecret
)

// NewGuard returns a guard that needs Start before any role serves.
func NewGuard(e env.Env, access Access) *Guard { return auth.NewGuard(e, access) }

// TopicResource names a topic or a view.
func TopicResource(name string) Resource { return auth.Topic(name) }

// GroupResource names a consumer group.
func GroupResource(name string) Resource { return auth.Group(name) }

// ClusterResource names the cluster.
func ClusterResource() Resource { return auth.Cluster() }

// CheckACL says why an ACL could never apply, if it could not.
func CheckACL(acl ACL) error { return auth.CheckACL(acl) }

// CheckCredentials says why a name and a password cannot be a user's, if they cannot.
func CheckCredentials(user, password string) error { return auth.CheckCredentials(user, password) }
