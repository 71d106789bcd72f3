package network

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/internal/secure"
)

const (
	// recordBytes is the most that one TLS record carries.
	recordBytes = 16 << 10
	// flushBytes of records go out in one system call. A peer that does not read pins that much.
	flushBytes = 4 * recordBytes
	// encryptedBytesMax leaves room for one more record, and for what TLS says of its own accord.
	encryptedBytesMax = flushBytes + recordBytes + 4<<10
	// hiddenBytesMax is more than crypto/tls reads ahead.
	hiddenBytesMax = 8 * recordBytes
)

var (
	errChatty = errors.New("the peer asks for more TLS messages than it reads")

	gatherBuffers    = sync.Pool{New: func() any { return new([recordBytes]byte) }}
	encryptedBuffers = sync.Pool{New: func() any { return new([encryptedBytesMax]byte) }}
)

// HandshakeError describes a TLS handshake that failed, in either direction.
type HandshakeError struct {
	Profile env.Profile
	Peer    string
	Cause   error
}

func (e HandshakeError) Error() string { return fmt.Sprintf("the TLS handshake failed: %v", e.Cause) }

func (e HandshakeError) Unwrap() error { return e.Cause }

// Encrypt puts TLS on the listeners and dials of a profile. Call it before the first of them.
func (n *Network) Encrypt(profile env.Profile, config *tls.Config) { n.profiles[profile] = config }

// OnHandshakeError has report called, from any goroutine, for each handshake that fails after the
// peer has sent something. Call it before the first listener or dial.
func (n *Network) OnHandshakeError(report func(HandshakeError)) { n.failed = report }

// shakeHands does nothing without TLS. It closes the socket if it fails.
func (c *conn) shakeHands(side func(net.Conn, *tls.Config) *tls.Conn) error {
	e := c.endpoint
	config := e.network.profiles[c.security.Profile]
	if config == nil {
		return nil
	}
	w := &wire{Handshake: secure.Handshake{Conn: c.socket}}
	w.session = side(w, config)
	_ = c.socket.SetDeadline(time.Now().Add(e.limits.Stall))
	if err := w.session.HandshakeContext(e.network.lifetime); err != nil {
		_ = c.socket.Close()
		failure := HandshakeError{Profile: c.security.Profile, Peer: c.peer, Cause: bare(err)}
		if w.Began() && c.haltCause() == nil && e.network.lifetime.Err() == nil {
			e.network.failed(failure)
		}
		return failure
	}
	w.Finish()
	w.established = true
	c.wire, c.stream = w, w.session
	c.security.Encrypted, c.security.Subject = true, secure.Subject(w.session.ConnectionState())
	return nil
}

// wire lies between TLS and the socket. After the handshake it only collects the records that
// TLS writes, and the writer sends them as it would plain replies. crypto/tls alone would make a
// system call for each record, and cannot go on after a deadline has passed.
type wire struct {
	secure.Handshake
	session     *tls.Conn
	established bool

	mu        sync.Mutex // The reader writes too, when it answers a change of keys.
	encrypted []byte     // nil, or the start of one of encryptedBuffers
	parts     [1][]byte  // belongs to the writer
}

func (w *wire) Write(records []byte) (int, error) {
	if !w.established {
		return w.Conn.Write(records)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.encrypted == nil {
		w.encrypted = encryptedBuffers.Get().(*[encryptedBytesMax]byte)[:0]
	}
	if len(w.encrypted)+len(records) > encryptedBytesMax {
		return 0, errChatty
	}
	w.encrypted = append(w.encrypted, records...)
	return len(records), nil
}

// SetWriteDeadline keeps TLS from moving the writer's deadline.
func (*wire) SetWriteDeadline(time.Time) error { return nil }

// take hands over the records collected, if they come to at least that many bytes.
func (w *wire) take(bytesMin int) (records []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.encrypted) >= bytesMin {
		records, w.encrypted = w.encrypted, nil
	}
	return records
}

// hiddenBytes is how much may have left the kernel and not reached the reader. w may be nil.
func (w *wire) hiddenBytes() int {
	if w == nil {
		return 0
	}
	return hiddenBytesMax
}

// writeEncrypted fills every record but the last. Only what is shorter than a record is copied.
func (w *writer) writeEncrypted(parts [][]byte) {
	buffer := gatherBuffers.Get().(*[recordBytes]byte)
	defer gatherBuffers.Put(buffer)
	held := 0
	for _, part := range parts {
		for len(part) > 0 && w.failure == nil {
			if held == 0 && len(part) >= recordBytes {
				w.encrypt(part[:recordBytes])
				part = part[recordBytes:]
				continue
			}
			n := copy(buffer[held:], part)
			if part, held = part[n:], held+n; held == recordBytes {
				w.encrypt(buffer[:])
				held = 0
			}
		}
	}
	if held > 0 && w.failure == nil {
		w.encrypt(buffer[:held])
	}
	w.flush(1)
}

func (w *writer) encrypt(record []byte) {
	_, w.failure = w.conn.wire.session.Write(record)
	w.flush(flushBytes)
}

func (w *writer) flush(bytesMin int) {
	wire := w.conn.wire
	if records := wire.take(bytesMin); records != nil {
		wire.parts[0] = records
		w.write(wire.parts[:])
		wire.parts[0] = nil
		encryptedBuffers.Put((*[encryptedBytesMax]byte)(records[:encryptedBytesMax]))
	}
}

// sayGoodbye tells the peer that the stream was not cut, if the socket has room for that.
func (w *writer) sayGoodbye() {
	wire := w.conn.wire
	_ = wire.session.CloseWrite()
	if records := wire.take(1); records != nil {
		_ = w.conn.raw.Control(func(descriptor uintptr) { _, _ = unix.Write(int(descriptor), records) })
		encryptedBuffers.Put((*[encryptedBytesMax]byte)(records[:encryptedBytesMax]))
	}
}
