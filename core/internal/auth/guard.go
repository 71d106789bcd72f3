package auth

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// Why a login or a change is refused.
var (
	ErrLogin     = errors.New("the user's name or password is wrong")
	ErrThrottled = errors.New("too many logins have failed from this address: wait a few seconds")
	ErrBusy      = errors.New("too many passwords are waiting to be checked: try again")
	ErrToken     = errors.New("the token is refused")
	ErrInvalid   = errors.New("invalid")
	ErrOff       = errors.New("authentication is off on this node, so it keeps no users, ACLs or tokens")
)

// Guard is one node's judge of logins and rights.
type Guard struct {
	env    env.Env
	config Config
	// master and keys are set by Start.
	master meta.Master
	keys   keyring

	rights    rights
	failures  failures
	passwords passwords
	refusals  refusals
}

// NewGuard returns a guard that needs Start. If authentication is off, it allows everything.
func NewGuard(e env.Env, config Config) *Guard { return &Guard{env: e, config: config} }

// IsOn reports whether callers must log in.
func (g *Guard) IsOn() bool { return g.config.Authenticate }

// Start checks that the secret is the cluster's, and makes the first administrator.
func (g *Guard) Start(t *env.Task, master meta.Master) error {
	if !g.IsOn() {
		return g.startOpen(master)
	}
	state := master.State()
	if err := checkSeals(state.Access.Users); err != nil {
		return err
	}
	g.master, g.keys = master, newKeyring(g.config.Secret, state.Cluster)
	for !g.hasSecret() {
		replaces := state.Access.Fingerprint != nil
		if replaces && !g.config.ReplaceSecret {
			return fmt.Errorf("%w than this node: give it that one, or if that is lost replace it, which deletes every user", meta.ErrOtherSecret)
		}
		if _, err := g.insist(t, meta.ChangeAccess{Replace: replaces}); isFinal(err) && !errors.Is(err, meta.ErrOtherSecret) {
			return fmt.Errorf("record the cluster's secret: %w", err)
		} else if err == nil && replaces {
			g.env.Log.Warn("replaced the cluster's secret: every user is deleted and every token has ended, and the ACLs are kept")
		}
	}
	for name := g.config.Administrator; name != "" && !slices.Contains(state.Access.Founders, name); {
		if err := g.found(t, name); isFinal(err) {
			return fmt.Errorf("make the first administrator: %w", err)
		}
	}
	if len(state.Access.ACLs) == 0 {
		g.env.Log.Warn("authentication is on and nobody has any right: start a node with a first administrator")
	}
	return nil
}

// startOpen refuses to be the hole in a guarded cluster. A node that already runs when another turns
// authentication on stays open, or a cluster could not turn it on one node at a time.
func (g *Guard) startOpen(master meta.Master) error {
	isGuarded := func() bool { return master.State().Access.Fingerprint != nil }
	if isGuarded() && !g.config.IgnoreACLs {
		return errors.New("the cluster has users and ACLs, and this node would let everybody in: add --auth, or --ignore-acls if that is meant")
	}
	warned := false
	warn := func(meta.TopicID) {
		if !warned && isGuarded() {
			warned = true
			g.env.Log.Warn("the cluster has users and ACLs, but this node lets everybody do everything: restart it with --auth")
		}
	}
	master.Subscribe(warn)
	warn(meta.Shared)
	return nil
}

// isFinal reports whether the state will not show a change, however long a starting node waits.
func isFinal(err error) bool {
	return err != nil && !errors.Is(err, meta.ErrForgotten) && !errors.Is(err, meta.ErrNoMaster)
}

// insist is propose for a node that is starting, and so waits for the masters however long it takes.
func (g *Guard) insist(t *env.Task, change meta.ChangeAccess) (meta.Result, error) {
	result, err := g.propose(t, change)
	if errors.Is(err, meta.ErrNoMaster) {
		t.Sleep(g.env.Clock, time.Second)
	}
	return result, err
}

// found also lifts whatever would deny the administrator the cluster, so that it ends any lock-out.
func (g *Guard) found(t *env.Task, name string) error {
	verifiers, err := g.derive(t, name, string(g.config.AdministratorPassword), "")
	if err != nil {
		return err
	}
	change := meta.ChangeAccess{Founding: true, User: &meta.ChangeUser{Name: name, Set: verifiers}}
	for _, what := range []Resource{Cluster(), Topic(meta.Wildcard), Group(meta.Wildcard)} {
		change.Grant = append(change.Grant, meta.ACL{Principal: userPrefix + name, Host: meta.Wildcard, Operation: kmsg.ACLOperationAll,
			Resource: what.Type, Name: what.Name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Permission: kmsg.ACLPermissionTypeAllow})
	}
	for _, who := range []string{userPrefix + name, everybody} {
		change.Revoke = append(change.Revoke, meta.ACLFilter{Principal: who, Resource: kmsg.ACLResourceTypeCluster, Permission: kmsg.ACLPermissionTypeDeny})
	}
	result, err := g.insist(t, change)
	if err == nil && len(result.Changed) > 0 {
		g.env.Log.Info("made a first administrator", "user", name, "denials_lifted", len(result.Revoked))
	}
	return err
}

func (g *Guard) access() *meta.Access { return &g.master.State().Access }

// hasSecret turns false under a running node when another replaces the secret.
func (g *Guard) hasSecret() bool { return bytes.Equal(g.access().Fingerprint, g.keys.fingerprint) }

func (g *Guard) propose(t *env.Task, change meta.ChangeAccess) (meta.Result, error) {
	change.Fingerprint, change.Stamp = g.keys.fingerprint, meta.Stamp(g.env.Rand.Uint64()|1)
	return meta.Propose(t, g.master, meta.Command{Access: &change})
}

// Identify names a caller who shows no password or token: by the subject of its verified
// certificate if it has one, or else as anonymous. It reports whether that lets the caller in.
func (g *Guard) Identify(subject, host string) (Principal, bool) {
	// Every subject has an equals sign and no user's name has, so neither can pass for the other.
	if strings.Contains(subject, "=") {
		return Principal{Name: userPrefix + subject, Host: host}, true
	}
	return Principal{Name: Anonymous, Host: host}, !g.IsOn() || g.config.Anonymous
}

// Lapse says why a login no longer holds, and is nil while it does.
func (g *Guard) Lapse(who Principal) error {
	proof := who.Proof
	if proof == (Proof{}) || !g.IsOn() {
		return nil
	}
	access := g.access()
	user := access.User(strings.TrimPrefix(who.Name, userPrefix))
	switch {
	case proof.User != 0 && (user == nil || user.Created != proof.User):
		return errors.New("the user has been deleted")
	case proof.Key == 0:
		return nil
	case proof.User != 0 && user.Changed != proof.Password:
		return errors.New("the user's password has changed")
	case !slices.ContainsFunc(access.TokenKeys, func(key meta.TokenKey) bool { return key.ID == proof.Key }):
		return errors.New("the token's key has been withdrawn")
	case meta.TimestampOf(g.env.Clock.Wall()) >= proof.Expires:
		return errors.New("the token has expired")
	}
	return nil
}

// Allows is part of Authoriser. It goes by the ACLs alone, and logs nothing.
func (g *Guard) Allows(who Principal, operation kmsg.ACLOperation, what Resource) bool {
	if !g.IsOn() {
		return true
	}
	if access := g.access(); g.rights.revision != access.Revision {
		g.rights = indexRights(access)
	}
	return g.rights.allow(who, operation, what)
}
