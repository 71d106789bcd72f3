package auth

import (
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// rights is the ACLs of one revision, arranged so that a decision costs a few lookups however
// many there are, and allocates nothing.
type rights struct {
	revision uint64
	holdings map[holder]*holding
}

type holder struct {
	principal string
	kind      kmsg.ACLResourceType
}

// holding is one principal's ACLs on one kind of resource, by name.
type holding struct {
	literal, prefixed map[string][]rule
	// lengths has that of each prefix, once and in order.
	lengths []int
	// writable is the names and prefixes on which some host is allowed to write.
	writable []string
}

// operations is a set with a bit for each.
type operations uint32

type rule struct {
	// host is empty for all.
	host            string
	allowed, denied operations
}

// implied is what comes with the right to an operation. A denial implies nothing.
var implied = map[kmsg.ACLOperation]operations{
	kmsg.ACLOperationRead:         1 << kmsg.ACLOperationDescribe,
	kmsg.ACLOperationWrite:        1 << kmsg.ACLOperationDescribe,
	kmsg.ACLOperationDelete:       1 << kmsg.ACLOperationDescribe,
	kmsg.ACLOperationAlter:        1 << kmsg.ACLOperationDescribe,
	kmsg.ACLOperationAlterConfigs: 1 << kmsg.ACLOperationDescribeConfigs,
}

func indexRights(access *meta.Access) rights {
	r := rights{access.Revision, map[holder]*holding{}}
	for _, acl := range access.ACLs {
		key := holder{acl.Principal, acl.Resource}
		if r.holdings[key] == nil {
			r.holdings[key] = &holding{literal: map[string][]rule{}, prefixed: map[string][]rule{}}
		}
		r.holdings[key].add(acl)
	}
	return r
}

func (h *holding) add(acl meta.ACL) {
	added, set := rule{host: acl.Host}, operations(1)<<acl.Operation
	if acl.Operation == kmsg.ACLOperationAll {
		set = ^operations(0)
	}
	if acl.Permission == kmsg.ACLPermissionTypeAllow {
		added.allowed = set | implied[acl.Operation]
	} else {
		added.denied = set
	}
	// Java spells IPv6 addresses in full, and the drivers do not.
	if address, err := netip.ParseAddr(acl.Host); err == nil {
		added.host = address.Unmap().String()
	} else if acl.Host == meta.Wildcard {
		added.host = ""
	}
	byName := h.literal
	if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		byName = h.prefixed
		if at, found := slices.BinarySearch(h.lengths, len(acl.Name)); !found {
			h.lengths = slices.Insert(h.lengths, at, len(acl.Name))
		}
	}
	byName[acl.Name] = append(byName[acl.Name], added)
	if added.allowed&(1<<kmsg.ACLOperationWrite) != 0 {
		// No topic has this character, so only what covers the whole of a prefix covers it.
		name := acl.Name
		if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			name += "\x00"
		}
		h.writable = append(h.writable, name)
	}
}

// allow has Kafka's two rights that stand for others: to create any topic by a right on the
// cluster, and to be an idempotent producer by the right to write to some topic.
func (r rights) allow(who Principal, operation kmsg.ACLOperation, what Resource) bool {
	switch {
	case r.grant(who, operation, what):
		return true
	case operation == kmsg.ACLOperationCreate && what.Type == kmsg.ACLResourceTypeTopic:
		return r.grant(who, operation, Cluster())
	case operation == kmsg.ACLOperationIdempotentWrite:
		return r.writesSomewhere(who)
	}
	return false
}

func (r rights) grant(who Principal, operation kmsg.ACLOperation, what Resource) bool {
	var sum rule
	for _, principal := range [...]string{who.Name, everybody} {
		h := r.holdings[holder{principal, what.Type}]
		if h == nil {
			continue
		}
		sum.add(h.literal[what.Name], who.Host)
		sum.add(h.literal[meta.Wildcard], who.Host)
		for _, length := range h.lengths {
			if length > len(what.Name) {
				break
			}
			sum.add(h.prefixed[what.Name[:length]], who.Host)
		}
	}
	return (sum.allowed&^sum.denied)&(1<<operation) != 0
}

func (sum *rule) add(rules []rule, host string) {
	for _, r := range rules {
		if r.host == "" || r.host == host {
			sum.allowed, sum.denied = sum.allowed|r.allowed, sum.denied|r.denied
		}
	}
}

func (r rights) writesSomewhere(who Principal) bool {
	writes := func(name string) bool { return r.grant(who, kmsg.ACLOperationWrite, Topic(name)) }
	for _, principal := range [...]string{who.Name, everybody} {
		if h := r.holdings[holder{principal, kmsg.ACLResourceTypeTopic}]; h != nil && slices.ContainsFunc(h.writable, writes) {
			return true
		}
	}
	return false
}
