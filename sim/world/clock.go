package world

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

const million = 1_000_000

// Epoch is the true calendar time at which every world begins.
func Epoch() time.Time { return time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC) }

// machineClock runs at its own rate. It uses integers, so that it reads the same everywhere.
type machineClock struct {
	sched *sched.Scheduler
	// At the true time since, the clock showed reading, and it has gained drift millionths.
	since, reading time.Duration
	drift          int64
	wallSteps      time.Duration
}

func (c *machineClock) now() time.Duration {
	return c.reading + scale(c.sched.Now()-c.since, million+c.drift, million)
}

func (c *machineClock) setDrift(drift int64) {
	assert.That(drift >= -million/2 && drift <= million/2, "a clock drifts by at most a half")
	c.since, c.reading, c.drift = c.sched.Now(), c.now(), drift
}

// scale is d*numerator/denominator, rounded down, without the overflow.
func scale(d time.Duration, numerator, denominator int64) time.Duration {
	return time.Duration(int64(d)/denominator*numerator + int64(d)%denominator*numerator/denominator)
}

// processClock counts from the start of its process, so an instant kept from an earlier
// process is as meaningless as in production.
type processClock struct {
	machine *machineClock
	process *sched.Scope
	origin  time.Duration
}

// uptimeAtStart keeps every reading apart from the zero Instant, which callers use for "never".
const uptimeAtStart = time.Second

func (c *processClock) Now() env.Instant {
	return env.Instant(c.machine.now() - c.origin + uptimeAtStart)
}

func (c *processClock) Wall() time.Time { return Epoch().Add(c.machine.now() + c.machine.wallSteps) }

func (c *processClock) After(d time.Duration, fire func()) env.Timer {
	timer := c.process.Child()
	if d <= 0 {
		c.machine.sched.After(timer, 0, fire)
	} else {
		c.machine.at(timer, sched.Later(c.machine.now(), d), fire)
	}
	return timer
}

// at looks at the clock again before it fires, since the drift may have changed meanwhile.
func (c *machineClock) at(timer *sched.Scope, deadline time.Duration, fire func()) {
	wait := max(1, scale(deadline-c.now(), million, million+c.drift))
	c.sched.After(timer, wait, func() {
		if c.now() < deadline {
			c.at(timer, deadline, fire)
		} else {
			fire()
		}
	})
}
