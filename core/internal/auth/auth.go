// Package auth finds out who a caller is, and gives or refuses it a right.
//
// Users and ACLs are in the master's state, so every node decides alone. That state goes to the
// bucket, and so holds nothing that is of use without the cluster's secret. A verifier is stored as
//
//	| version:1 | nonce:12 | AES-256-GCM( stored key | server key | salt ) |
//
// with its user, mechanism and iterations as associated data. Visit tokens are JWTs under HS256.
// Every key is derived with HKDF from the secret and the cluster's id.
package auth

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// Principal is who sent a request.
type Principal struct {
	// Name is as ACLs have it, such as "User:alice".
	Name  string `json:"name"`
	Host  string `json:"host"`
	Proof Proof  `json:"proof,omitzero"`
}

// Proof is what a login rested on. The login lapses with any of it.
type Proof struct {
	// User is zero for a principal that is none of the cluster's users.
	User meta.Stamp `json:"user,omitempty"`
	// Password is the one that was shown. Only a token lapses with it.
	Password meta.Stamp `json:"password,omitempty"`
	// Key and Expires are those of a token.
	Key     meta.Stamp     `json:"key,omitempty"`
	Expires meta.Timestamp `json:"expires,omitempty"`
}

const (
	userPrefix = "User:"
	// Anonymous is the name of whoever has not logged in.
	Anonymous = userPrefix + "ANONYMOUS"
	everybody = userPrefix + meta.Wildcard
)

// Resource is what a request acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Topic names a topic as a resource.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group names a consumer group as a resource.
func Group(name string) Resource { return Resource{kmsg.ACLResourceTypeGroup, name} }

// Cluster names the cluster as a resource.
func Cluster() Resource { return Resource{kmsg.ACLResourceTypeCluster, "kafka-cluster"} }

func (r Resource) String() string { return r.Type.String() + ":" + r.Name }

// Authoriser decides. It is asked for each resource of each request, so it must be quick.
type Authoriser interface {
	Allows(who Principal, operation kmsg.ACLOperation, what Resource) bool
}
