package auth

import (
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	secretBytesMin = 32
	// Java's client renews a token when most of its life is over, and counts in whole seconds.
	tokenLifetimeLeast, tokenLifetimeMax = 5 * time.Second, 24 * time.Hour
)

// Secret is bytes that no log, error or dump shows.
type Secret []byte

const hidden = "[secret]"

// Format is part of fmt.Formatter.
func (Secret) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, hidden) }

// MarshalText hides it from encoders and logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Config says whom a node lets in. Every node of a cluster needs the same Authenticate and Secret.
type Config struct {
	// Authenticate makes callers log in, and allows nothing without an ACL.
	Authenticate bool
	// Anonymous lets those who do not log in act as User:ANONYMOUS, under its ACLs.
	Anonymous bool
	// IgnoreACLs lets a node start without Authenticate although its cluster has had that on.
	IgnoreACLs bool
	// Secret seals the users' verifiers and signs tokens. A node with another than its cluster's
	// does not start, unless ReplaceSecret is set: that deletes every user and ends every token.
	Secret        Secret
	ReplaceSecret bool
	// Administrator is a user to make, with every right. That happens once for each name, so one
	// who has been deleted stays so.
	Administrator         string
	AdministratorPassword Secret
	// TokenLifetime is that of the visit tokens that this node issues.
	TokenLifetime time.Duration
}

// Check reports the first setting that cannot work.
func (c Config) Check() error {
	switch {
	case len(c.Secret) < secretBytesMin && (c.Authenticate || len(c.Secret) > 0):
		return fmt.Errorf("the cluster's secret has %d bytes, and needs at least %d random ones", len(c.Secret), secretBytesMin)
	case !c.Authenticate && (c.Administrator != "" || c.ReplaceSecret):
		return errors.New("a first administrator, or a new secret, needs authentication to be on")
	case c.Authenticate && c.IgnoreACLs:
		return errors.New("--auth and --ignore-acls contradict each other: drop one")
	case !c.Authenticate:
		return nil
	case c.TokenLifetime < tokenLifetimeLeast || c.TokenLifetime > tokenLifetimeMax:
		return fmt.Errorf("the lifetime of tokens is %s, and must be from %s to %s", c.TokenLifetime, tokenLifetimeLeast, tokenLifetimeMax)
	case c.Administrator == "" && len(c.AdministratorPassword) == 0:
		return nil
	}
	if err := CheckCredentials(c.Administrator, string(c.AdministratorPassword)); err != nil {
		return fmt.Errorf("the first administrator: %w", err)
	}
	return nil
}
