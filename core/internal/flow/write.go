package flow

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// unpaidMax is how many requests a producer may be ahead of its rate. It is what an idempotent one
// may have in flight, so none of its requests ever waits unread.
const unpaidMax = 5

var markWriteSlowed = cover.New("flow: a producer waits for its rate")

// writing is the part of a Tap that follows its produce requests.
type writing struct {
	// owed is when the request in hand will have been paid for, and paid the same for the last few.
	owed env.Instant
	paid [unpaidMax]env.Instant
}

// Write charges the client for bytes that it has sent to a topic, unless a control refuses them.
func (t *Tap) Write(topic *meta.Topic, bytes int) error {
	l := t.lane(topic)
	switch {
	case l == nil:
		return nil
	case l.noPublishing:
		return errNoPublishing
	}
	if r := l.first(func(r *rule) bool { return r.WriteRate != nil }); r != nil && r.write != nil {
		now, b := t.now(), r.write.bucketOf(t.client)
		wait := b.wait(b.promise(bytes, now)+float64(bytes), now)
		if b.settle(bytes, bytes, now); wait > 0 {
			markWriteSlowed.Hit()
			t.owed = max(t.owed, now.Add(wait))
		}
	}
	return nil
}

// Written ends a request. It gives when that will have been paid for, or zero, and for how long the
// connection must go unread because its producer does not wait for its replies.
func (t *Tap) Written() (paid env.Instant, mute time.Duration) {
	if paid, t.owed = t.owed, 0; paid == 0 {
		return 0, 0
	}
	copy(t.paid[:], t.paid[1:])
	t.paid[unpaidMax-1] = paid
	return paid, max(t.paid[0].Sub(t.now()), 0)
}

// Forgive lets the connection start afresh, under rules that have changed.
func (t *Tap) Forgive() { t.writing, t.rested = writing{}, 0 }
