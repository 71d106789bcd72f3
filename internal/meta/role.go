package meta

import (
	"fmt"
	"slices"
	"strings"
)

// Roles is a set of the things that a node does. It is a flag value and a text value.
type Roles uint8

// The roles.
const (
	MasterRole Roles = 1 << iota
	BrokerRole
	HistoryRole
	ArchiverRole
)

var roleNames = []string{"master", "broker", "history", "archiver"}

// Has reports whether any of the other's roles is in the set.
func (r Roles) Has(other Roles) bool { return r&other != 0 }

func (r Roles) String() string {
	var names []string
	for bit, name := range roleNames {
		if r.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Set reads names that are joined by commas.
func (r *Roles) Set(text string) error {
	var roles Roles
	for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == ' ' }) {
		bit := slices.Index(roleNames, strings.ToLower(name))
		if bit < 0 {
			return fmt.Errorf("%q is not a role: choose among %s", name, strings.Join(roleNames, ", "))
		}
		roles |= 1 << bit
	}
	*r = roles
	return nil
}

// Type names the value in a help text.
func (*Roles) Type() string { return "roles" }

// MarshalText is String.
func (r Roles) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is Set.
func (r *Roles) UnmarshalText(text []byte) error { return r.Set(string(text)) }
