package auth

import (
	"fmt"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const (
	userBytesMax                       = 128
	passwordBytesMin, passwordBytesMax = 8, 1024
	// aclTextBytesMax bounds the principal and the name of an ACL.
	aclTextBytesMax = 512
	// BatchMax bounds the ACLs or filters of one change, since each filter visits every ACL.
	BatchMax = 1000
)

// The methods in this file leave it to their callers to check the right. They log who made the change.

func invalid(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, arguments...))
}

func isText(text string, bytesMax int) bool {
	return text != "" && len(text) <= bytesMax && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// checkUser keeps users apart from the other principals. HTTP cannot send a name with a colon.
func checkUser(name string) error {
	if !isText(name, userBytesMax) || strings.ContainsAny(name, "=:") || userPrefix+name == Anonymous || name == meta.Wildcard {
		return invalid("%.80q cannot be a user's name: use 1 to %d bytes of text without '=' or ':', and neither ANONYMOUS nor *", name, userBytesMax)
	}
	return nil
}

// CheckCredentials says why a name and a password cannot be a user's, if they cannot.
func CheckCredentials(name, password string) error {
	if err := checkUser(name); err != nil {
		return err
	}
	if len(password) < passwordBytesMin || !isText(password, passwordBytesMax) {
		return invalid("a password is one line of text, of %d to %d bytes", passwordBytesMin, passwordBytesMax)
	}
	return nil
}

// User is what may be shown of one.
type User struct {
	Name string `json:"name"`
	// Mechanisms are the kinds of SCRAM that it has a password for.
	Mechanisms []string `json:"mechanisms"`
}

// Users lists them in order of name.
func (g *Guard) Users() ([]User, error) {
	if !g.IsOn() {
		return nil, ErrOff
	}
	users := make([]User, len(g.access().Users))
	for i, user := range g.access().Users {
		users[i].Name = user.Name
		for _, v := range user.Verifiers {
			users[i].Mechanisms = append(users[i].Mechanisms, MechanismName(v.Mechanism))
		}
	}
	return users, nil
}

// ACLs lists those that the filter selects, in order of resource.
func (g *Guard) ACLs(filter meta.ACLFilter) (selected []meta.ACL, err error) {
	if !g.IsOn() {
		return nil, ErrOff
	}
	for _, acl := range g.access().ACLs {
		if filter.Selects(acl) {
			selected = append(selected, acl)
		}
	}
	return selected, nil
}

func (g *Guard) change(t *env.Task, change meta.ChangeAccess) (meta.Result, error) {
	if !g.IsOn() {
		return meta.Result{}, ErrOff
	}
	return g.propose(t, change)
}

// SetPassword makes a user, or replaces its verifiers.
func (g *Guard) SetPassword(t *env.Task, by Principal, name, password string) error {
	if !g.IsOn() {
		return ErrOff
	}
	if err := CheckCredentials(name, password); err != nil {
		return err
	}
	verifiers, err := g.derive(t, name, password, by.Host)
	if err != nil {
		return err
	}
	return g.changeUser(t, by, meta.ChangeUser{Name: name, Set: verifiers})
}

// DeleteUser ends a user's connections and tokens too. As in Kafka, its ACLs stay.
func (g *Guard) DeleteUser(t *env.Task, by Principal, name string) error {
	return g.changeUser(t, by, meta.ChangeUser{Name: name, Delete: true})
}

// Salted is a password that a client has stretched itself.
type Salted struct {
	Mechanism      meta.Mechanism
	Iterations     int32
	Salt, Password []byte
}

// AlterUser drops some of a user's verifiers and sets others.
func (g *Guard) AlterUser(t *env.Task, by Principal, name string, drop []meta.Mechanism, set []Salted) error {
	if !g.IsOn() {
		return ErrOff
	}
	if err := checkUser(name); err != nil {
		return err
	}
	change := meta.ChangeUser{Name: name, Drop: drop}
	for _, given := range set {
		switch s := schemeOf(given.Mechanism); {
		case s == nil:
			return invalid("there is no SCRAM mechanism %d", given.Mechanism)
		case given.Iterations < iterationsMin || given.Iterations > iterationsMax:
			return invalid("%d iterations: use %d to %d", given.Iterations, iterationsMin, iterationsMax)
		case len(given.Salt) == 0 || len(given.Salt) > saltBytesMax || len(given.Password) != s.keyBytes:
			return invalid("%s needs a salt of 1 to %d bytes and a salted password of %d", s.name, saltBytesMax, s.keyBytes)
		default:
			change.Set = append(change.Set, g.keys.seal(g.env.Rand, name, s.verifier(given.Password, given.Salt, given.Iterations)))
		}
	}
	return g.changeUser(t, by, change)
}

func (g *Guard) changeUser(t *env.Task, by Principal, change meta.ChangeUser) error {
	if _, err := g.change(t, meta.ChangeAccess{User: &change}); err != nil {
		return err
	}
	switch {
	case g.access().User(change.Name) == nil:
		g.logChange("deleted a user", by, "user", change.Name)
	case len(change.Set) == 0:
		g.logChange("took a mechanism from a user", by, "user", change.Name)
	default:
		g.logChange("set a user's password", by, "user", change.Name)
	}
	return nil
}

// CheckACL refuses an ACL that could never apply, since a denial that does not is a hole.
func CheckACL(acl meta.ACL) error {
	name, isUser := strings.CutPrefix(acl.Principal, userPrefix)
	_, hostErr := netip.ParseAddr(acl.Host)
	literal := acl.Pattern == kmsg.ACLResourcePatternTypeLiteral
	switch {
	case !isUser || !isText(name, aclTextBytesMax):
		return invalid("%.80q is not a principal: write User:NAME, or User:* for everybody", acl.Principal)
	case acl.Host != meta.Wildcard && (hostErr != nil || strings.Contains(acl.Host, "%")):
		return invalid("%.80q is not a host: write an IP address, or * for all", acl.Host)
	case acl.Resource < kmsg.ACLResourceTypeTopic || acl.Resource > kmsg.ACLResourceTypeUser:
		return invalid("an ACL is on a topic, a group or the cluster")
	case !literal && acl.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return invalid("an ACL's pattern is literal or prefixed")
	case !isText(acl.Name, aclTextBytesMax):
		return invalid("an ACL needs a resource's name, of 1 to %d bytes", aclTextBytesMax)
	case acl.Resource == kmsg.ACLResourceTypeCluster && acl.Name != Cluster().Name:
		return invalid("the cluster's name in an ACL is %s", Cluster().Name)
	case acl.Resource == kmsg.ACLResourceTypeTopic && strings.Contains(acl.Name, meta.Wildcard) && (!literal || acl.Name != meta.Wildcard):
		return invalid("no topic matches %.80q: write the literal * for all, or a prefix without it", acl.Name)
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > kmsg.ACLOperationDescribeTokens:
		return invalid("an ACL needs one of Kafka's operations, such as read, write, describe or all")
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		return invalid("an ACL either allows or denies")
	}
	return nil
}

// CreateACLs adds all of them or none. One that is there already is no error.
func (g *Guard) CreateACLs(t *env.Task, by Principal, acls []meta.ACL) error {
	if len(acls) > BatchMax {
		return invalid("one request may create at most %d ACLs", BatchMax)
	}
	for _, acl := range acls {
		if err := CheckACL(acl); err != nil {
			return err
		}
	}
	_, err := g.change(t, meta.ChangeAccess{Grant: acls})
	if err == nil {
		g.logACLs("created an ACL", by, acls)
	}
	return err
}

// DeleteACLs gives the ACLs that any of the filters selected.
func (g *Guard) DeleteACLs(t *env.Task, by Principal, filters []meta.ACLFilter) ([]meta.ACL, error) {
	if len(filters) > BatchMax {
		return nil, invalid("one request may have at most %d filters", BatchMax)
	}
	result, err := g.change(t, meta.ChangeAccess{Revoke: filters})
	g.logACLs("deleted an ACL", by, result.Revoked)
	return result.Revoked, err
}

func (g *Guard) logACLs(message string, by Principal, acls []meta.ACL) {
	for _, acl := range acls {
		g.logChange(message, by, "permission", acl.Permission.String(), "for", acl.Principal, "from", acl.Host,
			"operation", acl.Operation.String(), "resource", Resource{acl.Resource, acl.Name}.String(), "pattern", acl.Pattern.String())
	}
}

// RotateTokenKey has new tokens signed with a new key. With endTokens, those issued so far end now.
func (g *Guard) RotateTokenKey(t *env.Task, by Principal, endTokens bool) error {
	_, err := g.change(t, meta.ChangeAccess{Rotate: true, EndTokens: endTokens})
	if err == nil {
		g.logChange("rotated the key of tokens", by, "tokens_ended", endTokens)
	}
	return err
}
