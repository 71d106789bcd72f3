package kafka

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// pipelineMax bounds the produce requests of one connection whose replies have yet to leave.
const pipelineMax = 128

// connection keeps one client's requests and replies in order. Produce requests overlap, so
// that a single client can keep the disk busy. Any other request runs alone, as in Kafka.
type connection struct {
	server    *Server
	conn      env.Conn
	slot      int
	reader    source.Reader
	tap       *flow.Tap
	principal auth.Principal
	standing

	// backlog has not been started. The driver bounds it, because its frames are not released.
	backlog []*call
	// started awaits its answers, and unsent counts the answers that the driver still has.
	started []*call
	unsent  int
	// alone means that the latest call to start is not a produce.
	alone             bool
	advancing, closed bool

	refused map[meta.Key]producer.Refusals
	session *session
	// waiting is the fetch that has yet to be answered.
	waiting *fetch
}

func (c *connection) arrive(request *call) {
	c.backlog = append(c.backlog, request)
	c.advance()
}

// advance sends the answers that are next in line, and starts the calls that may now start.
func (c *connection) advance() {
	if c.advancing {
		return
	}
	c.advancing = true
	for {
		c.sendAnswers()
		if len(c.backlog) == 0 || !c.mayStart(c.backlog[0]) {
			break
		}
		c.checkLogin()
		next := c.backlog[0]
		c.backlog = slices.Delete(c.backlog, 0, 1)
		// A producer that wants no acks may hang up as soon as it has written its last request.
		if c.server.stopping || c.dismissed || c.closed && next.produce == nil {
			next.discharge()
			continue
		}
		c.started, c.alone = append(c.started, next), next.produce == nil
		next.start()
	}
	c.advancing = false
	if c.dismissed && len(c.started) == 0 {
		c.conn.Close()
	}
}

func (c *connection) mayStart(next *call) bool {
	busy := len(c.started) + c.unsent
	return c.closed || busy == 0 || next.produce != nil && !c.alone && busy < pipelineMax
}

func (c *connection) sendAnswers() {
	count := 0
	for ; count < len(c.started) && c.started[count].answered; count++ {
		if answered := c.started[count]; answered.answer != nil {
			c.unsent++
			c.conn.Send(answered.answer, answered.left)
		}
	}
	c.started = slices.Delete(c.started, 0, count)
}

func (c *call) left() {
	if c.sent != nil {
		c.sent()
	}
	c.connection.unsent--
	c.connection.advance()
}

func (c *connection) ended(cause error) {
	c.closed = true
	c.stopExpiry()
	if errors.Is(cause, errRefused) || errors.Is(cause, env.ErrStranger) {
		c.server.complain(c.conn.Peer(), cause)
	}
	if c.waiting != nil {
		c.waiting.abandon()
	}
	c.closeSession()
	c.advance()
	c.tap.Close()
}
