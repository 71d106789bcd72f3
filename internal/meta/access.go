package meta

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// tokenKeysMax is how many rotations a token can outlast, and foundersMax how many first
// administrators are remembered.
const tokenKeysMax, foundersMax = 4, 64

// Why a change to users or ACLs was refused.
var (
	ErrUnknownUser = errors.New("the user does not exist")
	ErrOtherSecret = errors.New("the cluster has another secret")
)

// Access is who may log in, and what each may do. It holds no secret in the clear.
type Access struct {
	// Revision counts the changes.
	Revision uint64 `json:"revision"`
	// Fingerprint tells the cluster's secret from any other.
	Fingerprint []byte `json:"fingerprint,omitempty"`
	// Users is sorted by name, and ACLs by Compare.
	Users []User `json:"users,omitempty"`
	ACLs  []ACL  `json:"acls,omitempty"`
	// Founders have been made first administrators, and are not made so again.
	Founders []string `json:"founders,omitempty"`
	// TokenKeys ends with the one that signs.
	TokenKeys []TokenKey `json:"token_keys,omitempty"`
}

// Stamp tells one thing from its namesakes before and after it. It is random, and never zero.
type Stamp uint64

// User is someone who can log in with a password.
type User struct {
	Name string `json:"name"`
	// Created lasts as long as the user, and Changed until a password changes.
	Created   Stamp      `json:"created"`
	Changed   Stamp      `json:"changed"`
	Verifiers []Verifier `json:"verifiers"`
}

// Mechanism is a kind of SCRAM, by Kafka's number for it.
type Mechanism int8

// Verifier is what checks a password without holding it.
type Verifier struct {
	Mechanism  Mechanism `json:"mechanism"`
	Iterations int32     `json:"iterations"`
	// Sealed is the salt and the keys, encrypted under the cluster's secret. See core/internal/auth.
	Sealed []byte `json:"sealed"`
}

// TokenKey is what, with the cluster's secret, the keys of tokens are derived from.
type TokenKey struct {
	ID    Stamp     `json:"id"`
	Since Timestamp `json:"since"`
}

// ChangeAccess is a command that applies whole or not at all, in the order of its fields.
type ChangeAccess struct {
	// Fingerprint is that of the proposer's secret, which the cluster takes if it has none. With
	// Replace it takes it in any case, and drops all that the former one sealed or signed.
	Fingerprint []byte `json:"fingerprint"`
	Replace     bool   `json:"replace,omitempty"`
	// Stamp is given to whatever is made.
	Stamp Stamp `json:"stamp"`
	// Founding makes the rest happen only once for the user's name.
	Founding bool        `json:"founding,omitempty"`
	User     *ChangeUser `json:"user,omitempty"`
	Revoke   []ACLFilter `json:"revoke,omitempty"`
	Grant    []ACL       `json:"grant,omitempty"`
	// Rotate begins a token key, and EndTokens drops those before it.
	Rotate    bool `json:"rotate,omitempty"`
	EndTokens bool `json:"end_tokens,omitempty"`
}

// ChangeUser drops verifiers and sets others. A user exists for as long as it has one.
type ChangeUser struct {
	Name string      `json:"name"`
	Drop []Mechanism `json:"drop,omitempty"`
	// Delete drops them all.
	Delete bool       `json:"delete,omitempty"`
	Set    []Verifier `json:"set,omitempty"`
}

// User returns nil if there is no such user. The pointer lasts until the next command.
func (a *Access) User(name string) *User {
	if at, found := a.placeOfUser(name); found {
		return &a.Users[at]
	}
	return nil
}

func (a *Access) placeOfUser(name string) (int, bool) {
	return slices.BinarySearchFunc(a.Users, name, func(u User, name string) int { return strings.Compare(u.Name, name) })
}

// Verifier returns nil if the user, who may be nil, has none for the mechanism.
func (u *User) Verifier(mechanism Mechanism) *Verifier {
	for i := 0; u != nil && i < len(u.Verifiers); i++ {
		if u.Verifiers[i].Mechanism == mechanism {
			return &u.Verifiers[i]
		}
	}
	return nil
}

