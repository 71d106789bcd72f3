package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const (
	dialTimeout    = time.Second
	requestTimeout = 12 * time.Second
)

type connection struct {
	peer         *world.Peer
	replies      kafkawire.Replies
	frames       [][]byte
	open, closed bool
	correlation  kafkawire.Correlation
	// generation counts the restores before it was made.
	generation int
}

// call is a request that has been sent.
type call struct {
	request kmsg.Request
	conn    *connection
	id      kafkawire.Correlation
	life    check.Life
	sentAt  time.Duration
}

// connect reports whether the actor has a connection, after making one if it must.
func (a *actor) connect() bool {
	if a.conn != nil && !a.conn.closed && a.conn.generation == a.history.Generation() {
		return true
	}
	if a.dial() && a.guarded() {
		a.logInAsUsual()
	}
	return !a.conn.closed
}

// dial makes a connection on which nobody has logged in.
func (a *actor) dial() bool {
	a.hangUp()
	c := &connection{generation: a.history.Generation()}
	a.conn = c
	a.world.Network().SetSecurity(a.name, env.Security{Encrypted: a.guarded()})
	c.peer = a.world.Network().Dial(a.name, a.broker()+mix.Port, world.PeerHandler{
		Connected: func() { c.open = true; a.rouse() },
		Closed:    func(error) { c.closed = true; a.rouse() },
		Data: func(data []byte) {
			c.replies.Add(data)
			for frame := c.replies.Next(); frame != nil; frame = c.replies.Next() {
				c.frames = append(c.frames, frame)
			}
			if len(c.frames) > 0 {
				a.rouse()
			}
		},
	})
	if !a.until(dialTimeout, func() bool { return c.open || c.closed }) {
		a.hangUp()
	}
	return !c.closed
}

// hangUp ends the connection in one of the ways that leave different things for the broker.
func (a *actor) hangUp() {
	if c := a.conn; c != nil && !c.closed {
		c.closed = true
		mix.OneOf(a.r, c.peer.Close, c.peer.Close, c.peer.Reset, c.peer.Vanish)()
	}
}

// send writes a request on the connection that the actor has, even one that has just closed.
func (a *actor) send(request kmsg.Request) call {
	c := a.conn
	c.correlation++
	if !c.closed {
		c.peer.Write(kafkawire.Frame(request, c.correlation))
	}
	return call{request, c, c.correlation, a.history.LifeOn(a.broker()), a.world.Now()}
}

// receive waits for the reply to the oldest call that has had none.
func receive[R kmsg.Response](a *actor, sent call) (response R, ok bool) {
	c := sent.conn
	if !a.until(requestTimeout, func() bool { return len(c.frames) > 0 || c.closed }) {
		a.hangUp()
	}
	if c.generation != a.history.Generation() {
		a.hangUp() // The history has already gone over to the restored node.
		c.frames = nil
	}
	if len(c.frames) == 0 {
		return response, false
	}
	frame, decoded := c.frames[0], sent.request.ResponseKind()
	c.frames = c.frames[1:]
	if err := kafkawire.Decode(frame, sent.id, decoded); err != nil {
		a.history.Violate(check.Intact, "%s: %v", a.name, err)
		a.hangUp()
		c.frames = nil
		return response, false
	}
	response, ok = decoded.(R)
	return response, ok
}

// ask makes one try at a request. After a failure it has backed off.
func ask[R kmsg.Response](a *actor, request kmsg.Request) (response R, sent call, ok bool) {
	if a.route(request) && a.connect() {
		sent = a.send(request)
		response, ok = receive[R](a, sent)
	}
	if !ok {
		a.backOff()
	}
	return response, sent, ok
}

// version picks one of a range.
func (a *actor) version(least, most int) int16 { return int16(least + a.r.IntN(most-least+1)) }

// expect reports whether code is success. Any but the passing ones is a broken promise.
func (a *actor) expect(promise check.Check, what string, code int16, passing ...*kerr.Error) bool {
	if code == 0 {
		return true
	}
	if a.world.Tracing() {
		a.world.Tracef(a.name, "%s: %v", what, kerr.TypedErrorForCode(code).Message)
	}
	if a.clustered() {
		a.forgetRoutes()
		passing = slices.Concat(passing, passingClusterErrors)
	}
	for _, allowed := range passing {
		if code == allowed.Code {
			return false
		}
	}
	a.history.Violate(promise, "%s got %s for %s", a.name, kerr.TypedErrorForCode(code).Message, what)
	return false
}

// gone reports whether code says that a partition does not exist, which only a deletion explains.
func (a *actor) gone(p *check.Partition, code int16) bool {
	unknown := code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code
	if unknown && !p.Topic.Doomed {
		if a.mayLag() {
			return false
		}
		a.history.Violate(check.Metadata, "%s was told that %s does not exist", a.name, p)
	}
	return unknown
}
