package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/assert"
)

// call is one request, from its frame to its reply.
type call struct {
	server      *Server
	api         *api
	version     int16
	flexible    bool
	correlation int32
	clientID    string
	// One of request and produce is set.
	request kmsg.Request
	produce *produce

	connection *connection
	principal  auth.Principal
	// release is nil once the request is no longer charged to the memory for requests.
	release func()

	// began is when it started, or for a fetch when it last began to read.
	began    env.Instant
	answered bool
	// answer stays nil for a request that has no reply.
	answer env.Reply
	// sent, if set, is called once the answer's memory is no longer needed.
	sent func()
}

// Deliver is part of env.Message.
func (c *call) Deliver(conn env.Conn, release func()) {
	c.connection, c.release = c.server.connections[conn], release
	c.connection.arrive(c)
}

func (c *call) start() {
	c.principal = c.connection.principal
	if c.startClock(); c.produce != nil {
		c.server.produce(c)
		return
	}
	request := c.request
	c.request = nil
	c.api.handle(c.server, c, request)
	// These wait for other clients, and what they keep is in the groups' budget.
	if c.api.key == kmsg.JoinGroup || c.api.key == kmsg.SyncGroup {
		c.discharge()
	}
}

// discharge gives back the request's memory. That happens when it is answered, at the latest.
func (c *call) discharge() {
	if release := c.release; release != nil {
		c.release = nil
		release()
	}
}

// reply answers the call. The response must share no memory that the loop will change.
func (c *call) reply(response kmsg.Response) {
	response.SetVersion(c.version)
	c.finish(&plainReply{c.header(), response}, nil)
}

func (c *call) finish(answer env.Reply, sent func()) {
	assert.That(!c.answered, "a call is answered once")
	c.answered, c.answer, c.sent = true, answer, sent
	c.server.count(c, answer)
	c.discharge()
	c.connection.advance()
}
