package flow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// grace is how long a reader of a topic for listed groups is kept waiting before it is refused. It
// may be in one that this broker has yet to hear of, and some clients take a refusal as final.
const grace = 10 * time.Second

var (
	errNoSubscribing = errors.New("the topic is closed to subscribing")
	errNoPublishing  = errors.New("the topic is closed to publishing")
	errUnlisted      = errors.New("the topic is open only to listed groups, and the client is in none of them")
)

// Lane is what the rules and controls mean for one connection and one topic.
type Lane struct {
	tap   *Tap
	topic *meta.Topic
	kept  bool

	// These are derived from the state at edition.
	edition      uint64
	rules        []*rule
	refusal      error
	noPublishing bool
	// graceEnd is zero unless the refusal is errUnlisted.
	graceEnd env.Instant

	pace pace
	// round is the latest in which the lane was held back, and hold why.
	round uint64
	hold  Hold
}

func (l *Lane) match() {
	c, client := l.tap.control, l.tap.client
	groups, gate := c.groupsOf[client], c.state.Gate(l.topic.Name)
	l.edition, l.rules, l.refusal, l.noPublishing = c.edition, nil, nil, gate.NoPublishing
	for _, r := range c.rules {
		if r.matches(client, groups, l.topic.Name) {
			l.rules = append(l.rules, r)
		}
	}
	if !slices.Contains(l.rules, l.pace.rule) {
		l.pace = pace{}
	}
	barred := slices.IndexFunc(groups, func(group string) bool { return c.state.Barred(group, l.topic.Name) })
	switch {
	case gate.NoSubscribing:
		l.refusal = errNoSubscribing
	case barred >= 0:
		l.refusal = fmt.Errorf("group %q is barred from the topic", groups[barred])
	case len(gate.Groups) > 0 && !slices.ContainsFunc(groups, gate.Lists):
		// An operator who browses is in no group, and has a new connection for each fetch.
		if l.refusal = errUnlisted; l.graceEnd == 0 && client.ID != inquiry.OperatorID {
			l.graceEnd = l.tap.now().Add(grace)
		}
		return
	}
	l.graceEnd = 0
}

// inGrace also holds while no master answers, since no news of groups can come then.
func (l *Lane) inGrace() bool {
	if l.graceEnd == 0 {
		return false
	}
	if l.tap.control.config.Lapsed() >= 0 {
		l.graceEnd = l.tap.now().Add(grace)
	}
	return l.tap.now() < l.graceEnd
}

// first gives the most specific rule that is in force and sets some limit, or nil.
func (l *Lane) first(sets func(*rule) bool) *rule {
	for _, r := range l.rules {
		if sets(r) && (len(r.During) == 0 || r.InForce(l.tap.control.env.Clock.Wall())) {
			return r
		}
	}
	return nil
}
