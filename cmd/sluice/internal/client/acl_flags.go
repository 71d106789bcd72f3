package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
)

const aclOperations = "read, write, create, delete, alter, describe, describe-configs, alter-configs, idempotent-write or all"

// aclFlags describes ACLs, or if its permission is "any" a filter for them.
type aclFlags struct {
	permission                                   kmsg.ACLPermissionType
	operations, hosts                            []string
	topics, topicPrefixes, groups, groupPrefixes []string
	cluster                                      bool
}

func addACLFlags(flags *pflag.FlagSet, permission kmsg.ACLPermissionType) *aclFlags {
	f := &aclFlags{permission: permission}
	flags.StringSliceVar(&f.operations, "operation", nil, "`NAMES` with commas between: "+aclOperations)
	flags.StringArrayVar(&f.topics, "topic", nil, "`NAME` of a topic or a view, or '*' for all (repeatable)")
	flags.StringArrayVar(&f.topicPrefixes, "topic-prefix", nil, "every topic and view whose name begins with `PREFIX` (repeatable)")
	flags.StringArrayVar(&f.groups, "group", nil, "`NAME` of a consumer group, or '*' for all (repeatable)")
	flags.StringArrayVar(&f.groupPrefixes, "group-prefix", nil, "every group whose name begins with `PREFIX` (repeatable)")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself: its nodes, settings, users and ACLs")
	flags.StringArrayVar(&f.hosts, "host", nil, "only for clients at this `IP` address (repeatable)")
	return f
}

func (f *aclFlags) resources() (all []core.ACL) {
	add := func(kind kmsg.ACLResourceType, pattern kmsg.ACLResourcePatternType, names ...string) {
		for _, name := range names {
			all = append(all, core.ACL{Resource: kind, Pattern: pattern, Name: name})
		}
	}
	add(kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeLiteral, f.topics...)
	add(kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypePrefixed, f.topicPrefixes...)
	add(kmsg.ACLResourceTypeGroup, kmsg.ACLResourcePatternTypeLiteral, f.groups...)
	add(kmsg.ACLResourceTypeGroup, kmsg.ACLResourcePatternTypePrefixed, f.groupPrefixes...)
	if f.cluster {
		add(kmsg.ACLResourceTypeCluster, kmsg.ACLResourcePatternTypeLiteral, core.ClusterResource().Name)
	}
	return all
}

// acls gives every combination of a resource, an operation and a host.
func (f *aclFlags) acls(principals []string) (all []core.ACL, err error) {
	resources, operations, hosts, principal := f.resources(), f.operations, f.hosts, ""
	// An unset shell variable must not widen a filter.
	if slices.Contains(slices.Concat(principals, hosts, f.topics, f.topicPrefixes, f.groups, f.groupPrefixes), "") {
		return nil, errors.New("a principal, a name or a host is empty")
	}
	if len(principals) > 0 {
		principal = "User:" + strings.TrimPrefix(principals[0], "User:")
	}
	filters := f.permission == kmsg.ACLPermissionTypeAny
	switch {
	case filters:
		resources = orOnly(resources, core.ACL{Resource: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny})
		operations, hosts = orOnly(operations, kmsg.ACLOperationAny.String()), orOnly(hosts, "")
	case len(resources) == 0:
		return nil, errors.New("name a resource with --topic, --topic-prefix, --group, --group-prefix or --cluster")
	case len(operations) == 0:
		return nil, errors.New("give --operation: " + aclOperations)
	}
	for _, name := range operations {
		operation, unknown := kmsg.ParseACLOperation(name)
		if unknown != nil {
			return nil, fmt.Errorf("%q is not an operation: choose %s", name, aclOperations)
		}
		for _, acl := range resources {
			for _, host := range orOnly(hosts, "*") {
				acl.Principal, acl.Host, acl.Operation, acl.Permission = principal, host, operation, f.permission
				if all = append(all, acl); !filters {
					err = cmp.Or(err, core.CheckACL(acl))
				}
			}
		}
	}
	return all, err
}

func orOnly[T any](given []T, otherwise T) []T {
	if len(given) == 0 {
		return []T{otherwise}
	}
	return given
}
