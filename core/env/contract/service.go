package contract

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// The first byte of a frame tells the service what to do with it.
const (
	plain byte = iota
	heavy
	costly // costs ten times its size
	inadmissible
	undecodable
)

var (
	errInadmissible = errors.New("the frame is not admitted")
	errUndecodable  = errors.New("the frame cannot be decoded")
)

// roomy are limits that no story reaches unless it lowers them.
var roomy = env.Limits{
	Connections: 100, MemoryBytes: 64 << 20, AllowanceBytes: 1 << 10, Unreleased: 1000,
	Idle: time.Hour, Stall: time.Hour,
}

// framed returns a frame of the given size, with its length in front.
func framed(kind byte, size int, seed byte) []byte {
	bytes := scribble(make([]byte, 4+size), seed)
	binary.BigEndian.PutUint32(bytes, uint32(size))
	bytes[4] = kind
	return bytes
}

// service records what a driver tells it, and keeps every frame until a story releases it.
type service struct {
	*story
	dial     Dial
	listener env.Listener
	links    []*link
	// delivered, if set, runs within each Deliver.
	delivered func(*link)
	// opened, if set, runs within each Opened.
	opened func(env.Conn)
}

// link is both ends of a connection.
type link struct {
	*story
	peer     Peer
	conn     env.Conn
	frames   [][]byte
	releases []func()
	greeted  int // how many of the frames came through Greet
	closed   bool
	cause    error
}

func (s *story) listen(w wiring, limits env.Limits) *service {
	v := &service{story: s, dial: w.dial}
	var err error
	v.listener, err = w.network.Listen("127.0.0.1:0", v, limits)
	require.NoError(s, err)
	return v
}

func (s *story) serve(w wiring, limits env.Limits) *service {
	v := s.listen(w, limits)
	v.listener.Start()
	return v
}

func (v *service) call() *outcome[Peer] {
	return submit(v.story, func(done func(Peer, error)) { v.dial(v.listener.Address(), done) })
}

func (v *service) connect() *link {
	known := len(v.links)
	peer := v.call().must(v.story)
	v.until("Opened", func() bool { return len(v.links) > known })
	v.links[known].peer = peer
	return v.links[known]
}

func (*service) Admit(size int, head [env.HeadBytes]byte) (env.Admission, error) {
	switch head[0] {
	case inadmissible:
		return env.Admission{}, errInadmissible
	case costly:
		return env.Admission{CostBytes: 10 * size}, nil
	}
	return env.Admission{CostBytes: size, Heavy: head[0] == heavy}, nil
}

func (v *service) NewDecoder() env.Decoder { return &decoder{service: v} }

func (v *service) Opened(conn env.Conn) {
	assert.NotEmpty(v, conn.Peer())
	v.links = append(v.links, &link{story: v.story, conn: conn})
	if v.opened != nil {
		v.opened(conn)
	}
}

func (v *service) Greet(conn env.Conn, frame []byte, release func()) {
	v.find(conn).greeted++
	message{v, frame}.Deliver(conn, release)
}

func (v *service) Closed(conn env.Conn, cause error) {
	l := v.find(conn)
	l.closed, l.cause = true, cause
}

func (v *service) find(conn env.Conn) *link {
	index := slices.IndexFunc(v.links, func(l *link) bool { return l.conn == conn })
	if !assert.GreaterOrEqual(v, index, 0, "Opened is the first call for a connection") {
		return &link{story: v.story, conn: conn}
	}
	assert.False(v, v.links[index].closed, "Closed is the last call for a connection")
	return v.links[index]
}

type decoder struct {
	service *service
	uses    int // lets the race detector see a decoder that is given two frames at once
}

func (d *decoder) Decode(frame []byte) (env.Message, error) {
	d.uses++
	if frame[0] == undecodable {
		return nil, errUndecodable
	}
	return message{d.service, frame}, nil
}

type message struct {
	service *service
	frame   []byte
}

func (m message) Deliver(conn env.Conn, release func()) {
	l := m.service.find(conn)
	l.frames, l.releases = append(l.frames, m.frame), append(l.releases, release)
	if m.service.delivered != nil {
		m.service.delivered(l)
	}
}

// reply is sent as the parts that it holds.
type reply [][]byte

func (r reply) Encode(parts [][]byte) [][]byte { return append(parts, r...) }

// push writes as the peer, without waiting: the driver may have good reason not to read.
func (l *link) push(frames ...[]byte) *outcome[struct{}] {
	return l.launch(func(done func(error)) { l.peer.Write(slices.Concat(frames...), done) })
}

func (l *link) pull(bytes int) *outcome[[]byte] {
	return submit(l.story, func(done func([]byte, error)) { l.peer.Read(bytes, done) })
}

func (l *link) send(parts ...[]byte) *outcome[struct{}] {
	return l.launch(func(done func(error)) { l.conn.Send(reply(parts), func() { done(nil) }) })
}

func (l *link) awaitFrames(count int) {
	l.until("a message", func() bool { return len(l.frames) >= count || l.closed })
	require.GreaterOrEqual(l, len(l.frames), count, "messages before the connection closed with: %v", l.cause)
}

// requireFrames waits for that many messages, and sees that no more follow.
func (l *link) requireFrames(count int) {
	l.awaitFrames(count)
	l.sleep(pause)
	require.Equal(l, count, len(l.frames), "messages delivered")
}

func (l *link) awaitClosed() error {
	l.until("Closed", func() bool { return l.closed })
	return l.cause
}

func (l *link) requireEndOfStream() {
	_, err := l.pull(1).await(l.story)
	require.Error(l, err, "the peer sees the connection end")
}
