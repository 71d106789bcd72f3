package flow

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// recheck is the longest that a fetch waits before it asks again. Rules, windows and turns all move.
const recheck = 250 * time.Millisecond

var (
	markSlowed   = cover.New("flow: a fetch waits for its rate")
	markPaced    = cover.New("flow: a fetch waits out a pause")
	markRefused  = cover.New("flow: a control refuses a fetch")
	markStranger = cover.New("flow: a fetch waits to be found in a listed group")
)

// Hold is why a reader was held back.
type Hold struct {
	// Rule is empty for a control.
	Rule, Reason string
}

// reading is the part of a Tap that follows its fetches. A fetch reads in rounds, each into a new
// reply, and the last of them is sent.
type reading struct {
	round uint64
	// wake is when something that this round held back should be tried again, or zero.
	wake env.Instant
	// rested is when the last pause ends.
	rested env.Instant
	turns  []*turn
}

// turn is a connection's place in a bucket's queue. It outlasts the fetch that took it, so a client
// whose fetches end sooner than the queue moves is still served in order.
type turn struct {
	rate     *rate
	bucket   *bucket
	place    float64
	promised int
	// share is the room of the reply of round.
	share *source.Share
	round uint64
}

// Begin comes before each round.
func (t *Tap) Begin() { t.round, t.wake = t.round+1, 0 }

// Reading gives the lane through which a topic must be read, or nil if nothing could limit it.
func (t *Tap) Reading(topic *meta.Topic) *Lane { return t.lane(topic) }

// Admit gives the reply into which one partition may be read, which is a part of the one given.
// Without a reply or an error, the partition must be left alone in this round.
func (l *Lane) Admit(from source.Source, offset meta.Offset, reply *source.Reply) (*source.Reply, error) {
	now := l.tap.now()
	switch {
	case l.inGrace():
		markStranger.Hit()
		l.holdBack(Hold{Reason: "waiting to be found in a group that the topic lists"}, recheck)
		return nil, nil
	case l.refusal != nil:
		markRefused.Hit()
		l.round, l.hold = l.tap.round, Hold{Reason: l.refusal.Error()}
		return nil, l.refusal
	case len(l.rules) == 0:
		return reply, nil
	case now < l.pace.until:
		markPaced.Hit()
		l.holdBack(l.pace.hold(), l.pace.until.Sub(now))
		return nil, nil
	}
	lag := lagOf(from, offset)
	if r := l.first(func(r *rule) bool { return r.ReadRate != nil && lag > r.AboveLag }); r != nil && *r.ReadRate != meta.Unlimited {
		share, wait := l.tap.take(r)
		if share == nil {
			markSlowed.Hit()
			l.holdBack(Hold{r.Name, r.slowed}, wait)
			return nil, nil
		}
		reply = reply.Within(share)
	}
	if r := l.first(func(r *rule) bool { return r.ColdLagBytes != nil }); r != nil {
		reply = reply.ColdBeyond(*r.ColdLagBytes)
	}
	return reply, nil
}

// lagOf does not count the offsets that are in the ledger.
func lagOf(from source.Source, offset meta.Offset) int64 {
	end := from.Watermark()
	lag := end - offset
	for _, gap := range from.Placement().Gaps {
		lag -= max(0, min(gap.Last+1, end)-max(gap.First, offset))
	}
	return int64(lag)
}

func (l *Lane) holdBack(hold Hold, wait time.Duration) {
	t := l.tap
	l.round, l.hold = t.round, hold
	if wake := t.now().Add(min(wait, recheck)); t.wake == 0 || wake < t.wake {
		t.wake = wake
	}
}

// Hold says why Admit last gave no reply.
func (l *Lane) Hold() Hold { return l.hold }

// take gives the room that a rule leaves in this round's reply, or how long there is none.
func (t *Tap) take(r *rule) (*source.Share, time.Duration) {
	if r.read == nil {
		return nil, recheck
	}
	now, b := t.now(), r.read.bucketOf(t.client)
	at := slices.IndexFunc(t.turns, func(turn *turn) bool { return turn.bucket == b })
	if at < 0 {
		promised := int(min(b.over(slice), 1<<30)) + 1
		at, t.turns = len(t.turns), append(t.turns, &turn{rate: r.read, bucket: b, place: b.promise(promised, now), promised: promised})
	}
	turn := t.turns[at]
	if turn.round != t.round {
		if wait := b.wait(turn.place, now); wait > 0 {
			return nil, wait
		}
		turn.share, turn.round = source.NewShare(turn.promised), t.round
	}
	return turn.share, 0
}

// Wait is how long a fetch that has nothing to send should wait before its next round. It is zero
// unless a rule or a control is why.
func (t *Tap) Wait() time.Duration {
	if t.wake == 0 && t.rested == 0 {
		return 0
	}
	now := t.now()
	switch {
	case t.wake != 0:
		return max(t.wake.Sub(now), time.Microsecond)
	case t.rested > now:
		return min(t.rested.Sub(now), recheck)
	}
	t.rested = 0
	return 0
}

// Sent charges the rates for what the last round read. A turn that gave nothing is kept while its
// bucket is.
func (t *Tap) Sent() {
	t.turns = slices.DeleteFunc(t.turns, func(turn *turn) bool {
		if turn.round != t.round || turn.share.Used() == 0 {
			return !turn.rate.has(turn.bucket, t.client)
		}
		turn.bucket.settle(turn.promised, turn.share.Used(), t.now())
		return true
	})
}
