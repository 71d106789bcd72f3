package network

import (
	"encoding/binary"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

func (c *conn) endGreeting() {
	assert.That(c.stranger.greeting.Swap(false), "a frame is released once")
	c.account.wake.raise()
}

// readGreetings returns nil once the connection is trusted.
func (r *reader) readGreetings() error {
	for r.endpoint.greets() {
		for r.stranger.greeting.Load() {
			if err := r.haltCause(); err != nil {
				return err
			}
			<-r.account.wake
		}
		if err := r.haltCause(); err != nil || !r.stranger.untrusted.Load() {
			return err
		}
		frame, err := r.readGreeting()
		if err != nil {
			return err
		}
		c := r.conn
		c.stranger.greeting.Store(true)
		c.loop.Post(func() {
			if c.haltCause() == nil {
				c.endpoint.service.(env.Greeter).Greet(c, frame, c.endGreeting)
			}
		})
	}
	return nil
}

// readGreeting lets the frame grow as it arrives, so that a mere claim costs nothing.
func (r *reader) readGreeting() ([]byte, error) {
	r.within, r.stride = len(r.unread) > 0, stride{}
	if err := r.fill(lengthBytes); err != nil {
		return nil, err
	}
	size, limit := int64(binary.BigEndian.Uint32(r.unread)), r.endpoint.limits.Strangers.FrameBytes
	if size > int64(limit) {
		return nil, fmt.Errorf("%w, and its frame of %d bytes is above the limit of %d%s", env.ErrStranger, size, limit, r.hint())
	}
	r.unread = r.unread[lengthBytes:]
	frame := []byte{}
	for left := int(size); left > 0; {
		if err := r.fill(1); err != nil {
			return nil, err
		}
		n := min(left, len(r.unread))
		frame, r.unread, left = append(frame, r.unread[:n]...), r.unread[n:], left-n
	}
	return frame, nil
}

// hint explains an absurd length that is really the start of a TLS handshake.
func (r *reader) hint() string {
	if r.wire == nil && r.unread[0] == 0x16 && r.unread[1] == 3 {
		return "; it seems to speak TLS, which is off on this port"
	}
	return ""
}
