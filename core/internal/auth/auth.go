// Package auth is the one step at which a request's principal is given or refused a right.
package auth

import "github.com/twmb/franz-go/pkg/kmsg"

// Principal is who sent a request.
type Principal struct {
	Name string
	Host string
}

// Anonymous is the name of whoever has not logged in.
const Anonymous = "User:ANONYMOUS"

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

// Authoriser decides. It is asked for each resource of each request, so it must be quick.
type Authoriser interface {
	Allows(who Principal, operation kmsg.ACLOperation, what Resource) bool
}

// Open is the authoriser of a cluster without access rules.
type Open struct{}

// Allows lets anyone do anything.
func (Open) Allows(Principal, kmsg.ACLOperation, Resource) bool { return true }
