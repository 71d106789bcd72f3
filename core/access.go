package core

import (
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

type (
	// Access says whom a node lets in.
	Access = auth.Config
	// Secret is bytes that no log, error or dump shows.
	Secret = auth.Secret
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
	ErrUnknownUser   = meta.ErrUnknownUser
	ErrOtherSecret   = meta.ErrOtherSecret
)

// ErrFull means that the metadata holds as many of something as it may.
var ErrFull = meta.ErrFull

// ClusterResource names the cluster.
func ClusterResource() Resource { return auth.Cluster() }

// CheckACL says why an ACL could never apply, if it could not.
func CheckACL(acl ACL) error { return auth.CheckACL(acl) }

// CheckCredentials says why a name and a password cannot be a user's, if they cannot.
func CheckCredentials(user, password string) error { return auth.CheckCredentials(user, password) }
