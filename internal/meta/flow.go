package meta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Why a change to the rules or the controls is refused.
var (
	ErrFlow             = errors.New("invalid")
	ErrUnknownRule      = errors.New("there is no such rule")
	ErrNothingToControl = errors.New("there is no such topic or view")
)

// Flow is the flow rules and the controls, with what brokers tell each other to enforce them.
// Topics are given by name, so what is said of one also holds for a later one of that name.
type Flow struct {
	// Edition rises with each change to anything but Claims.
	Edition uint64 `json:"edition,omitempty"`
	// Rules, Gates and Bars are each sorted by their first fields.
	Rules []*StoredRule `json:"rules,omitempty"`
	Gates []Gate        `json:"gates,omitempty"`
	Bars  []Bar         `json:"bars,omitempty"`
	// Members is sorted, and has only groups that something above names.
	Members []Membership `json:"members,omitempty"`
	// Claims is in order of node.
	Claims        []Claim `json:"claims,omitempty"`
	ClaimsEdition uint64  `json:"claims_edition,omitempty"`
}

// StoredRule is a rule in force. It is replaced and never changed.
type StoredRule struct {
	Rule
	// Serial tells it from any other, even one of the same name.
	Serial uint64 `json:"serial,omitempty"`
	// Shifts is the rule's zone. Without any that is UTC.
	Shifts []Shift `json:"shifts,omitempty"`
}

// Gate is who may use a topic. One that has only its Topic is open to all.
type Gate struct {
	Topic         string `json:"topic"`
	NoPublishing  bool   `json:"no_publishing"`
	NoSubscribing bool   `json:"no_subscribing"`
	// Groups, if there are any, are the only ones that may read.
	Groups []string `json:"groups,omitempty"`
}

// GateChange changes those parts of a gate that are not nil.
type GateChange struct {
	NoPublishing  *bool `json:"no_publishing,omitempty"`
	NoSubscribing *bool `json:"no_subscribing,omitempty"`
	// Groups replaces the list. An empty one lets every group read.
	Groups *[]string `json:"groups,omitempty"`
}

// Bar keeps a group from a topic, or without one from all topics.
type Bar struct {
	Group string `json:"group"`
	Topic string `json:"topic,omitempty"`
}

// FlowChange is one change to a Flow.
type FlowChange struct {
	SetRule    *StoredRule `json:"set_rule,omitempty"`
	DeleteRule *string     `json:"delete_rule,omitempty"`
	Gate       *GateChange `json:"gate,omitempty"`
	// Topic is the one whose Gate changes.
	Topic string `json:"topic,omitempty"`
	Bar   *Bar   `json:"bar,omitempty"`
	Unbar *Bar   `json:"unbar,omitempty"`
}

// Idle reports whether nothing is limited or closed.
func (f *Flow) Idle() bool { return len(f.Rules) == 0 && len(f.Gates) == 0 && len(f.Bars) == 0 }

// Gate gives an open gate for a topic that has none.
func (f *Flow) Gate(topic string) Gate {
	if at, found := f.placeOfGate(topic); found {
		return f.Gates[at]
	}
	return Gate{Topic: topic}
}

// Barred reports whether a bar keeps the group from the topic.
func (f *Flow) Barred(group, topic string) bool {
	_, fromAll := slices.BinarySearchFunc(f.Bars, Bar{Group: group}, compareBars)
	_, fromIt := slices.BinarySearchFunc(f.Bars, Bar{group, topic}, compareBars)
	return fromAll || fromIt
}

// Admits reports whether the controls let the group read the topic.
func (f *Flow) Admits(group, topic string) bool {
	gate := f.Gate(topic)
	return !gate.NoSubscribing && (len(gate.Groups) == 0 || gate.Lists(group)) && !f.Barred(group, topic)
}

// Lists reports whether the group is one of the gate's.
func (g Gate) Lists(group string) bool {
	_, found := slices.BinarySearch(g.Groups, group)
	return found
}

