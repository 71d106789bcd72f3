package network

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// The first byte of a frame says what the echo service does with it.
const (
	echoIt byte = iota
	acknowledgeIt
	holdIt
	download
	downloadAndClose
	panicInDecode
	panicInHeavyDecode
	panicInAdmit
	underpriceIt
)

const downloadBytes = 1 << 20

var (
	acknowledgement = framed(acknowledgeIt, env.HeadBytes)
	downloaded      = framed(download, downloadBytes)

	roomy = env.Limits{Connections: 1000, MemoryBytes: 64 << 20, AllowanceBytes: 4 << 10, Unreleased: 16}
)

func framed(kind byte, size int) []byte {
	frame := make([]byte, lengthBytes+size)
	binary.BigEndian.PutUint32(frame, uint32(size))
	frame[lengthBytes] = kind
	return frame
}

type echo struct {
	*listener
	causes chan error
	held   chan func()
	opened chan env.Security
}

func startEcho(tb testing.TB, limits env.Limits) *echo {
	return startEchoOn(tb, newNetwork(tb), limits)
}

func startEchoOn(tb testing.TB, n *Network, limits env.Limits) *echo {
	e := &echo{causes: make(chan error, 1000), held: make(chan func(), 1000), opened: make(chan env.Security, 1000)}
	bound, err := n.Listen("127.0.0.1:0", e, limits)
	require.NoError(tb, err)
	e.listener = bound.(*listener)
	e.Start()
	return e
}

func (e *echo) dial(tb testing.TB, first ...[]byte) *net.TCPConn {
	socket, err := net.Dial("tcp", e.Address())
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = socket.Close() })
	require.NoError(tb, socket.SetDeadline(time.Now().Add(time.Minute)))
	for _, bytes := range first {
		_, err := socket.Write(bytes)
		require.NoError(tb, err)
	}
	return socket.(*net.TCPConn)
}

func (e *echo) requireServing(t *testing.T) {
	frame := framed(echoIt, 100)
	requireReply(t, e.dial(t, frame), frame)
}

func (e *echo) awaitWaiters(t *testing.T, count int) {
	require.Eventually(t, func() bool {
		e.budget.mu.Lock()
		defer e.budget.mu.Unlock()
		return e.budget.queue.Len() == count
	}, time.Minute, time.Millisecond)
}

func requireReply(t *testing.T, socket net.Conn, want []byte) {
	got := make([]byte, len(want))
	_, err := io.ReadFull(socket, got)
	require.NoError(t, err)
	require.True(t, string(want) == string(got), "the reply differs")
}

func receive[T any](t *testing.T, from chan T) (value T) {
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		require.Fail(t, "nothing came")
	}
	return value
}

var errTooLarge = errors.New("too large")

func (e *echo) Admit(size int, head [env.HeadBytes]byte) (env.Admission, error) {
	switch {
	case head[0] == panicInAdmit:
		panic("a bug in Admit")
	case head[0] == underpriceIt:
		return env.Admission{CostBytes: size - 1}, nil
	case size > 1<<30:
		return env.Admission{}, errTooLarge
	}
	return env.Admission{CostBytes: size, Heavy: head[0] == panicInHeavyDecode || size > 10_000}, nil
}

func (e *echo) NewDecoder() env.Decoder        { return &echoDecoder{echo: e} }
func (e *echo) Closed(_ env.Conn, cause error) { e.causes <- cause }

func (e *echo) Opened(conn env.Conn) {
	select {
	case e.opened <- conn.Security():
	default:
	}
}

// Greet trusts whoever sends a frame.
func (e *echo) Greet(conn env.Conn, frame []byte, release func()) {
	conn.Trust()
	conn.Send(&exchange{body: frame}, release)
}

type echoDecoder struct {
	echo   *echo
	broken bool
}

func (d *echoDecoder) Decode(body []byte) (env.Message, error) {
	if d.broken || body[0] == panicInDecode || body[0] == panicInHeavyDecode {
		d.broken = true
		panic("a bug in Decode")
	}
	return &exchange{echo: d.echo, body: body}, nil
}

// exchange is both a request and its reply, so that it is the service's only allocation.
type exchange struct {
	echo   *echo
	body   []byte
	length [lengthBytes]byte
}

func (x *exchange) Deliver(conn env.Conn, release func()) {
	switch x.body[0] {
	case holdIt:
		x.echo.held <- release
	case downloadAndClose:
		conn.Send(x, release)
		conn.Close()
	default:
		conn.Send(x, release)
	}
}

func (x *exchange) Encode(parts [][]byte) [][]byte {
	switch x.body[0] {
	case acknowledgeIt:
		return append(parts, acknowledgement)
	case download, downloadAndClose:
		return append(parts, downloaded)
	}
	binary.BigEndian.PutUint32(x.length[:], uint32(len(x.body)))
	return append(parts, x.length[:], x.body)
}
