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
	duty, fill float64
	rate       rateMeter
}

const (
	// syncPauseMin stops a fast device from being asked for thousands of syncs a second.
	syncPauseMin = 20 * time.Millisecond
	// stripeWaitMin is the wait for a stripe that is worth it however quick the writes are.
	stripeWaitMin = time.Millisecond
	// writeLinger gathers records that no ack waits for, which saves padding and writes.
	writeLinger = 2 * time.Millisecond
)

func newAdaptive(p *Parameters) (Policy, error) {
	return &adaptive{duty: p.Fraction("duty", 0.05), fill: p.Fraction("fill", 0.4)}, nil
}

func (a *adaptive) Decide(s Status) Decision {
	a.rate.observe(s)
	var decision Decision
	decision.Write = s.Awaited || decision.due(s.Buffered, s.Now, writeLinger)

	stripe := usableStripe(s, s.Array.StripeBytes())
	if wait := max(stripeWaitMin, 2*s.WriteLatency); stripe > 0 && a.rate.bytesIn(wait) >= stripe {
		decision.wholeStripes(s, stripe, 2*wait)
	}
	pause := max(syncPauseMin, time.Duration(float64(s.SyncLatency)/a.duty))
	decision.Sync = !s.Syncing && (filled(s, a.fill) || decision.due(s.Unsynced, s.Now, min(pause, s.Cap.Age/4)))
	return decision
}

// due reports whether load has waited for limit, and if not, sets the timer for then.
func (d *Decision) due(load Load, now env.Instant, limit time.Duration) bool {
	if load.Bytes == 0 {
		return false
	}
	left := limit - load.Age(now)
	if left > 0 && (d.Wake == 0 || left < d.Wake) {
		d.Wake = left
	}
	return left <= 0
}

// filled reports whether what is unsynced has reached a share of the cap.
func filled(s Status, share float64) bool {
	return float64(s.Unsynced.Records) >= share*float64(s.Cap.Records) || float64(s.Unsynced.Bytes) >= share*float64(s.Cap.Bytes)
}

// rateMeter follows the rate of arrivals, over windows long enough to hold several writes.
type rateMeter struct {
	bytesPerSecond float64
	since          env.Instant
	arrived        int64
}

func (m *rateMeter) observe(s Status) {
	elapsed := s.Now.Sub(m.since)
	if elapsed < max(20*time.Millisecond, 4*s.WriteLatency) {
		return
	}
	m.bytesPerSecond = float64(s.Arrived.Bytes-m.arrived) / elapsed.Seconds()
	m.since, m.arrived = s.Now, s.Arrived.Bytes
}

func (m *rateMeter) bytesIn(d time.Duration) int64 { return int64(m.bytesPerSecond * d.Seconds()) }
