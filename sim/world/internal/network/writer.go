package network

import "github.com/sluice/sluice/core/env"

type outgoing struct {
	reply env.Reply
	sent  func()
}

// writer encodes a reply only when its turn has come, and reads its parts only as the window
// takes them. So bytes that the core reuses before sent reach the peer changed.
type writer struct {
	replies []outgoing
	// encoded means that unsent holds what is left of the first reply. parts is its memory.
	encoded       bool
	parts, unsent [][]byte
	writeStride   stride
	// refused holds the sent calls of replies that came after the connection began to close.
	refused []func()
}

func (c *conn) writeReplies() {
	count := 0
	for count < len(c.replies) && c.writeReply(c.replies[count].reply) {
		count++
	}
	finished := c.replies[:count]
	c.replies = c.replies[count:]
	if c.phase != ended {
		c.socket.launch()
	}

	var refused []func()
	if len(c.replies) == 0 {
		refused, c.refused = c.refused, nil
	}
	for i, out := range finished {
		finished[i] = outgoing{}
		c.tell(out.sent)
	}
	for _, sent := range refused {
		c.tell(sent)
	}
}

func (c *conn) tell(sent func()) {
	if c.listener.process.Alive() {
		sent()
	}
}

// writeReply reports whether it has finished with the reply, which it also has if the
// connection is broken.
func (c *conn) writeReply(reply env.Reply) bool {
	s := c.socket
	if !s.sawReset && s.wanted == stillOpen {
		if !c.encoded {
			c.parts = reply.Encode(c.parts[:0])
			c.encoded, c.unsent = true, c.parts
		}
		if s.wantsRoom = !c.writeWhatFits(); s.wantsRoom {
			return false
		}
	}
	clear(c.parts)
	c.encoded, c.unsent, c.writeStride = false, nil, stride{}
	return true
}

func (c *conn) writeWhatFits() bool {
	for ; len(c.unsent) > 0; c.unsent = c.unsent[1:] {
		part := c.unsent[0]
		count := min(len(part), c.socket.room())
		c.writeStride.advance(count, c.now())
		if count > 0 {
			c.socket.write(part[:count])
			c.lastActive = c.now()
		}
		if count < len(part) {
			c.unsent[0] = part[count:]
			return false
		}
	}
	return true
}
