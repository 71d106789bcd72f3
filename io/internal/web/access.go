package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	register(
		jsonRoute("GET /v1/users", "The users who can log in with a password", describeCluster, (*api).users),
		jsonRoute("PUT /v1/users/{user}", "Make a user or change its password, which ends its tokens", alterCluster, (*api).setPassword),
		jsonRoute("DELETE /v1/users/{user}", "Delete a user, and end its connections and tokens", alterCluster, (*api).deleteUser),
		jsonRoute("GET /v1/acls", "The ACLs", describeCluster, (*api).acls),
		jsonRoute("POST /v1/acls", "Create ACLs, all or none", alterCluster, (*api).createACLs),
		jsonRoute("POST /v1/acls/delete", "Delete exactly these ACLs, and give those that there were", alterCluster, (*api).deleteACLs),
		jsonRoute("POST /v1/token-key/rotate", "Sign new tokens with a new key", alterCluster, (*api).rotateTokenKey),
	)
	explain(core.ErrAccessOff, http.StatusConflict, "authentication_off")
	explain(core.ErrAccessInvalid, http.StatusBadRequest, "bad_request")
	explain(core.ErrFull, http.StatusConflict, "not_possible")
	explain(core.ErrOtherSecret, http.StatusConflict, "not_possible")
	explain(core.ErrUnknownUser, http.StatusNotFound, "unknown_user")
}

// author is whom a change is logged with.
func author(ctx context.Context) core.Principal {
	who := callerOf(ctx)
	return core.Principal{Name: who.Name, Host: who.Host}
}

func (a *api) users(ctx context.Context, in paging) (page[core.User], error) {
	users, err := await(ctx, a, func(n *cluster.Node, done func([]core.User, error)) { done(n.Users()) })
	if err != nil {
		return page[core.User]{}, err
	}
	return pageOf(users, in, func(user core.User) string { return user.Name })
}

type userPath struct {
	User string `path:"user" json:"-"`
}

type newPassword struct {
	userPath
	// Password is one line of 8 to 1024 bytes.
	Password string `json:"password"`
}

func (a *api) setPassword(ctx context.Context, in newPassword) (nothing, error) {
	return nothing{}, a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.SetPassword(author(ctx), in.User, in.Password, done) })
}

func (a *api) deleteUser(ctx context.Context, in userPath) (nothing, error) {
	return nothing{}, a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.DeleteUser(author(ctx), in.User, done) })
}

// acl allows or denies one operation, as in Kafka.
type acl struct {
	// Permission is "allow" or "deny".
	Permission string `json:"permission"`
	// Principal is such as "User:alice". "User:*" is everybody.
	Principal string `json:"principal"`
	// Host is the client's IP address. It is "*", for all, unless it is set.
	Host string `json:"host,omitempty"`
	// Operation is Kafka's name for it, such as "read", "describe_configs" or "all".
	Operation string `json:"operation"`
	// Resource is "topic", which takes in views, "group" or "cluster".
	Resource string `json:"resource"`
	// Name is the resource's, or "*" for all. The cluster needs none.
	Name string `json:"name,omitempty"`
	// Prefixed makes it apply to every name that begins so.
	Prefixed bool `json:"prefixed,omitempty"`
}

type aclList struct {
	ACLs []acl `json:"acls"`
}

func shownACLs(stored []core.ACL) []acl {
	shown := make([]acl, len(stored))
	for i, s := range stored {
		shown[i] = acl{strings.ToLower(s.Permission.String()), s.Principal, s.Host, strings.ToLower(s.Operation.String()),
			strings.ToLower(s.Resource.String()), s.Name, s.Pattern == kmsg.ACLResourcePatternTypePrefixed}
	}
	return shown
}

// parse leaves no field empty or "any", so that as a filter the result selects one ACL at most.
func (given acl) parse() (core.ACL, error) {
	parsed := core.ACL{Principal: given.Principal, Host: cmp.Or(given.Host, "*"), Name: given.Name, Pattern: kmsg.ACLResourcePatternTypeLiteral}
	// What cannot be parsed stays unknown, which the check refuses with a better message.
	parsed.Permission, _ = kmsg.ParseACLPermissionType(given.Permission)
	parsed.Operation, _ = kmsg.ParseACLOperation(given.Operation)
	parsed.Resource, _ = kmsg.ParseACLResourceType(given.Resource)
	if given.Prefixed {
		parsed.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	if whole := core.ClusterResource(); parsed.Resource == whole.Type {
		parsed.Name = cmp.Or(parsed.Name, whole.Name)
	}
	return parsed, core.CheckACL(parsed)
}

func parseACLs[T core.ACL | core.ACLFilter](list aclList) ([]T, error) {
	if len(list.ACLs) == 0 {
		return nil, badRequest("acls is empty: give at least one")
	}
	all := make([]T, len(list.ACLs))
	for i, given := range list.ACLs {
		parsed, err := given.parse()
		if err != nil {
			return nil, fmt.Errorf("acls[%d]: %w", i, err)
		}
		all[i] = T(parsed)
	}
	return all, nil
}

type aclQuery struct {
	paging
	// Principal keeps only the ACLs that name it.
	Principal string `query:"principal" json:"-"`
}

func (a *api) acls(ctx context.Context, in aclQuery) (page[acl], error) {
	stored, err := await(ctx, a, func(n *cluster.Node, done func([]core.ACL, error)) {
		done(n.ACLs(core.ACLFilter{Principal: in.Principal}))
	})
	if err != nil {
		return page[acl]{}, err
	}
	return pageOf(shownACLs(stored), in.paging, func(a acl) string {
		return strings.Join([]string{a.Principal, a.Resource, a.Name, strconv.FormatBool(a.Prefixed), a.Operation, a.Host, a.Permission}, "\t")
	})
}

func (a *api) createACLs(ctx context.Context, in aclList) (aclList, error) {
	acls, err := parseACLs[core.ACL](in)
	if err == nil {
		err = a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.CreateACLs(author(ctx), acls, done) })
	}
	return aclList{shownACLs(acls)}, err
}

func (a *api) deleteACLs(ctx context.Context, in aclList) (aclList, error) {
	filters, err := parseACLs[core.ACLFilter](in)
	if err != nil {
		return aclList{}, err
	}
	deleted, err := await(ctx, a, func(n *cluster.Node, done func([]core.ACL, error)) { n.DeleteACLs(author(ctx), filters, done) })
	return aclList{shownACLs(deleted)}, err
}

type rotation struct {
	// EndTokens also ends every token issued so far, and the connections that logged in with one.
	EndTokens bool `json:"end_tokens,omitempty"`
}

func (a *api) rotateTokenKey(ctx context.Context, in rotation) (nothing, error) {
	return nothing{}, a.node.Run(ctx, func(n *cluster.Node, done func(error)) { n.RotateTokenKey(author(ctx), in.EndTokens, done) })
}
