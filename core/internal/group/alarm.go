package group

import "github.com/sluice/sluice/core/env"

// alarm is one timer for all of a group's deadlines. It fires no later than any of them is due.
type alarm struct {
	timer env.Timer
	due   env.Instant
}

func (a *alarm) set(c *Coordinator, due env.Instant, wake func()) {
	if c.stopped || a.timer != nil && a.due <= due {
		return
	}
	a.stop()
	a.due = due
	a.timer = c.env.Clock.After(due.Sub(c.env.Clock.Now()), func() {
		a.timer = nil
		wake()
	})
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
