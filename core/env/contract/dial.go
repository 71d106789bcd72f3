package contract

import (
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

var dialPromises = []promise[wiring]{
	{"ADialledConnectionCarriesFramesBothWays", aDialledConnectionCarriesFramesBothWays},
	{"ADialThatFailsNamesTheAddress", aDialThatFailsNamesTheAddress},
	{"BothEndsMaySendLargeFramesAtOnce", bothEndsMaySendLargeFramesAtOnce},
	{"ReadingDoesNotWaitForSending", readingDoesNotWaitForSending},
	{"EitherEndMayCloseADialledConnection", eitherEndMayCloseADialledConnection},
	{"EachDialHasItsOwnLimits", eachDialHasItsOwnLimits},
}

// join dials the service, and returns both ends. A call of Opened for the dialling end, or a
// message before done, fails the story.
func (v *service) join(w wiring, limits env.Limits) (dialled, accepted *link) {
	known, caller := len(v.links), &service{story: v.story}
	limits.Connections = 0
	submit(v.story, func(done func(env.Conn, error)) {
		w.network.Dial(v.listener.Address(), caller, limits, func(conn env.Conn, err error) {
			caller.links = append(caller.links, &link{story: v.story, conn: conn})
			done(conn, err)
		})
	}).must(v.story)
	v.until("Opened", func() bool { return len(v.links) > known })
	require.Len(v, caller.links, 1, "Opened is not called for a dialled connection")
	return caller.links[0], v.links[known]
}

func aDialledConnectionCarriesFramesBothWays(s *story, w wiring) {
	v := s.serve(w, roomy)
	dialled, accepted := v.join(w, roomy)
	require.Equal(s, v.listener.Address(), dialled.conn.Peer())
	frames := [][]byte{framed(plain, env.HeadBytes, 1), framed(heavy, 70_000, 2), framed(plain, 100, 3)}
	for _, frame := range frames {
		accepted.send(frame)
		dialled.send(frame)
	}
	for _, l := range []*link{dialled, accepted} {
		l.requireFrames(len(frames))
		for i, frame := range frames {
			s.requireSame(frame[4:], l.frames[i])
		}
	}
}

func aDialThatFailsNamesTheAddress(s *story, w wiring) {
	// The port of a connection's dialling end is taken, and nobody listens on it.
	v := s.serve(w, roomy)
	_, accepted := v.join(w, roomy)
	for _, address := range []string{accepted.conn.Peer(), "127.0.0.1", "127.0.0.1:99999"} {
		conn, err := submit(s, func(done func(env.Conn, error)) { w.network.Dial(address, v, roomy, done) }).await(s)
		require.ErrorContains(s, err, "cannot connect to "+address)
		require.True(s, conn == nil, "a failed dial gives no connection")
	}
	s.sleep(pause)
	require.Len(s, v.links, 1)
}

// beyondBuffers is more than the kernels at both ends hold of a stream that is not read.
const beyondBuffers = 24 << 20

func bothEndsMaySendLargeFramesAtOnce(s *story, w wiring) {
	dialled, accepted := s.serve(w, roomy).join(w, roomy)
	large := framed(plain, beyondBuffers, 1)
	sends := []*outcome[struct{}]{dialled.send(large), accepted.send(large)}
	for i, l := range []*link{dialled, accepted} {
		sends[i].must(s)
		l.awaitFrames(1)
		s.requireSame(large[4:], l.frames[0])
	}
}

func readingDoesNotWaitForSending(s *story, w wiring) {
	single := roomy
	single.Unreleased = 1
	dialled, accepted := s.serve(w, single).join(w, roomy)
	dialled.send(framed(plain, 10, 1))
	stuck := dialled.send(framed(plain, beyondBuffers, 2))
	accepted.requireFrames(1)
	accepted.send(framed(plain, 1<<20, 3))
	dialled.awaitFrames(1)
	require.Zero(s, stuck.calls, "the large frame is still on its way")

	accepted.releases[0]()
	accepted.awaitFrames(2)
	stuck.must(s)
}

func eitherEndMayCloseADialledConnection(s *story, w wiring) {
	v := s.serve(w, roomy)
	for _, diallerCloses := range []bool{true, false} {
		closer, other := v.join(w, roomy)
		if !diallerCloses {
			closer, other = other, closer
		}
		last := closer.send(framed(plain, 1<<20, 1))
		closer.conn.Close()
		require.NoError(s, closer.awaitClosed())
		require.NoError(s, other.awaitClosed())
		require.Len(s, other.frames, 1)
		last.must(s)
	}
}

func eachDialHasItsOwnLimits(s *story, w wiring) {
	v, tight := s.serve(w, roomy), roomy
	tight.MemoryBytes = 10_000
	for range 2 {
		dialled, accepted := v.join(w, tight)
		accepted.send(framed(plain, 9000, 1))
		accepted.send(framed(plain, 9000, 2))
		dialled.requireFrames(1)
		dialled.releases[0]()
		dialled.awaitFrames(2)
	}
}
