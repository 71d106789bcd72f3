package network

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// frame is a buffer and what travels with it from the socket to its release.
type frame struct {
	buffer []byte
	price  price
	shared bool // charged to MemoryBytes, not to the allowance

	conn    *conn
	message env.Message
	next    *frame

	// Method values allocate, so these are made once and pooled with the buffer.
	deliver, release func()
}

// prepare runs outside the budget's lock, since a large allocation is slow.
func (f *frame) prepare(c *conn) {
	f.conn = c
	if f.buffer == nil {
		f.buffer = make([]byte, f.price.bufferBytes)
		f.deliver, f.release = f.deliverChain, f.giveBack
	}
}

// deliverChain runs on the loop, for this frame and those that were posted with it.
func (f *frame) deliverChain() {
	for f != nil {
		// Once released, the frame may at once belong to another reader.
		c, message, next := f.conn, f.message, f.next
		f.message, f.next = nil, nil
		if c.closedByCore {
			f.release()
		} else {
			message.Deliver(c, f.release)
		}
		f = next
	}
}

func (f *frame) giveBack() {
	c := f.conn
	assert.That(c != nil, "a frame is released once")
	f.conn, f.message = nil, nil
	c.endpoint.budget.release(&c.account, f)
}
