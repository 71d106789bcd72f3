package kafka

import (
	"slices"
	"time"
)

const (
	// ackDelayMax bounds how long a rate delays a reply. So does half the request's timeout, since a
	// producer that gives up sends its records again.
	ackDelayMax = 5 * time.Second
	// muteMax is well below the time after which a connection counts as idle.
	muteMax = time.Minute
)

// charge follows the appends. A request's records are never kept waiting, since they would hold
// memory that other producers need. A producer that sends on regardless waits in its own socket.
func (r *produce) charge() {
	c := r.call.connection
	var mute time.Duration
	if r.paid, mute = c.tap.Written(); r.paid != 0 {
		r.due = min(r.paid, c.server.env.Clock.Now().Add(min(r.timeout/2, ackDelayMax)))
	}
	if mute > 0 {
		c.conn.Mute(min(mute, muteMax))
	}
}

// answer sends the reply when it is due. Its throttle time, which clients wait out before they send
// more, is only what the delay has not covered.
func (r *produce) answer() {
	if r.paid != 0 {
		clock := r.call.server.env.Clock
		if wait := r.due.Sub(clock.Now()); wait > 0 {
			r.held = clock.After(wait, r.answer)
			return
		}
		r.held, r.throttle = nil, max(0, r.paid.Sub(clock.Now()))
	}
	r.call.finish(r, nil)
}

// forgive ends all that a producer waits for on account of a rate.
func (c *connection) forgive() {
	c.tap.Forgive()
	c.conn.Mute(0)
	for _, started := range slices.Clone(c.started) {
		r := started.produce
		if r == nil {
			continue
		}
		if r.paid = 0; r.held != nil {
			r.held.Stop()
			r.held = nil
			r.answer()
		}
	}
}
