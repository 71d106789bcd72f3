package cluster

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

type (
	// Rule limits how fast some clients read or write.
	Rule = meta.Rule
	// Window is a time of day at which a Rule applies.
	Window = meta.Window
	// Backoff is one step of a Rule's back-off.
	Backoff = meta.Backoff
	// Gate is who may use a topic.
	Gate = meta.Gate
	// GateChange changes some parts of a Gate.
	GateChange = meta.GateChange
	// Bar keeps a group from a topic, or from all.
	Bar = meta.Bar
	// Membership says that a client's fetches count as a group's.
	Membership = meta.Membership
)

// Unlimited is the rate of a Rule that exempts its clients from less specific ones.
const Unlimited = meta.Unlimited

// Why a change to the rules or the controls is refused.
var (
	ErrInvalidFlow = meta.ErrFlow
	ErrUnknownRule = meta.ErrUnknownRule
	// ErrNothingToControl means that the topic it names does not exist.
	ErrNothingToControl = meta.ErrNothingToControl
)

// Controls is all that keeps clients from topics, access rules aside.
type Controls struct {
	Gates []Gate `json:"gates"`
	Bars  []Bar  `json:"bars"`
	// Members is who stands for the groups that a rule or a control names.
	Members []Membership `json:"members"`
}

// Rules lists the flow rules in order of name. What they point to must not be changed.
func (n *Node) Rules() []Rule {
	rules := []Rule{}
	for _, stored := range n.agent.State().Flow.Rules {
		rules = append(rules, stored.Rule)
	}
	return rules
}

// SetRule adds a rule, or replaces the one of that name. A node reads no zone files, so zone must
// be what the rule's Zone names, or nil for UTC.
func (n *Node) SetRule(rule Rule, zone *time.Location, done func(error)) {
	n.change(done, func(t *env.Task) error {
		if err := rule.Check(); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalidFlow, err)
		}
		stored := meta.StoredRule{Rule: rule}
		if zone != nil {
			stored.Shifts = meta.ShiftsOf(zone, n.env.Clock.Wall())
		} else if rule.Zone != "" {
			return fmt.Errorf("%w: the time zone %q has not been loaded", ErrInvalidFlow, rule.Zone)
		}
		return n.propose(t, meta.Command{Flow: &meta.FlowChange{SetRule: &stored}})
	})
}

// DeleteRule lets go of the clients that a rule holds back.
func (n *Node) DeleteRule(name string, done func(error)) {
	n.changeFlow(meta.FlowChange{DeleteRule: &name}, done)
}

// Controls lists the gates in order of topic, and the bars in order of group. The gates' groups
// must not be changed.
func (n *Node) Controls() Controls {
	flow := &n.agent.State().Flow
	return Controls{Gates: append([]Gate{}, flow.Gates...), Bars: append([]Bar{}, flow.Bars...), Members: append([]Membership{}, flow.Members...)}
}

// ChangeGate closes or opens a topic, or lists the groups that may read it.
func (n *Node) ChangeGate(topic string, change GateChange, done func(error)) {
	n.changeFlow(meta.FlowChange{Topic: topic, Gate: &change}, done)
}

// Bar keeps a group from a topic, even if it is reading it.
func (n *Node) Bar(bar Bar, done func(error)) { n.changeFlow(meta.FlowChange{Bar: &bar}, done) }

// Unbar lifts a bar, or without a topic all the group's bars.
func (n *Node) Unbar(bar Bar, done func(error)) { n.changeFlow(meta.FlowChange{Unbar: &bar}, done) }

func (n *Node) changeFlow(change meta.FlowChange, done func(error)) {
	n.change(done, func(t *env.Task) error { return n.propose(t, meta.Command{Flow: &change}) })
}

// Readers lists who has lately fetched from this node's broker, and what has held them back.
func (n *Node) Readers() []inquiry.Reader {
	if n.broker == nil {
		return nil
	}
	return n.broker.Readers()
}
