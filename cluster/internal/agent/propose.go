package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// queuedBytesMax bounds the commands that wait for a master, and flightBytesMax those sent at once.
	queuedBytesMax, flightBytesMax = 32 * units.MiB, 4 * units.MiB
	// resendAfter is how long commands may go without an answer before they are sent again.
	resendAfter = time.Second
	// patience is how long someone who waits for a command is kept waiting for a master.
	patience = 5 * time.Second
)

var markResent = cover.New("agent: sends its commands again")

// proposals is the part of an Agent that has commands applied once each, and in order. It sends
// them until it sees them in the log, and the state passes over any that is not the next.
type proposals struct {
	queue       []*proposal
	queuedBytes int
	proposed    uint64
	// sent is how many of the queue the present master has been sent, and progress when the
	// first of them left or the last was answered.
	sent     int
	progress env.Instant
	flushing bool
}

type proposal struct {
	number  uint64
	command []byte
	done    func(meta.Result, error)
	// deadline is zero unless someone waits.
	deadline env.Instant
}

// Propose is part of meta.Master.
func (a *Agent) Propose(command meta.Command, done func(meta.Result, error)) {
	now, err := a.env.Clock.Now(), a.err
	switch {
	case err != nil:
		err = unavailable(err)
	case a.queuedBytes > queuedBytesMax || command.Interactive() && !a.config.Alone && now.Sub(a.leaseEnd) > 0 && a.leader == 0:
		err = meta.ErrNotSent
	}
	if err != nil {
		a.env.Clock.After(0, func() { done(meta.Result{}, err) })
		return
	}
	a.proposed++
	command.By, command.Proposer, command.Number = a.config.Join.Node, a.config.Join.Proposer, a.proposed
	command.Time = meta.TimestampOf(a.env.Clock.Wall())
	p := &proposal{number: a.proposed, command: command.Encode(), done: done}
	if command.Interactive() {
		p.deadline = now.Add(patience)
	}
	a.queue, a.queuedBytes = append(a.queue, p), a.queuedBytes+len(p.command)
	a.flushSoon()
}

func unavailable(cause error) error {
	if errors.Is(cause, meta.ErrUnavailable) {
		return cause
	}
	return fmt.Errorf("%w: %w", meta.ErrUnavailable, cause)
}

// flushSoon sends one heartbeat for all that a batch of events has asked for.
func (a *Agent) flushSoon() {
	if a.flushing {
		return
	}
	a.flushing = true
	a.env.Clock.After(0, func() {
		if a.flushing = false; a.err == nil && a.leader != 0 {
			a.beat()
		}
	})
}

func (a *Agent) isStalled(now env.Instant) bool {
	return a.sent > 0 && now.Sub(a.progress) > resendAfter
}

func (a *Agent) unsent(now env.Instant) (commands [][]byte) {
	if a.leader == 0 {
		return nil
	}
	if a.isStalled(now) && !a.config.Alone {
		markResent.Hit()
		a.sent = 0
	}
	if a.sent == 0 {
		a.progress = now
	}
	bytes := 0
	for i, p := range a.queue {
		if bytes += len(p.command); i > 0 && bytes > flightBytesMax {
			break
		}
		if i >= a.sent {
			commands, a.sent = append(commands, p.command), i+1
		}
	}
	return commands
}

// settle ends the oldest command.
func (a *Agent) settle(result meta.Result, err error) {
	p := a.queue[0]
	a.queue[0], a.queue, a.queuedBytes = nil, a.queue[1:], a.queuedBytes-len(p.command)
	a.sent, a.progress = max(0, a.sent-1), a.env.Clock.Now()
	if p.done != nil {
		p.done(result, err)
	}
}

// forgetTaken ends the commands that a whole state turns out to hold.
func (a *Agent) forgetTaken() {
	for a.joined && len(a.queue) > 0 && a.queue[0].number <= a.state.Broker(a.config.Join.Node).Proposed {
		a.settle(meta.Result{}, meta.ErrForgotten)
	}
}

// expire stops people waiting. Their commands stay in the queue, since a master may have them.
func (a *Agent) expire(now env.Instant) {
	for i := 0; i < len(a.queue); i++ {
		if p := a.queue[i]; p.deadline != 0 && now >= p.deadline && p.done != nil {
			done := p.done
			p.done = nil
			done(meta.Result{}, meta.ErrNoMaster)
		}
	}
}

func (a *Agent) fail(cause error) {
	if a.err == nil {
		a.err, a.leader = cause, 0
	}
	for len(a.queue) > 0 {
		a.settle(meta.Result{}, unavailable(cause))
	}
	for _, waiting := range a.securing {
		a.env.Clock.After(0, func() { waiting.done(unavailable(cause)) })
	}
	a.securing = nil
	a.changed.Ring(a.env.Clock)
}
