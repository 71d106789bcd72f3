package network

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

const lengthBytes = 4

type reader struct {
	// prefix collects the length and the head of the next frame.
	prefix      [lengthBytes + env.HeadBytes]byte
	prefixBytes int
	// incoming is nil until the prefix is admitted. Its body is nil while it waits for memory.
	incoming   *frame
	readStride stride
	// undelivered holds the whole frames that wait for the decoder.
	undelivered []*frame
	light       env.Decoder
}

type frame struct {
	size      int
	admission env.Admission
	body      []byte
	filled    int
	// shared means that the frame is charged to the listener, not to its connection's allowance.
	shared, released bool
}

// readFrame reports whether it has read the end of a frame.
func (c *conn) readFrame() bool {
	if c.untrusted || c.greeting {
		c.readGreeting()
		return false
	}
	if c.incoming == nil && (c.muting != nil && c.prefixBytes == 0 || !c.readPrefix()) {
		return false
	}
	f := c.incoming
	if f.body == nil && !c.claim() {
		if c.peerLeft() && env.HeadBytes+len(c.socket.unread()) < f.size {
			c.drain(errCutShort)
		}
		return false
	}
	if !c.fill(f.body, &f.filled) {
		return false
	}
	c.incoming, c.prefixBytes, c.readStride = nil, 0, stride{}
	if c.undelivered = append(c.undelivered, f); len(c.undelivered) == 1 {
		n := c.listener.network
		n.sched.After(c.listener.process, handOver.Draw(n.random), c.deliver)
	}
	return true
}

func (c *conn) readPrefix() bool {
	if !c.fill(c.prefix[:lengthBytes], &c.prefixBytes) {
		return false
	}
	size := int(int32(binary.BigEndian.Uint32(c.prefix[:])))
	if size < env.HeadBytes {
		c.drain(fmt.Errorf("a frame claims a size of %d bytes", size))
		return false
	}
	if !c.fill(c.prefix[:], &c.prefixBytes) {
		return false
	}
	admission, err := c.listener.service.Admit(size, [env.HeadBytes]byte(c.prefix[lengthBytes:]))
	if err != nil {
		c.drain(err)
		return false
	}
	assert.That(admission.CostBytes >= size && admission.CostBytes <= c.listener.limits.MemoryBytes,
		"a frame costs at least its size and at most the listener's memory")
	// A wait for memory is not the peer's doing.
	c.incoming, c.readStride = &frame{size: size, admission: admission}, stride{}
	return true
}

// fill reads into what is left of buffer, and reports whether it is full.
func (c *conn) fill(buffer []byte, filled *int) bool {
	if *filled >= len(buffer) {
		return true
	}
	count := copy(buffer[*filled:], c.socket.unread())
	if count > 0 {
		*filled += count
		c.lastActive = c.now()
		c.socket.consume(count)
	}
	if c.prefixBytes > 0 {
		c.readStride.advance(count, c.now())
	}
	switch {
	case *filled == len(buffer):
		return true
	case c.peerLeft() && c.prefixBytes > 0:
		c.drain(errCutShort)
	case c.peerLeft():
		c.drain(nil)
	}
	return false
}

func (c *conn) peerLeft() bool { return c.socket.sawHangUp || c.socket.sawReset }

// abandonFrame gives up the frame that is being read, or its place in the queue for memory.
func (c *conn) abandonFrame() {
	f := c.incoming
	c.incoming, c.readStride = nil, stride{}
	if f != nil && f.body != nil {
		c.release(f)
	} else {
		c.leaveQueue()
		c.listener.serveQueue()
	}
}

// deliver decodes every waiting frame before it delivers the first, as a driver's thread may
// run ahead of the loop. So a message that points into its decoder's workspace shows.
func (c *conn) deliver() {
	frames := c.undelivered
	messages := make([]env.Message, 0, len(frames))
	var failure error
	for i := 0; i < len(frames) && failure == nil && !c.closedByCore; i++ {
		var message env.Message
		if message, failure = c.decoder(frames[i]).Decode(slices.Clip(frames[i].body)); failure == nil {
			assert.That(message != nil, "a decoder gives a message or an error")
			messages = append(messages, message)
		}
	}
	for i, f := range frames {
		if i < len(messages) && !c.closedByCore && c.listener.process.Alive() {
			messages[i].Deliver(c, func() { c.release(f) })
		} else {
			c.release(f)
		}
	}
	clear(frames)
	c.undelivered = frames[:0]
	if failure != nil && c.listener.process.Alive() {
		// This frame came before whatever else may have ended the reading since.
		c.drain(failure)
		c.cause = failure
	}
	if c.phase == draining {
		c.wake()
	}
}

func (c *conn) decoder(f *frame) env.Decoder {
	l, slot := c.listener, &c.light
	if f.admission.Heavy {
		l.heavyTurn++
		slot = &l.heavy[l.heavyTurn%heavyDecoders]
	}
	if *slot == nil {
		*slot = l.service.NewDecoder()
	}
	return *slot
}
