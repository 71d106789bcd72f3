package group

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// subscriber is a member under the consumer protocol. Its lists are in ascending order, and are
// replaced and never changed, so answers and workers can share them.
type subscriber struct {
	Identity
	terms
	// previous is the epoch before its last step, which it has if it missed our answer.
	epoch, previous Generation
	// It may read what is assigned, and may still be reading what it is revoking.
	assigned, revoking, target []meta.Key
	// away is set for a static member that has stopped. It holds nothing, and keeps its target.
	away bool

	// fenced is set for one that must join again. It keeps what it holds until it has heard that.
	fenced  bool
	expires env.Instant
	// revokeBy is zero until it is known to have been asked to revoke.
	revokeBy env.Instant
	// said is the last change that it made, and stepped the last that it must be told of.
	said, stepped version
	// subscribed is when it last changed its subscription, which only a later plan reckons with.
	subscribed version
}

// terms is what a member says of itself.
type terms struct {
	Reader
	rack             string
	rebalanceTimeout time.Duration
	assignor         string
	topics           []string
	pattern          string
}

func (m *subscriber) bytes() int64 {
	size := memberBytes + m.Reader.bytes() + int64(len(m.ID)+len(m.Instance)+len(m.rack)+len(m.pattern))
	for _, topic := range m.topics {
		size += nameBytes + int64(len(topic))
	}
	return size
}

func (m *subscriber) settled() bool {
	return len(m.revoking) == 0 && slices.Equal(m.assigned, m.target)
}

func (t terms) names(topic string) bool {
	_, found := slices.BinarySearch(t.topics, topic)
	return found
}

func (t terms) with(beat Beat) terms {
	if beat.From != t.Reader {
		t.Reader = beat.From.clone()
	}
	t.rack, t.pattern, t.assignor = textOr(beat.Rack, t.rack), textOr(beat.Pattern, t.pattern), textOr(beat.Assignor, t.assignor)
	if beat.RebalanceTimeout > 0 {
		t.rebalanceTimeout = beat.RebalanceTimeout
	}
	if beat.Topics != nil {
		t.topics = nil
		for _, topic := range slices.Compact(slices.Sorted(slices.Values(beat.Topics))) {
			t.topics = append(t.topics, strings.Clone(topic))
		}
	}
	return t
}

func textOr(text *string, otherwise string) string {
	if text == nil {
		return otherwise
	}
	return strings.Clone(*text)
}

func (t terms) readsLike(other terms) bool {
	sameRights := t.Principal == other.Principal && t.Host == other.Host
	return t.pattern == other.pattern && (t.pattern == "" || sameRights) && slices.Equal(t.topics, other.topics)
}
