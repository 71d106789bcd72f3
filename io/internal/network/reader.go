package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/sluice/sluice/core/env"
)

const (
	lengthBytes = 4
	// readBufferBytes takes in a small frame, or several, with one system call. Every connection
	// has one outside the budget, and what a large frame leaves in it is copied, so it is small.
	readBufferBytes = 4 << 10
	// contendedShare divides Limits.Stall while frames wait for memory.
	contendedShare = 10
)

type reader struct {
	*conn
	light env.Decoder

	buffer [readBufferBytes]byte
	unread []byte // the part of buffer that has been received and not used

	// Decoded frames are posted together, just before the reader would wait.
	first, last *frame

	within   bool // a frame has begun
	stride   stride
	deadline env.Instant // of the socket, or zero if it must be set
}

func newReader(c *conn) *reader { return &reader{conn: c} }

// run returns why the connection ends, or nil if the peer hung up between frames.
func (r *reader) run() error {
	err := r.readGreetings()
	for err == nil {
		err = r.readFrame()
	}
	r.post()
	if halted := r.haltCause(); halted != nil {
		return halted
	}
	if errors.Is(err, io.ErrUnexpectedEOF) { // within a TLS record
		return errCutShort
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		if r.within {
			return errCutShort
		}
		return nil
	}
	return err
}

func (r *reader) readFrame() error {
	size, admission, err := r.readHead()
	if err == nil {
		err = r.awaitUnmuted()
	}
	if err != nil {
		return err
	}
	f, err := r.reserve(size, admission.CostBytes)
	if err != nil {
		return err
	}
	body := f.buffer[:size:size]
	if err = r.readBody(body); err == nil {
		f.message, err = r.decode(body, admission.Heavy)
	}
	if err != nil {
		f.release()
		return err
	}
	if r.first == nil {
		r.first = f
	} else {
		r.last.next = f
	}
	r.last = f
	return nil
}

// readHead consumes a frame's length, and leaves its head unread.
func (r *reader) readHead() (size int, admission env.Admission, err error) {
	r.within, r.stride = len(r.unread) > 0, stride{}
	if err := r.fill(lengthBytes); err != nil {
		return 0, admission, err
	}
	size = int(int32(binary.BigEndian.Uint32(r.unread)))
	if size < env.HeadBytes {
		return 0, admission, fmt.Errorf("a frame claims a size of %d bytes", size)
	}
	if err := r.fill(lengthBytes + env.HeadBytes); err != nil {
		return 0, admission, err
	}
	r.unread = r.unread[lengthBytes:]
	admission, err = r.endpoint.admit(size, [env.HeadBytes]byte(r.unread))
	return size, admission, err
}

func (r *reader) readBody(body []byte) error {
	r.stride = stride{} // the wait for memory was not the peer's doing
	for {
		n := copy(body, r.unread)
		body, r.unread = body[n:], r.unread[n:]
		for len(body) >= readBufferBytes {
			n, err := r.receive(body, len(body))
			if err != nil {
				return err
			}
			body = body[n:]
		}
		if len(body) == 0 {
			return nil
		}
		if err := r.fill(len(body)); err != nil {
			return err
		}
	}
}

// fill receives until the buffer holds at least the given number of unread bytes.
func (r *reader) fill(bytes int) error {
	for len(r.unread) < bytes {
		held := copy(r.buffer[:], r.unread)
		n, err := r.receive(r.buffer[held:], bytes-held)
		if err != nil {
			return err
		}
		r.unread, r.within = r.buffer[:held+n], true
	}
	return nil
}

// receive reads at least one byte. The peer owes neededBytes before the reader can go on.
func (r *reader) receive(into []byte, neededBytes int) (int, error) {
	r.post()
	for {
		r.setDeadline()
		// After setDeadline, which could otherwise undo the one by which halt ends a read.
		if err := r.haltCause(); err != nil {
			return 0, err
		}
		n, err := r.stream.Read(into)
		if n > 0 {
			if now := r.touch(); r.within {
				r.stride.advance(n, now)
			}
			return n, nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		r.deadline = 0
		if err := r.checkPatience(neededBytes); err != nil {
			return 0, err
		}
	}
}

// setDeadline only ever brings the deadline forward. One that passes is merely the moment to
// check the limits, so a busy connection sets it about once a second, not once a frame.
func (r *reader) setDeadline() {
	wanted := r.idleAt()
	if r.within {
		now := r.loop.Now()
		if r.stride == (stride{}) {
			r.stride = newStride(now)
		}
		wanted = min(wanted, now.Add(checkInterval(r.endpoint.limits.Stall/contendedShare)))
	}
	if r.deadline == 0 || wanted < r.deadline {
		r.deadline = wanted
		// The floor lets one read through even if the time has already come.
		_ = r.socket.SetReadDeadline(time.Now().Add(max(wanted.Sub(r.loop.Now()), time.Millisecond)))
	}
}

// checkPatience does not blame the peer for bytes that wait in the kernel because this process
// was slow.
func (r *reader) checkPatience(neededBytes int) error {
	now, stall := r.loop.Now(), r.endpoint.limits.Stall
	if r.endpoint.budget.contended.Load() {
		stall /= contendedShare
	}
	stalled, idle := r.within && now.Sub(r.stride.began) >= stall, now >= r.idleAt()
	if !stalled && !idle {
		return nil
	}
	switch waiting, _ := r.backlog(); {
	case stalled && waiting < min(neededBytes, r.stride.leftBytes):
		return errReadStalled
	case idle && waiting == 0:
		return errIdle
	}
	return nil
}

// awaitUnmuted comes before a frame is charged, so a muted connection holds no shared memory.
func (r *reader) awaitUnmuted() error {
	for until := r.mutedUntil.Load(); until != 0; until = r.mutedUntil.Load() {
		if err := r.haltCause(); err != nil {
			return err
		}
		left := env.Instant(until).Sub(r.loop.Now())
		if left <= 0 {
			r.mutedUntil.CompareAndSwap(until, 0)
			continue
		}
		r.post()
		select {
		case <-r.account.wake:
		case <-time.After(left):
		}
	}
	return nil
}

func (r *reader) reserve(size, costBytes int) (*frame, error) {
	budget := r.endpoint.budget
	f := budget.claim(&r.account, size, costBytes)
	if f == nil {
		r.post() // what this frame waits for may be the release of those
		err := r.awaitGrant(size)
		if f = budget.settle(&r.account); f == nil {
			return nil, err
		}
	}
	f.prepare(r.conn)
	return f, nil
}

// awaitGrant returns when the claim is granted or the connection must end. A peer that has hung
// up keeps its place only if it sent the whole frame first.
func (r *reader) awaitGrant(size int) error {
	limits := r.endpoint.limits
	check := time.NewTicker(checkInterval(min(limits.Idle, limits.Stall)))
	defer check.Stop()
	for r.account.granted.Load() == nil {
		if err := r.haltCause(); err != nil {
			return err
		}
		select {
		case <-r.account.wake:
		case <-check.C:
			if waiting, hungUp := r.backlog(); hungUp && len(r.unread)+r.wire.hiddenBytes()+waiting < size {
				return errCutShort
			}
			if r.loop.Now() >= r.idleAt() {
				return errIdle
			}
		}
	}
	return nil
}

func (r *reader) post() {
	if first := r.first; first != nil {
		r.first, r.last = nil, nil
		r.loop.Post(first.deliver)
	}
}
