package auth

import (
	"crypto/hmac"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// How many passwords may wait for their turn, in all and from one host.
const waitingMax, waitingPerHostMax = 256, 32

// passwords stretches one at a time, so that logins never keep more than one worker from the records.
type passwords struct {
	// line begins with the one whose turn it is.
	line []waiter
	// known has a quick mark of the last right password of a user, which HTTP sends with each request.
	known recent[meta.Stamp, []byte]
}

type waiter struct {
	host string
	wake func()
}

// inTurn runs work once those before it have finished.
func (g *Guard) inTurn(t *env.Task, host string, work func()) error {
	p, same := &g.passwords, 0
	for _, w := range p.line {
		if w.host == host {
			same++
		}
	}
	if len(p.line) >= waitingMax || same >= waitingPerHostMax {
		return ErrBusy
	}
	t.Wait(func(wake func()) {
		if p.line = append(p.line, waiter{host, wake}); len(p.line) == 1 {
			wake()
		}
	})
	work()
	if p.line = slices.Delete(p.line, 0, 1); len(p.line) > 0 {
		g.env.Clock.After(0, p.line[0].wake)
	}
	return nil
}

// CheckPassword logs in a user who has sent the password itself.
func (g *Guard) CheckPassword(t *env.Task, name, password, host string) (who Principal, err error) {
	if !g.IsOn() {
		return who, ErrOff
	}
	s, user := scramSHA512, g.access().User(name)
	if user != nil && user.Verifier(s.mechanism) == nil {
		s = scramSHA256
	}
	c := g.challengeFor(name, s)
	mark := g.keys.key(fmt.Sprintf("password %d %s", c.proof.Password, password))
	// settle ends the login if that needs no stretching, which may have come about during the wait.
	settle := func() bool {
		switch {
		case g.failures.bars(g.env.Clock.Now(), host, name):
			err = g.refuseLogin(name, host, ErrThrottled)
		case hmac.Equal(mark, g.passwords.known.get(c.proof.Password)):
			who, err = g.judge(c, c.storedKey, host)
		default:
			return false
		}
		return true
	}
	if settle() {
		return who, err
	}
	// A guess that has missed the mark counts at once, or any number could be tried during the wait.
	// It still takes its turn, so that it lasts as long as one for an unknown user.
	missed := g.passwords.known.get(c.proof.Password) != nil
	if missed {
		who, err = g.judge(c, nil, host)
	}
	busy := g.inTurn(t, host, func() {
		if !missed && settle() {
			return
		}
		var given verifier
		if t.Work(g.env.Workers, func() { given = s.stretch(password, c.salt, c.iterations) }); missed {
			return
		}
		if who, err = g.judge(c, given.storedKey, host); err == nil {
			g.passwords.known.put(c.proof.Password, mark)
		}
	})
	if busy != nil {
		return who, g.refuseLogin(name, host, busy)
	}
	return who, err
}

// derive makes a verifier of each kind for a new password.
func (g *Guard) derive(t *env.Task, name, password, host string) (sealed []meta.Verifier, err error) {
	err = g.inTurn(t, host, func() {
		for _, s := range schemes {
			var v verifier
			salt := randomBytes(g.env.Rand, saltBytes)
			t.Work(g.env.Workers, func() { v = s.stretch(password, salt, iterationsMin) })
			sealed = append(sealed, g.keys.seal(g.env.Rand, name, v))
		}
	})
	return sealed, err
}
