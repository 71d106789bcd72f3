package contract

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Dial connects to an address of the network under test, as a client would. Like a Peer, it is
// called on the loop, does not block, and reports on the loop after it has returned.
type Dial func(address string, done func(Peer, error))

// Peer is the client's end of a connection. At most one Read is in flight.
type Peer interface {
	// Write completes when the network has taken all the data. Writes leave in the order of the calls.
	Write(data []byte, done func(error))
	// Read gives exactly that many bytes, or fails because the connection has ended. Without a
	// Read in flight, the peer takes no more than its buffers hold, which is under 32 MiB.
	Read(bytes int, done func([]byte, error))
	// Close hangs up cleanly, behind the writes that have completed.
	Close()
}

type wiring struct {
	network env.Network
	dial    Dial
}

// Network tests an env.Network, on 127.0.0.1. The setup's cleanup must close whatever a test
// leaves open.
func Network(t *testing.T, setup func(*testing.T) (Loop, env.Network, Dial)) {
	keep(t, func(t *testing.T) (Loop, wiring) {
		loop, network, dial := setup(t)
		return loop, wiring{network, dial}
	}, slices.Concat([]promise[wiring]{
		{"TheServiceHearsOfPeersOnlyAfterStart", theServiceHearsOfPeersOnlyAfterStart},
		{"ClosingAListenerFreesTheAddressAndKeepsConnections", closingAListenerFreesTheAddressAndKeepsConnections},
		{"FramesArriveWholeAndInOrder", framesArriveWholeAndInOrder},
		{"AFrameMayArriveByteByByte", aFrameMayArriveByteByByte},
		{"AFrameIsKeptUntilItIsReleased", aFrameIsKeptUntilItIsReleased},
		{"RepliesLeaveInOrder", repliesLeaveInOrder},
		{"CloseLetsQueuedRepliesLeave", closeLetsQueuedRepliesLeave},
		{"NothingIsDeliveredAfterClose", nothingIsDeliveredAfterClose},
		{"FramesSentBeforeAHangUpAreDelivered", framesSentBeforeAHangUpAreDelivered},
		{"AHangUpWithinAFrameHasACause", aHangUpWithinAFrameHasACause},
		{"ABadFrameClosesOnlyItsConnection", aBadFrameClosesOnlyItsConnection},
	}, limitPromises, strangerPromises, dialPromises))
}

func theServiceHearsOfPeersOnlyAfterStart(s *story, w wiring) {
	v := s.listen(w, roomy)
	early := &link{story: s, peer: v.call().must(s)}
	early.push(framed(plain, 10, 1))
	s.sleep(pause)
	require.Empty(s, v.links)

	v.listener.Start()
	require.Empty(s, v.links)
	s.until("Opened", func() bool { return len(v.links) == 1 })
	v.links[0].awaitFrames(1)
}

func closingAListenerFreesTheAddressAndKeepsConnections(s *story, w wiring) {
	v := s.serve(w, roomy)
	address, l := v.listener.Address(), v.connect()
	_, err := w.network.Listen(address, v, roomy)
	require.Error(s, err, "the address is taken")

	v.listener.Close()
	v.listener, err = w.network.Listen(address, v, roomy)
	require.NoError(s, err)
	require.Equal(s, address, v.listener.Address())
	l.push(framed(plain, 10, 1))
	l.awaitFrames(1)
}

func framesArriveWholeAndInOrder(s *story, w wiring) {
	var frames [][]byte
	for i, size := range []int{env.HeadBytes, 5, 4083, 4092, 4096, 4097, 100, 1<<20 + 1, 64, 65, 70_000, 9} {
		frames = append(frames, framed(plain, size, byte(i)), framed(heavy, size, byte(100+i)))
	}
	v := s.serve(w, roomy)
	links := []*link{v.connect(), v.connect(), v.connect()}
	for _, l := range links {
		l.push(frames...)
	}
	for _, l := range links {
		l.awaitFrames(len(frames))
		for i, frame := range frames {
			s.requireSame(frame[4:], l.frames[i])
		}
	}
}

func aFrameMayArriveByteByByte(s *story, w wiring) {
	l, frame := s.serve(w, roomy).connect(), framed(plain, 10, 1)
	for piece := range slices.Chunk(frame, 1) {
		require.Empty(s, l.frames)
		s.sleep(time.Millisecond)
		l.push(piece).must(s)
	}
	l.awaitFrames(1)
	s.requireSame(frame[4:], l.frames[0])
}