// Named gives the groups that a rule or a control names, in order.
func (f *Flow) Named() (groups []string) {
	for _, rule := range f.Rules {
		if rule.Group != "" {
			groups = append(groups, rule.Group)
		}
	}
	for _, gate := range f.Gates {
		groups = append(groups, gate.Groups...)
	}
	for _, bar := range f.Bars {
		groups = append(groups, bar.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (s *State) changeFlow(c FlowChange) (err error) {
	f := &s.Flow
	switch {
	case c.SetRule != nil:
		err = s.setRule(*c.SetRule)
	case c.DeleteRule != nil:
		err = f.deleteRule(*c.DeleteRule)
	case c.Gate != nil:
		err = s.setGate(c.Topic, *c.Gate)
	case c.Bar != nil:
		err = s.bar(*c.Bar)
	case c.Unbar != nil:
		err = f.unbar(*c.Unbar)
	}
	if err != nil {
		return err
	}
	f.Edition++
	f.dropUnnamed()
	s.dropStaleClaims()
	s.touch(Shared)
	return nil
}

func invalidFlow(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrFlow, fmt.Sprintf(format, arguments...))
}

// checkNamed catches a misspelt topic, which would otherwise be left unguarded without a word.
func (s *State) checkNamed(topic string) error {
	if topic != "" && s.TopicNamed(topic) == nil {
		return fmt.Errorf("%w: create %q first", ErrNothingToControl, topic)
	}
	return nil
}

func (f *Flow) placeOfRule(name string) (int, bool) {
	return slices.BinarySearchFunc(f.Rules, name, func(r *StoredRule, name string) int { return strings.Compare(r.Name, name) })
}

func (s *State) setRule(rule StoredRule) error {
	f := &s.Flow
	if err := rule.Check(); err != nil {
		return invalidFlow("%v", err)
	}
	if err := s.checkNamed(rule.Topic); err != nil {
		return err
	}
	rule.Serial = f.Edition + 1
	switch at, found := f.placeOfRule(rule.Name); {
	case found:
		f.Rules[at] = &rule
	case len(f.Rules) == rulesMax:
		return invalidFlow("there are already %d rules: delete one, or give several clients one principal", rulesMax)
	default:
		f.Rules = slices.Insert(f.Rules, at, &rule)
	}
	return nil
}

func (f *Flow) deleteRule(name string) error {
	at, found := f.placeOfRule(name)
	if !found {
		return fmt.Errorf("%w: %q", ErrUnknownRule, name)
	}
	f.Rules = slices.Delete(f.Rules, at, at+1)
	return nil
}

func (f *Flow) placeOfGate(topic string) (int, bool) {
	return slices.BinarySearchFunc(f.Gates, topic, func(g Gate, topic string) int { return strings.Compare(g.Topic, topic) })
}

func (c GateChange) applied(gate Gate) Gate {
	if c.NoPublishing != nil {
		gate.NoPublishing = *c.NoPublishing
	}
	if c.NoSubscribing != nil {
		gate.NoSubscribing = *c.NoSubscribing
	}
	if c.Groups != nil {
		gate.Groups = slices.Compact(slices.Sorted(slices.Values(*c.Groups)))
	}
	return gate
}

func (s *State) setGate(topic string, c GateChange) error {
	f := &s.Flow
	at, found := f.placeOfGate(topic)
	before := f.Gate(topic)
	gate := c.applied(before)
	open, listed := !gate.NoPublishing && !gate.NoSubscribing && len(gate.Groups) == 0, len(gate.Groups)-len(before.Groups)
	for _, other := range f.Gates {
		listed += len(other.Groups)
	}
	switch err := checkFlowNames(gate.Groups...); {
	case !found && s.TopicNamed(topic) == nil:
		return fmt.Errorf("%w: create %q first", ErrNothingToControl, topic)
	case err != nil:
		return invalidFlow("%v", err)
	case gate.Lists(""):
		return invalidFlow("a listed group needs a name")
	case listed > mentionsMax:
		return invalidFlow("topics can list %d groups in all: use access rules instead", mentionsMax)
	case found && open:
		f.Gates = slices.Delete(f.Gates, at, at+1)
	case found:
		f.Gates[at] = gate
	case open:
	case len(f.Gates) == gatesMax:
		return invalidFlow("%d topics already have controls: open one, or use access rules instead", gatesMax)
	default:
		f.Gates = slices.Insert(f.Gates, at, gate)
	}
	return nil
}

func compareBars(a, b Bar) int {
	if order := strings.Compare(a.Group, b.Group); order != 0 {
		return order
	}
	return strings.Compare(a.Topic, b.Topic)
}

func (s *State) bar(bar Bar) error {
	f := &s.Flow
	if err := s.checkNamed(bar.Topic); err != nil {
		return err
	}
	at, found := slices.BinarySearchFunc(f.Bars, bar, compareBars)
	switch err := checkFlowNames(bar.Group); {
	case err != nil:
		return invalidFlow("%v", err)
	case bar.Group == "":
		return invalidFlow("a bar needs a group")
	case found:
	case len(f.Bars) == mentionsMax:
		return invalidFlow("there are already %d bars: lift one, or list the groups that may read instead", mentionsMax)
	default:
		f.Bars = slices.Insert(f.Bars, at, bar)
	}
	return nil
}

// unbar without a topic lifts all the group's bars.
func (f *Flow) unbar(bar Bar) error {
	lifted := func(b Bar) bool { return b.Group == bar.Group && (bar.Topic == "" || b.Topic == bar.Topic) }
	switch {
	case slices.ContainsFunc(f.Bars, lifted):
		f.Bars = slices.DeleteFunc(f.Bars, lifted)
		return nil
	case f.Barred(bar.Group, bar.Topic):
		return invalidFlow("group %q is barred from all topics: lift that by naming no topic", bar.Group)
	}
	return invalidFlow("group %q has no such bar", bar.Group)
}
