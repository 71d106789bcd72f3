package flush

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// adaptive keeps both latency and exposure low while the load is light, and gives up some of
// each for throughput as it grows.
//
// It writes at once, so batches form by themselves while a write is in flight. It syncs as
// often as it can while the device spends at most the duty share of its time syncing, and in
// any case at the fill share of the cap, early enough that acks need not wait there. On a
// striped array, once a stripe arrives in about the time that a write takes, waiting for whole
// stripes costs little and it does that.
type adaptive struct {
	duty float64
	sync syncer
	rate rateMeter
	// wait is what a stripe was worth when it began to wait for them, which holds until review.
	wait   time.Duration
	review env.Instant
}

const (
	// syncPauseFloor stops a fast device from being asked for thousands of syncs a second.
	syncPauseFloor = 20 * time.Millisecond
	// The wait for a stripe is worth stripeWaitFloor however quick the writes are, and no more
	// than stripeWaitCeiling however slow.
	stripeWaitFloor, stripeWaitCeiling = time.Millisecond, 50 * time.Millisecond
	// reviewPeriod bounds how long one slow moment can keep it waiting for stripes.
	reviewPeriod = 30 * time.Second
	// writeLinger gathers records that no ack waits for, which saves padding and writes.
	writeLinger = 2 * time.Millisecond
	// rateWindow holds enough batches that chance alone seldom halves the rate.
	rateWindow = 100 * time.Millisecond
)

func newAdaptive(p *Parameters) (Policy, error) {
	return &adaptive{duty: p.Fraction("duty", 0.05), sync: newSyncer(p)}, nil
}

func (a *adaptive) Decide(s Status) Decision {
	a.rate.observe(s)
	var decision Decision
	decision.Write = s.Awaited || decision.due(s.Buffered, s.Now, writeLinger)
	if stripe := usableStripe(s, s.Array.StripeBytes()); stripe > 0 && a.worthWaiting(s, stripe) {
		decision.wholeStripes(s, stripe, 3*a.wait)
	}
	pause := min(max(float64(syncPauseFloor), float64(s.SyncLatency)/a.duty), float64(s.Cap.Age/4))
	a.sync.decide(&decision, s, time.Duration(pause))
	return decision
}

// worthWaiting compares the time in which a stripe arrives with what a write takes. With parity,
// whole stripes make writes quick, which would argue against waiting for them. So there it
// keeps the figure from before, unless the load falls to half of what that needs.
func (a *adaptive) worthWaiting(s Status, stripe int64) bool {
	if s.Now < a.review && a.rate.bytesIn(2*a.wait) >= stripe {
		return true
	}
	a.wait, a.review = min(max(stripeWaitFloor, 2*s.WriteLatency), stripeWaitCeiling), 0
	worth := a.rate.bytesIn(a.wait) >= stripe
	if worth && s.Array.HasParity() {
		a.review = s.Now.Add(reviewPeriod)
	}
	return worth
}

// rateMeter follows the rate of arrivals.
type rateMeter struct {
	bytesPerSecond float64
	since          env.Instant
	arrived        int64
}

func (m *rateMeter) observe(s Status) {
	elapsed := s.Now.Sub(m.since)
	if elapsed < rateWindow {
		return
	}
	m.bytesPerSecond = float64(s.Arrived.Bytes-m.arrived) / elapsed.Seconds()
	m.since, m.arrived = s.Now, s.Arrived.Bytes
}

func (m *rateMeter) bytesIn(d time.Duration) int64 { return int64(m.bytesPerSecond * d.Seconds()) }