// changeAccess works on a copy, which shares no list that it changes.
func (s *State) changeAccess(c ChangeAccess, now Timestamp) (revoked []ACL, err error) {
	a := s.Access
	switch {
	case bytes.Equal(a.Fingerprint, c.Fingerprint):
	case a.Fingerprint == nil || c.Replace:
		a = Access{Revision: a.Revision, Fingerprint: c.Fingerprint, ACLs: a.ACLs, TokenKeys: []TokenKey{{c.Stamp, now}}}
	default:
		return nil, ErrOtherSecret
	}
	if c.User != nil {
		if c.Founding && slices.Contains(a.Founders, c.User.Name) {
			return nil, nil
		}
		if c.Founding {
			a.Founders = appendKeeping(a.Founders, c.User.Name, foundersMax)
		}
		if err := a.changeUser(*c.User, c.Stamp); err != nil {
			return nil, err
		}
	}
	if revoked = a.changeACLs(c.Revoke, c.Grant); len(a.ACLs) > max(ACLsMax, len(s.Access.ACLs)) && !c.Founding {
		return nil, fmt.Errorf("%w than %d ACLs: replace some by one for a prefix", ErrFull, ACLsMax)
	}
	if c.EndTokens {
		a.TokenKeys = nil
	}
	if c.Rotate || c.EndTokens {
		a.TokenKeys = appendKeeping(a.TokenKeys, TokenKey{c.Stamp, now}, tokenKeysMax)
	}
	a.Revision++
	s.Access = a
	s.touch(Shared)
	return revoked, nil
}

func appendKeeping[T any](list []T, item T, most int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-most):]), item)
}

func (a *Access) changeUser(c ChangeUser, stamp Stamp) error {
	at, found := a.placeOfUser(c.Name)
	user := User{Name: c.Name, Created: stamp}
	switch {
	case found:
		user = a.Users[at]
	case c.Delete || len(c.Drop) > 0:
		return fmt.Errorf("%w: %q", ErrUnknownUser, c.Name)
	case len(a.Users) >= usersMax:
		return fmt.Errorf("%w than %d users: delete some", ErrFull, usersMax)
	}
	if slices.ContainsFunc(c.Drop, func(m Mechanism) bool { return user.Verifier(m) == nil }) {
		return fmt.Errorf("%w with that mechanism: %q", ErrUnknownUser, c.Name)
	}
	user.Changed = stamp
	user.Verifiers = append(slices.DeleteFunc(slices.Clone(user.Verifiers), func(v Verifier) bool {
		replaces := func(set Verifier) bool { return set.Mechanism == v.Mechanism }
		return c.Delete || slices.Contains(c.Drop, v.Mechanism) || slices.ContainsFunc(c.Set, replaces)
	}), c.Set...)
	slices.SortFunc(user.Verifiers, func(a, b Verifier) int { return int(a.Mechanism - b.Mechanism) })
	if a.Users = slices.Clone(a.Users); found {
		a.Users = slices.Delete(a.Users, at, at+1)
	}
	if len(user.Verifiers) > 0 {
		a.Users = slices.Insert(a.Users, at, user)
	}
	return nil
}

func (a *Access) changeACLs(revoke []ACLFilter, grant []ACL) (revoked []ACL) {
	if len(revoke)+len(grant) == 0 {
		return nil
	}
	kept := make([]ACL, 0, len(a.ACLs)+len(grant))
	for _, acl := range a.ACLs {
		if slices.ContainsFunc(revoke, func(f ACLFilter) bool { return f.Selects(acl) }) {
			revoked = append(revoked, acl)
		} else {
			kept = append(kept, acl)
		}
	}
	kept = append(kept, grant...)
	slices.SortFunc(kept, ACL.Compare)
	a.ACLs = slices.Compact(kept)
	return revoked
}
