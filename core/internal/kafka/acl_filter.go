package kafka

import (
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// patternIn allows for version 0 of the requests about ACLs, which knows only literal names.
func patternIn(c *call, pattern kmsg.ACLResourcePatternType) kmsg.ACLResourcePatternType {
	if c.version == 0 {
		return kmsg.ACLResourcePatternTypeLiteral
	}
	return pattern
}

// aclFilter refuses what is empty or unknown, which in meta.ACLFilter would select everything.
func aclFilter(c *call, f kmsg.DeleteACLsRequestFilter) (meta.ACLFilter, error) {
	filter := meta.ACLFilter{Principal: textOf(f.Principal), Host: textOf(f.Host), Operation: f.Operation, Resource: f.ResourceType,
		Name: textOf(f.ResourceName), Pattern: patternIn(c, f.ResourcePatternType), Permission: f.PermissionType}
	for _, text := range []*string{f.Principal, f.Host, f.ResourceName} {
		if text != nil && (*text == "" || !utf8.ValidString(*text)) {
			return filter, refuse(kerr.InvalidRequest, "a filter's name, principal or host is empty or not text: leave it null to select all")
		}
	}
	for _, kind := range []string{filter.Operation.String(), filter.Resource.String(), filter.Pattern.String(), filter.Permission.String()} {
		if kind == kmsg.ACLOperationUnknown.String() {
			return filter, refuse(kerr.InvalidRequest, "a filter has an unknown resource type, pattern, operation or permission")
		}
	}
	return filter, nil
}
