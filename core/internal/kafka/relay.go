package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/bell"
)

// Why a relayed request has no reply.
var (
	// ErrStopping and ErrInadmissible mean that it was not begun.
	ErrStopping     = errors.New("the broker is stopping")
	ErrInadmissible = errRefused
	ErrUnanswered   = errors.New("the broker took the request, and has not answered")
)

// Relay serves one request as if it had come on a connection of its own, on which who had logged in.
// Neither frame has its length. The caller bounds how many there are at once.
func (s *Server) Relay(t *env.Task, who auth.Principal, frame []byte, patience time.Duration) (reply []byte, err error) {
	if err := s.admitFrame(frame); err != nil {
		return nil, err
	}
	var message env.Message
	// Produce changes its frame, which the caller may want to send again.
	t.Work(s.env.Workers, func() { message, err = s.NewDecoder().Decode(bytes.Clone(frame)) })
	if err != nil {
		return nil, err
	}
	conn, clock := &relayed{clock: s.env.Clock, peer: who.Host + ":0"}, s.env.Clock
	deadline := clock.Now().Add(patience)
	if s.open(conn, who).settle(who); conn.closed {
		s.Closed(conn, nil)
		return nil, ErrStopping
	}
	message.Deliver(conn, func() {})
	for conn.reply == nil && !conn.closed && clock.Now() < deadline {
		conn.changed.WaitUpTo(t, clock, deadline.Sub(clock.Now()))
	}
	if conn.closed = true; conn.reply == nil {
		s.Closed(conn, nil)
		return nil, ErrUnanswered
	}
	if answer, ok := conn.reply.(*produce); ok {
		answer.admitDoubts()
	}
	t.Work(s.env.Workers, func() { reply = bytes.Join(conn.reply.Encode(nil), nil)[4:] })
	conn.sent()
	s.Closed(conn, nil)
	return reply, nil
}

// admitDoubts makes a timeout the one answer for a batch that may have been stored. A relayed
// producer is not idempotent, so it can send again only what surely was not.
func (r *produce) admitDoubts() {
	for i := range r.parts {
		if part := &r.parts[i]; errors.Is(part.err, partition.ErrUnacknowledged) {
			part.err = fmt.Errorf("%w: %w", partition.ErrUncertain, part.err)
		}
	}
}

// relayed is a connection that keeps its one reply.
type relayed struct {
	clock   env.Clock
	peer    string
	reply   env.Reply
	sent    func()
	closed  bool
	changed bell.Bell
}

func (r *relayed) Peer() string           { return r.peer }
func (r *relayed) Security() env.Security { return env.Security{} }
func (r *relayed) Trust()                 {}
func (r *relayed) Mute(time.Duration)     {}

func (r *relayed) Send(reply env.Reply, sent func()) {
	if r.closed {
		r.clock.After(0, sent)
		return
	}
	r.reply, r.sent = reply, sent
	r.changed.Ring(r.clock)
}

func (r *relayed) Close() {
	r.closed = true
	r.changed.Ring(r.clock)
}
