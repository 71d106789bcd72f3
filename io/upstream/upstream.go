// Package upstream is the production driver of env.Upstreams, on franz-go.
//
// It sends its own fetch requests and does not use franz-go's consumer, because the core decides
// where to read, and wants batches as they are stored, not records. It speaks to brokers with the
// protocol of Kafka 0.11 or later.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/io/loop"
)

const (
	// callsMax bounds the calls in flight to one source. More wait their turn.
	callsMax = 64
	// usualDeadline ends a call, with its wait for a turn.
	usualDeadline = 30 * time.Second
	// usualIdleMax is how long an unused session is kept, so that a source which is no longer
	// archived is no longer contacted.
	usualIdleMax = time.Minute
)

var errShutDown = errors.New("the driver was shut down")

// Upstreams reads from any number of sources for one loop.
type Upstreams struct {
	loop              *loop.Loop
	lifetime          context.Context
	shutDown          context.CancelCauseFunc
	deadline, idleMax time.Duration
	logins            login.Sources

	mu         sync.Mutex // also orders the start of a goroutine against Close
	goroutines sync.WaitGroup
	sources    map[string]*pool
}

// pool lends a session to each call. A broker answers a connection's requests one at a time, so
// calls that shared a client would wait out each other's long polls.
type pool struct {
	turns chan struct{}
	idle  []*session
}

var _ env.Upstreams = (*Upstreams)(nil)

// New returns a driver that reports to l. It connects to a source when first asked about it.
// Unless it is empty, logins names the file that says which sources need TLS or SASL, and with what
// credentials. That is read for each new session.
func New(l *loop.Loop, logins string) *Upstreams {
	u := &Upstreams{loop: l, deadline: usualDeadline, idleMax: usualIdleMax, logins: login.Sources(logins), sources: map[string]*pool{}}
	u.lifetime, u.shutDown = context.WithCancelCause(context.Background())
	return u
}

// Close fails the calls in flight and closes every connection. It must not be called from the loop.
func (u *Upstreams) Close() {
	u.mu.Lock()
	u.shutDown(errShutDown)
	for _, p := range u.sources {
		for _, s := range p.idle {
			s.expiry.Stop()
			u.goroutines.Go(s.client.Close)
		}
		p.idle = nil
	}
	u.mu.Unlock()
	u.goroutines.Wait()
}

// Describe implements env.Upstreams.
func (u *Upstreams) Describe(source, topic string, done func(env.UpstreamTopic, error)) {
	call(u, "describe", source, topic, done, func(ctx context.Context, s *session) (env.UpstreamTopic, error) {
		return s.describe(ctx, topic)
	})
}

// Fetch implements env.Upstreams.
func (u *Upstreams) Fetch(source, topic string, from []env.UpstreamPosition, bytesMax int, done func([]env.UpstreamRecords, error)) {
	from = slices.Clone(from)
	call(u, "fetch", source, topic, done, func(ctx context.Context, s *session) ([]env.UpstreamRecords, error) {
		return s.fetch(ctx, topic, from, bytesMax)
	})
}

// Groups implements env.Upstreams.
func (u *Upstreams) Groups(source, topic string, done func([]env.UpstreamGroup, error)) {
	call(u, "list the groups of", source, topic, done, func(ctx context.Context, s *session) ([]env.UpstreamGroup, error) {
		return s.groups(ctx, topic)
	})
}

func call[T any](u *Upstreams, verb, source, topic string, done func(T, error), work func(context.Context, *session) (T, error)) {
	var result T
	report := func(err error) {
		if err != nil {
			err = fmt.Errorf("cannot %s topic %q at %q: %w", verb, topic, source, err)
		}
		u.loop.Post(func() { done(result, err) })
	}
	started := u.start(source, func(p *pool) {
		report(u.borrow(p, source, func(ctx context.Context, s *session) (err error) {
			result, err = work(ctx, s)
			return err
		}))
	})
	if !started {
		report(errShutDown)
	}
}

// start runs work on a goroutine that Close waits for, unless Close has been called.
func (u *Upstreams) start(source string, work func(*pool)) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lifetime.Err() != nil {
		return false
	}
	p := u.sources[source]
	if p == nil {
		p = &pool{turns: make(chan struct{}, callsMax)}
		u.sources[source] = p
	}
	u.goroutines.Go(func() { work(p) })
	return true
}

func (u *Upstreams) borrow(p *pool, source string, work func(context.Context, *session) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(u.lifetime, u.deadline, fmt.Errorf("no answer within %v", u.deadline))
	defer cancel()
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s := u.takeIdle(p)
	if s == nil {
		if s, err = newSession(source, u.logins); err != nil {
			return err
		}
	}
	err = work(ctx, s)
	if err != nil && u.logins != "" && !errors.Is(err, env.ErrNotFound) {
		s.client.Close() // The next reads the credentials again, which may have been put right.
	} else {
		u.giveBack(p, s)
	}
	return explain(ctx, err)
}

// explain replaces "context canceled" and the like with the reason.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (u *Upstreams) takeIdle(p *pool) *session {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
	s.expiry.Stop()
	return s
}

func (u *Upstreams) giveBack(p *pool, s *session) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lifetime.Err() != nil {
		u.goroutines.Go(s.client.Close)
		return
	}
	p.idle = append(p.idle, s)
	s.expiry = time.AfterFunc(u.idleMax, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if place := slices.Index(p.idle, s); place >= 0 {
			p.idle = slices.Delete(p.idle, place, place+1)
			u.goroutines.Go(s.client.Close)
		}
	})
}
