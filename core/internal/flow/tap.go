package flow

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// laneBytes is about what a lane costs, with its rules and a turn.
const laneBytes = 320

// Tap is one connection's way to its broker's Control.
type Tap struct {
	control *Control
	// given is the client as it named itself.
	given, client meta.Client
	lanes         map[meta.TopicID]*Lane

	reading
	writing
}

// Open returns a tap that needs Close.
func (c *Control) Open() *Tap { return &Tap{control: c} }

// Identify comes before each request, since each has a client id of its own.
func (t *Tap) Identify(client meta.Client) {
	if client != t.given {
		t.given, t.client = client, clientOf(client.Principal, client.ID, client.Host)
		t.dropLanes()
	}
}

// Close gives up the connection's turns.
func (t *Tap) Close() {
	t.dropLanes()
	for _, turn := range t.turns {
		turn.bucket.settle(turn.promised, 0, t.now())
	}
	t.turns = nil
}

func (t *Tap) dropLanes() {
	t.control.heldBytes -= laneBytes * int64(len(t.lanes))
	t.lanes = nil
}

func (t *Tap) now() env.Instant { return t.control.env.Clock.Now() }

// lane gives nil if there are no rules or controls at all.
func (t *Tap) lane(topic *meta.Topic) *Lane {
	c := t.control
	if c.state.Idle() {
		return nil
	}
	c.derive()
	l := t.lanes[topic.ID]
	if l == nil {
		// A lane for which there is no memory is made anew each time. It keeps no pace, but all else holds.
		if l = (&Lane{tap: t, topic: topic}); c.hold(laneBytes) {
			if t.lanes == nil {
				t.lanes = map[meta.TopicID]*Lane{}
			}
			t.lanes[topic.ID], l.kept = l, true
		}
	}
	if l.edition != c.edition {
		l.match()
	}
	return l
}