func aFrameIsKeptUntilItIsReleased(s *story, w wiring) {
	v := s.serve(w, roomy)
	gone, busy, kept := v.connect(), v.connect(), framed(plain, 5000, 0)
	gone.push(kept).must(s)
	gone.peer.Close()
	require.NoError(s, gone.awaitClosed())
	for i := range 10 {
		frame := framed(plain, 5000-i, byte(1+i))
		busy.push(frame)
		busy.awaitFrames(i + 1)
		s.requireSame(frame[4:], busy.frames[i])
		busy.releases[i]()
	}
	s.requireSame(kept[4:], gone.frames[0])
	gone.releases[0]()
}

func repliesLeaveInOrder(s *story, w wiring) {
	l := s.serve(w, roomy).connect()
	var want []byte
	var sends []*outcome[struct{}]
	for i, size := range []int{10, 6 << 20, 4, 3000, 100} {
		frame := framed(plain, size, byte(i))
		want = append(want, frame...)
		// The larger ones have more parts than one system call takes.
		parts := slices.Collect(slices.Chunk(frame, 1+size/2000))
		sends = append(sends, l.send(append(parts, nil)...))
	}
	s.requireSame(want, l.pull(len(want)).must(s))
	for _, send := range sends {
		send.must(s)
	}
}

func closeLetsQueuedRepliesLeave(s *story, w wiring) {
	l, last := s.serve(w, roomy).connect(), framed(plain, 6<<20, 1)
	queued := l.send(last)
	l.conn.Close()
	l.conn.Close()
	require.False(s, l.closed, "Closed comes after Close has returned")
	s.requireSame(last, l.pull(len(last)).must(s))
	l.requireEndOfStream()
	queued.must(s)
	require.NoError(s, l.awaitClosed())

	l.send(framed(plain, 10, 2)).must(s)
	l.conn.Close()
	s.sleep(pause)
}

func nothingIsDeliveredAfterClose(s *story, w wiring) {
	v := s.serve(w, roomy)
	v.delivered = func(l *link) { l.conn.Close() }
	l := v.connect()
	l.push(framed(plain, 10, 1), framed(plain, 10, 2), framed(undecodable, 10, 3))
	require.NoError(s, l.awaitClosed())
	l.requireFrames(1)
}

func framesSentBeforeAHangUpAreDelivered(s *story, w wiring) {
	limits := roomy
	limits.Unreleased = 1
	l := s.serve(w, limits).connect()
	l.push(framed(plain, 10, 1), framed(plain, 9000, 2), framed(plain, 10, 3)).must(s)
	l.peer.Close()
	for i := range 3 {
		l.requireFrames(i + 1)
		l.releases[i]()
	}
	require.NoError(s, l.awaitClosed())
}

func aHangUpWithinAFrameHasACause(s *story, w wiring) {
	v := s.serve(w, roomy)
	for _, sent := range []int{1, 4, 8, 103} {
		l := v.connect()
		l.push(framed(plain, 100, 1)[:sent]).must(s)
		l.peer.Close()
		require.Error(s, l.awaitClosed(), "after %d bytes", sent)
		require.Empty(s, l.frames)
	}
}

func aBadFrameClosesOnlyItsConnection(s *story, w wiring) {
	v := s.serve(w, roomy)
	bystander, good := v.connect(), framed(plain, 10, 1)
	for _, bad := range []struct {
		bytes []byte
		cause error
	}{
		{[]byte{0x7f, 0xff, 0xff, 0xff, inadmissible, 0, 0, 0}, errInadmissible},
		{framed(undecodable, 10, 2), errUndecodable},
		{framed(plain, env.HeadBytes-1, 3), nil},
		{[]byte{0, 0, 0, 0}, nil},
	} {
		l := v.connect()
		l.push(good, bad.bytes, good)
		require.Error(s, l.awaitClosed())
		if bad.cause != nil {
			require.ErrorIs(s, l.cause, bad.cause)
		}
		require.Len(s, l.frames, 1, "the message before the bad frame, and none after it")
		l.requireEndOfStream()
	}
	bystander.push(good)
	bystander.awaitFrames(1)
}
