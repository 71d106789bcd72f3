package flush

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Maker builds a fresh Policy. It should read every parameter that it has, each time.
type Maker func(*Parameters) (Policy, error)

// Catalog holds the policies that can be named in a flag, a topic setting or a scenario.
type Catalog map[string]Maker

// Default names the policy of a store that is given no other.
const Default = "adaptive"

// Builtin returns a new catalog of Sluice's own policies, to which more can be added.
func Builtin() Catalog {
	return Catalog{Default: newAdaptive, "every": newEvery, "stripe": newStripe}
}

// Parse builds a fresh policy from a name and optional parameters, as in "every:records=1000".
func (c Catalog) Parse(text string) (Policy, error) {
	name, rest, _ := strings.Cut(text, ":")
	name = strings.TrimSpace(name)
	maker, known := c[name]
	if !known {
		return nil, fmt.Errorf("there is no flush policy %q: use %s", name, strings.Join(slices.Sorted(maps.Keys(c)), ", "))
	}
	policy, err := build(maker, rest)
	if err != nil {
		return nil, fmt.Errorf("flush policy %s: %w", name, err)
	}
	return policy, nil
}

func build(maker Maker, text string) (Policy, error) {
	parameters, err := parseParameters(text)
	if err != nil {
		return nil, err
	}
	policy, err := maker(parameters)
	if unread := parameters.finish(); unread != nil {
		return nil, unread
	}
	return policy, err
}
