package network

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

// vectorsMax is IOV_MAX on Linux and macOS.
const vectorsMax = 1024

type outgoing struct {
	reply env.Reply
	sent  func()
}

type writer struct {
	conn *conn
	wake signal

	mu       sync.Mutex
	queue    []outgoing
	sealed   bool     // no more replies are taken
	finished []func() // sent calls that the loop has yet to make; an event is on its way if any

	// These belong to the writer's goroutine.
	batch   []outgoing
	parts   [][]byte
	unsent  [][]byte
	stride  stride
	wrote   bool
	failure error

	reporting []func() // belongs to the loop

	// Method values allocate, so these are made once.
	attempt func(descriptor uintptr) bool
	report  func()
}

func (w *writer) init(c *conn) {
	w.conn, w.wake = c, make(signal, 1)
	w.attempt, w.report = w.writeWhatFits, w.callSent
}

func (w *writer) enqueue(reply env.Reply, sent func()) {
	w.mu.Lock()
	sealed := w.sealed
	if !sealed {
		w.queue = append(w.queue, outgoing{reply, sent})
	}
	w.mu.Unlock()
	if sealed {
		w.conn.loop.Post(sent)
	} else {
		w.wake.raise()
	}
}

// seal makes run return once the queue is empty.
func (w *writer) seal() {
	w.mu.Lock()
	w.sealed = true
	w.mu.Unlock()
	w.wake.raise()
}

func (w *writer) run() {
	w.renewDeadline()
	for sealed := false; !sealed; {
		<-w.wake
		w.mu.Lock()
		w.batch, w.queue = w.queue, w.batch[:0]
		sealed = w.sealed
		w.mu.Unlock()
		if len(w.batch) == 0 {
			continue
		}
		// A broken socket does not halt the reader, which finds that out by itself after it has
		// delivered what the peer sent before it left.
		if w.failure == nil {
			w.writeBatch()
		}
		w.finishBatch()
	}
	if w.conn.wire != nil && w.failure == nil {
		w.sayGoodbye()
	}
}

func (w *writer) writeBatch() {
	for _, out := range w.batch {
		w.parts = out.reply.Encode(w.parts)
	}
	if w.stride = (stride{}); w.conn.wire == nil {
		w.write(w.parts)
	} else {
		w.writeEncrypted(w.parts)
	}
	clear(w.parts)
	w.parts, w.unsent = w.parts[:0], nil
	if errors.Is(w.failure, errWriteStalled) {
		_ = w.conn.socket.SetLinger(0) // or the kernel would go on holding the reply for this peer
		w.conn.halt(w.failure)
	}
}

func (w *writer) write(parts [][]byte) {
	for w.unsent = parts; len(w.unsent) > 0 && w.failure == nil; {
		if err := w.conn.raw.Write(w.attempt); errors.Is(err, os.ErrDeadlineExceeded) {
			w.renewDeadline()
		} else if err != nil {
			w.failure = err
		}
	}
}

// renewDeadline sets the moment to try again, not to give up. The kernel announces room only
// when much of its buffer is free, so a slow peer's progress shows only by trying.
func (w *writer) renewDeadline() {
	_ = w.conn.socket.SetWriteDeadline(time.Now().Add(checkInterval(w.conn.endpoint.limits.Stall)))
}

// writeWhatFits returns false to wait for room in the socket.
func (w *writer) writeWhatFits(descriptor uintptr) bool {
	for len(w.unsent) > 0 && w.failure == nil {
		n, err := unix.Writev(int(descriptor), w.unsent[:min(len(w.unsent), vectorsMax)])
		switch {
		case err == nil:
			w.advance(n)
		case errors.Is(err, unix.EINTR):
		case !errors.Is(err, unix.EAGAIN):
			w.failure = err
		case w.hasStalled():
			w.failure = errWriteStalled
		default:
			return false
		}
	}
	return true
}

func (w *writer) hasStalled() bool {
	now := w.conn.loop.Now()
	if w.stride == (stride{}) {
		w.stride = newStride(now)
	}
	return now.Sub(w.stride.began) >= w.conn.endpoint.limits.Stall
}

func (w *writer) advance(n int) {
	w.wrote = true
	w.stride.advance(n, w.conn.touch())
	for len(w.unsent) > 0 && n >= len(w.unsent[0]) {
		n -= len(w.unsent[0])
		w.unsent = w.unsent[1:]
	}
	if n > 0 {
		w.unsent[0] = w.unsent[0][n:]
	}
}

func (w *writer) finishBatch() {
	w.mu.Lock()
	posted := len(w.finished) > 0
	for _, out := range w.batch {
		w.finished = append(w.finished, out.sent)
	}
	w.mu.Unlock()
	clear(w.batch)
	if !posted {
		w.conn.loop.Post(w.report)
	}
}

func (w *writer) callSent() {
	w.mu.Lock()
	w.reporting, w.finished = w.finished, w.reporting[:0]
	w.mu.Unlock()
	for _, sent := range w.reporting {
		sent()
	}
	clear(w.reporting)
}
