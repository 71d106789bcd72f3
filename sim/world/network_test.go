package world_test

import (
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// server is a rig that listens. It keeps every frame, unless it is told to echo them.
type server struct {
	*rig
	echo     bool
	conns    []env.Conn
	frames   [][]byte
	releases []func()
	causes   []error
}

func newServer(t testing.TB, seed uint64) *server {
	s := &server{rig: newRig(t, seed, world.DiskConfig{})}
	s.listen()
	return s
}

func (s *server) listen() env.Listener {
	limits := env.Limits{Connections: 100, MemoryBytes: 64 * units.MiB, Unreleased: 100, Idle: 10 * time.Minute, Stall: time.Minute}
	listener, err := s.process.Env.Network.Listen(":9092", s, limits)
	require.NoError(s.t, err)
	listener.Start()
	return listener
}

func (s *server) Admit(size int, _ [env.HeadBytes]byte) (env.Admission, error) {
	return env.Admission{CostBytes: 2 * size}, nil
}
func (s *server) NewDecoder() env.Decoder                 { return s }
func (s *server) Decode(body []byte) (env.Message, error) { return message{s, body}, nil }
func (s *server) Opened(conn env.Conn)                    { s.conns = append(s.conns, conn) }
func (s *server) Closed(_ env.Conn, cause error)          { s.causes = append(s.causes, cause) }

type message struct {
	server *server
	body   []byte
}

func (m message) Deliver(conn env.Conn, release func()) {
	if s := m.server; s.echo {
		conn.Send(reply(m.body), release)
	} else {
		s.frames, s.releases = append(s.frames, m.body), append(s.releases, release)
	}
}

type reply []byte

func (r reply) Encode(parts [][]byte) [][]byte {
	return append(parts, binary.BigEndian.AppendUint32(nil, uint32(len(r))), r)
}

func frame(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

type client struct {
	*world.Peer
	connected bool
	received  []byte
	reads     int
	cause     error
}

func (s *server) dial() *client {
	c := new(client)
	c.Peer = s.Network().Dial("client", "broker:9092", world.PeerHandler{
		Connected: func() { c.connected = true },
		Data:      func(data []byte) { c.received, c.reads = append(c.received, data...), c.reads+1 },
		Closed:    func(cause error) { c.cause = cause },
	})
	return c
}

func (s *server) connect() *client {
	c := s.dial()
	s.RunFor(time.Second)
	require.True(s.t, c.connected)
	return c
}

func TestAFrameTakesItsLinksDelayAndBandwidth(t *testing.T) {
	s := newServer(t, 1)
	one, other := s.connect(), s.connect()
	require.Equal(t, one.Address(), s.conns[0].Peer())
	s.Network().SetLink("client", "broker", world.Link{Delay: world.Delay{Least: time.Second}, BytesPerSecond: 100_000})
	began := s.Now()
	one.Write(frame(strings.Repeat("a", 100_000)))
	other.Write(frame(strings.Repeat("b", 100_000)))
	s.RunUntil(func() bool { return len(s.frames) == 2 }, time.Minute)
	require.InDelta(t, 1+2, (s.Now() - began).Seconds(), 0.001)
}

func TestShortReadsSplitTheStreamAndKeepItsOrder(t *testing.T) {
	s := newServer(t, 1)
	s.echo = true
	s.Network().SetDefaultLink(world.Link{Delay: world.Delay{Tail: time.Millisecond}, ShortReads: 1})
	c, ping := s.connect(), frame("the quick brown fox jumps over the lazy dog")
	c.Write(ping)
	s.RunFor(time.Second)
	require.Equal(t, ping, c.received)
	require.Greater(t, c.reads, 3)
	require.Positive(t, s.Network().Stats().ShortReads)
}

func TestAReleasedFrameIsScribbledOverAndNoLongerCounted(t *testing.T) {
	s := newServer(t, 1)
	s.connect().Write(append(frame("small"), frame(strings.Repeat("large", 1000))...))
	s.RunFor(time.Second)
	require.EqualValues(t, 2*5005, s.Network().Stats().FrameBytes)
	for i, release := range s.releases {
		release()
		require.Equal(t, strings.Repeat("\xdb", len(s.frames[i])), string(s.frames[i]))
	}
	require.Zero(t, s.Network().Stats().FrameBytes)
	require.EqualValues(t, 2*5005, s.Network().Stats().FrameBytesMax)
	require.PanicsWithValue(t, "assertion failed: a frame is released once", s.releases[0])
}

func TestAReplyIsReadAsLateAsItMayBe(t *testing.T) {
	s := newServer(t, 1)
	s.Network().SetDefaultLink(world.Link{WindowBytes: 6})
	c, body, sent := s.connect(), reply("aaaa"), false
	c.PauseReading()
	s.conns[0].Send(body, func() { sent = true })
	copy(body, "bbbb")
	s.RunFor(time.Second)
	require.False(t, sent)
	copy(body, "cccc")
	c.ResumeReading()
	s.RunFor(time.Second)
	require.True(t, sent)
	require.Equal(t, frame("bbcc"), c.received)
}

func TestAKilledProcessHangsUpAndFreesItsPortAndMemory(t *testing.T) {
	s := newServer(t, 1)
	c := s.connect()
	c.Write(frame("ping"))
	s.RunFor(time.Second)
	s.conns[0].Send(reply("sent"), func() {
		s.conns[0].Send(reply("queued"), func() { t.Error("a dead process hears of its reply") })
		s.machine.Crash(world.ProcessKill)
	})
	s.RunFor(time.Second)
	s.releases[0]()
	late := s.dial()
	s.RunFor(time.Second)
	require.Equal(t, frame("sent"), c.received)
	require.Equal(t, io.EOF, c.cause)
	require.Equal(t, world.ErrRefused, late.cause)
	require.Empty(t, s.causes)
	require.Zero(t, s.Network().Stats().FrameBytes)
}

func TestAPowerLossLeavesConnectionsHalfOpen(t *testing.T) {
	s := newServer(t, 1)
	silent, talking := s.connect(), s.connect()
	s.AddMachine("neighbour").Crash(world.ProcessKill)
	s.machine.Crash(world.PowerLoss)
	talking.Write(frame("ping"))
	patient := s.dial()
	s.RunFor(time.Minute)
	require.NoError(t, talking.cause)
	require.False(t, patient.connected)

	s.start()
	s.listen()
	s.RunFor(time.Minute)
	require.Equal(t, world.ErrReset, talking.cause)
	require.True(t, patient.connected)
	require.NoError(t, silent.cause)
	silent.Write(frame("ping"))
	s.RunFor(time.Second)
	require.Equal(t, world.ErrReset, silent.cause)
	require.Empty(t, s.frames)
	require.EqualValues(t, 2, s.Network().Stats().HalfOpen)
}

func TestAPowerLossDropsWhatHadNotLeftTheMachine(t *testing.T) {
	s := newServer(t, 1)
	c := s.connect()
	s.Network().SetDefaultLink(world.Link{Delay: world.Delay{Least: 10 * time.Second}, BytesPerSecond: 8})
	for _, body := range []string{"left", "late"} {
		s.conns[0].Send(reply(body), func() {})
		s.RunFor(700 * time.Millisecond)
	}
	s.machine.Crash(world.PowerLoss)
	s.RunFor(time.Minute)
	require.Equal(t, frame("left"), c.received)
}

func TestADialToADeadHostTimesOut(t *testing.T) {
	s := newServer(t, 1)
	s.machine.Crash(world.KernelPanic)
	c := s.dial()
	s.RunFor(3 * time.Minute)
	require.Equal(t, world.ErrTimedOut, c.cause)
}

func TestOnlyTheIdleLimitFindsAPeerThatVanished(t *testing.T) {
	s := newServer(t, 1)
	s.connect().Vanish()
	s.conns[0].Send(reply("pong"), func() {})
	s.RunFor(9 * time.Minute)
	require.Empty(t, s.causes)
	s.RunFor(2 * time.Minute)
	require.Len(t, s.causes, 1)
	require.ErrorContains(t, s.causes[0], "idle")
}

func TestAOneWayPartitionLetsRequestsInAndHoldsRepliesBack(t *testing.T) {
	s := newServer(t, 1)
	c := s.connect()
	s.Network().Partition("broker", "client")
	c.Write(frame("ping"))
	c.Write(frame(strings.Repeat("a", units.MiB)))
	s.conns[0].Send(reply("pong"), func() {})
	newcomer := s.dial()
	s.RunFor(10 * time.Second)
	require.Len(t, s.frames, 1, "the large frame needs acknowledgements")
	require.Positive(t, c.UnsentBytes())
	require.Empty(t, c.received)
	require.False(t, newcomer.connected)
	require.EqualValues(t, 1, s.Network().Stats().Blocked)

	s.Network().Heal("broker", "client")
	s.RunFor(10 * time.Second)
	require.Len(t, s.frames, 2)
	require.Equal(t, frame("pong"), c.received)
	require.True(t, newcomer.connected)
}

func TestAHangUpWaitsBehindAPartition(t *testing.T) {
	s := newServer(t, 1)
	c := s.connect()
	s.Network().Partition("client", "broker")
	c.Write(frame("ping"))
	c.CloseWrite()
	s.RunFor(time.Second)
	require.Empty(t, s.causes)
	s.Network().Calm()
	s.RunFor(time.Second)
	require.Len(t, s.frames, 1)
	require.Equal(t, []error{nil}, s.causes)
	require.Equal(t, io.EOF, c.cause)
}

func TestAResetEndsBothEndsAndFinishesQueuedReplies(t *testing.T) {
	for name, reset := range map[string]func(*server, *client){
		"by the network": func(s *server, _ *client) { s.Network().ResetConnections("client") },
		"by the peer":    func(_ *server, c *client) { c.Reset() },
		"by closing":     func(_ *server, c *client) { c.Close() },
	} {
		s := newServer(t, 1)
		c, sent := s.connect(), false
		c.PauseReading()
		c.Write(frame("ping")[:6])
		s.conns[0].Send(make(reply, units.MiB), func() { sent = true })
		s.RunFor(time.Second)
		reset(s, c)
		c.ResumeReading()
		s.RunFor(time.Second)
		require.True(t, sent, name)
		require.Len(t, s.causes, 1)
		require.ErrorContains(t, s.causes[0], "within a frame")
		require.Equal(t, name == "by the network", c.cause != nil)
	}
}

func TestResetsStrikeAtTheirRate(t *testing.T) {
	s, reset := newServer(t, 1), 0
	s.echo = true
	s.Network().SetLink("client", "broker", world.Link{Resets: 0.2})
	for range 500 {
		c := s.connect()
		c.Write(frame("ping"))
		s.RunFor(time.Second)
		if c.Close(); len(c.received) == 0 {
			require.Equal(t, world.ErrReset, c.cause)
			reset++
		}
	}
	require.InEpsilon(t, 100, reset, 0.25)
	require.EqualValues(t, reset, s.Network().Stats().Resets)
}

func TestClosingAListenerResetsThoseItNeverAccepted(t *testing.T) {
	s := &server{rig: newRig(t, 1, world.DiskConfig{})}
	limits := env.Limits{Connections: 1, MemoryBytes: 1, Unreleased: 1}
	_, err := s.process.Env.Network.Listen("broker:kafka", s, limits)
	require.ErrorContains(t, err, "cannot listen on broker:kafka")
	listener, err := s.process.Env.Network.Listen("0.0.0.0:9092", s, limits)
	require.NoError(t, err)
	c := s.connect()
	listener.Close()
	s.RunFor(time.Second)
	require.Equal(t, world.ErrReset, c.cause)
	require.Empty(t, s.conns)
}
