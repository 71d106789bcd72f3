package auth

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const (
	read, write, describe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
	literal, prefixed     = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny           = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
)

var ann = Principal{Name: "User:ann", Host: "::1"}

func aclOf(permission kmsg.ACLPermissionType, operation kmsg.ACLOperation, pattern kmsg.ACLResourcePatternType, what Resource) meta.ACL {
	return meta.ACL{Principal: ann.Name, Host: "*", Operation: operation, Resource: what.Type, Name: what.Name, Pattern: pattern, Permission: permission}
}

func rightsOf(acls ...meta.ACL) rights { return indexRights(&meta.Access{ACLs: acls}) }

// scan decides as Kafka's manual says, one ACL at a time.
func scan(acls []meta.ACL, operation kmsg.ACLOperation, what Resource) bool {
	has := func(permission kmsg.ACLPermissionType, operations ...kmsg.ACLOperation) bool {
		return slices.ContainsFunc(acls, func(a meta.ACL) bool {
			return a.Permission == permission && a.Resource == what.Type && a.Covers(what.Name) && a.Principal != "User:bob" &&
				a.Host != "10.0.0.1" && (a.Operation == kmsg.ACLOperationAll || slices.Contains(operations, a.Operation))
		})
	}
	return !has(deny, operation) && (has(allow, operation) ||
		operation == describe && has(allow, read, write, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter) ||
		operation == kmsg.ACLOperationDescribeConfigs && has(allow, kmsg.ACLOperationAlterConfigs))
}

func TestTheIndexDecidesAsAScanDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resources := []Resource{Topic("a"), Topic("ab"), Topic("abc"), Topic("b"), Topic("*"), Group("ab")}
		acls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) meta.ACL {
			acl := aclOf(rapid.SampledFrom([]kmsg.ACLPermissionType{allow, allow, deny}).Draw(t, "permission"), kmsg.ACLOperation(rapid.IntRange(2, 11).Draw(t, "operation")),
				rapid.SampledFrom([]kmsg.ACLResourcePatternType{literal, prefixed}).Draw(t, "pattern"), rapid.SampledFrom(resources).Draw(t, "resource"))
			acl.Principal = rapid.SampledFrom([]string{ann.Name, "User:*", "User:bob"}).Draw(t, "principal")
			acl.Host = rapid.SampledFrom([]string{"*", "0:0:0:0:0:0:0:1", "10.0.0.1"}).Draw(t, "host")
			return acl
		}), 0, 30).Draw(t, "acls")
		r := rightsOf(acls...)
		for _, what := range resources {
			for operation := read; operation <= kmsg.ACLOperationAlterConfigs; operation++ {
				require.Equal(t, scan(acls, operation, what), r.allow(ann, operation, what), "%s on %s", operation, what)
			}
		}
	})
}

func TestSomeRightsStandForOthers(t *testing.T) {
	require.True(t, rightsOf(aclOf(allow, kmsg.ACLOperationCreate, literal, Cluster())).allow(ann, kmsg.ACLOperationCreate, Topic("any")))
	idempotent := func(acls ...meta.ACL) bool {
		return rightsOf(acls...).allow(ann, kmsg.ACLOperationIdempotentWrite, Cluster())
	}
	logs := aclOf(allow, write, prefixed, Topic("logs"))
	require.True(t, idempotent(logs, aclOf(deny, write, literal, Topic("logs"))))
	require.False(t, idempotent(logs, aclOf(deny, write, prefixed, Topic("lo"))))
	require.False(t, idempotent(aclOf(allow, read, literal, Topic("*"))))
}

func TestOneWhoTriesManyNamesDoesNotBarThoseBesideIt(t *testing.T) {
	var f failures
	f.succeed("2001:db8::1", "ann")
	for i := range addressAllowance.burst {
		require.False(t, f.bars(0, "2001:db8::2", fmt.Sprint(i)))
		f.add(0, fmt.Sprintf("2001:db8::%x", i), fmt.Sprint(i))
	}
	require.True(t, f.bars(0, "2001:db8::1", "bob"))
	require.False(t, f.bars(0, "2001:db8::1", "ann"))
	require.False(t, f.bars(0, "2001:db9::1", "bob"))
	require.False(t, f.bars(env.Instant(time.Second), "2001:db8::1", "bob"))

	for i := range 10 * recentMax {
		f.add(0, fmt.Sprint("host", i), "ann")
	}
	require.LessOrEqual(t, len(f.byUser.newer)+len(f.byUser.older), 2*recentMax)
}

// BenchmarkDecision has as many ACLs as a cluster may, with prefixes of ten lengths for the caller.
func BenchmarkDecision(b *testing.B) {
	var acls []meta.ACL
	for i := range meta.ACLsMax {
		acls = append(acls, aclOf(allow, write, prefixed, Topic(fmt.Sprintf("team-%0*d", 4+i%10, i))))
	}
	r, topic := rightsOf(acls...), Topic("team-5000.checkout.events")
	b.ReportAllocs()
	for b.Loop() {
		if !r.allow(ann, write, topic) {
			b.Fatal("refused")
		}
	}
}
