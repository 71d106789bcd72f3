package contract

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

var strangerPromises = []promise[wiring]{
	{"AStrangersFramesComeRawAndOneAtATime", aStrangersFramesComeRawAndOneAtATime},
	{"TrustSendsLaterFramesThroughTheDecoder", trustSendsLaterFramesThroughTheDecoder},
	{"AConnectionMayBeTrustedAsItOpens", aConnectionMayBeTrustedAsItOpens},
	{"AStrangersLargeFrameClosesIt", aStrangersLargeFrameClosesIt},
	{"OnlyAStrangerRunsOutOfPatience", onlyAStrangerRunsOutOfPatience},
	{"OneStrangerTooManyClosesTheOldest", oneStrangerTooManyClosesTheOldest},
	{"OnlyTheTrustedTakeTheirPlaces", onlyTheTrustedTakeTheirPlaces},
}

func wary() env.Limits {
	limits := roomy
	limits.Strangers = env.Strangers{Count: 2, FrameBytes: 10_000, Patience: time.Hour}
	return limits
}

// logIn makes a connection and trusts it for its first frame.
func (v *service) logIn() *link {
	l := v.connect()
	l.push(framed(plain, 10, 1))
	l.awaitFrames(1)
	l.conn.Trust()
	l.releases[0]()
	return l
}

func aStrangersFramesComeRawAndOneAtATime(s *story, w wiring) {
	l := s.serve(w, wary()).connect()
	frames := [][]byte{framed(inadmissible, 10_000, 1), {0, 0, 0, 0}, framed(undecodable, 1, 2)}
	l.push(frames...)
	for i, frame := range frames {
		l.requireFrames(i + 1)
		l.send(frame)
		s.requireSame(frame, l.pull(len(frame)).must(s))
		l.releases[i]()
	}
	for i, frame := range frames {
		s.requireSame(frame[4:], l.frames[i])
	}
	require.Empty(s, l.conn.Security().Subject)
	l.peer.Close()
	require.NoError(s, l.awaitClosed())
}

func trustSendsLaterFramesThroughTheDecoder(s *story, w wiring) {
	l, large := s.serve(w, wary()).connect(), framed(plain, 1<<20, 2)
	l.push(framed(plain, 10, 1), large, framed(plain, 10, 3), framed(undecodable, 10, 4))
	l.awaitFrames(1)
	l.conn.Trust()
	l.requireFrames(1)
	l.releases[0]()
	require.ErrorIs(s, l.awaitClosed(), errUndecodable)
	require.Len(s, l.frames, 3)
	require.Equal(s, 1, l.greeted)
	s.requireSame(large[4:], l.frames[1])
}

func aConnectionMayBeTrustedAsItOpens(s *story, w wiring) {
	v := s.listen(w, wary())
	v.opened = env.Conn.Trust
	(&link{story: s, peer: v.call().must(s)}).push(framed(plain, 20_000, 1))
	v.listener.Start()
	s.until("Opened", func() bool { return len(v.links) == 1 })
	v.links[0].awaitFrames(1)
	require.Zero(s, v.links[0].greeted)
}

func aStrangersLargeFrameClosesIt(s *story, w wiring) {
	v := s.serve(w, wary())
	for _, length := range [][]byte{framed(plain, 10_001, 1)[:4], {0xff, 0xff, 0xff, 0xff}} {
		l := v.connect()
		l.push(length)
		require.ErrorIs(s, l.awaitClosed(), env.ErrStranger)
		require.Empty(s, l.frames)
	}
}

func onlyAStrangerRunsOutOfPatience(s *story, w wiring) {
	limits := wary()
	limits.Strangers.Count, limits.Strangers.Patience = 10, 4*shortLimit
	v := s.serve(w, limits)
	v.opened = env.Conn.Trust
	trusted := v.connect()
	v.opened = nil
	began := s.clock.Now()
	silent, held, deaf := v.connect(), v.connect(), v.connect()
	held.push(framed(plain, 10, 1))
	deaf.send(framed(plain, 33<<20, 1))
	for _, l := range []*link{silent, held, deaf} {
		require.ErrorIs(s, l.awaitClosed(), env.ErrStranger)
		require.GreaterOrEqual(s, s.clock.Now().Sub(began), limits.Strangers.Patience)
	}
	held.conn.Trust()
	require.False(s, trusted.closed)
}

func oneStrangerTooManyClosesTheOldest(s *story, w wiring) {
	v := s.serve(w, wary())
	trusted, oldest, second := v.logIn(), v.connect(), v.connect()
	newest := v.logIn()
	require.ErrorIs(s, oldest.awaitClosed(), env.ErrStranger)
	oldest.requireEndOfStream()

	v.connect()
	s.sleep(pause)
	require.False(s, trusted.closed || second.closed || newest.closed)
}

func onlyTheTrustedTakeTheirPlaces(s *story, w wiring) {
	limits := wary()
	limits.Connections = 1
	v := s.serve(w, limits)
	stranger, first, second := v.connect(), v.logIn(), v.logIn()
	require.Error(s, second.awaitClosed())
	require.False(s, stranger.closed || first.closed)

	first.peer.Close()
	require.NoError(s, first.awaitClosed())
	third := v.logIn()
	third.push(framed(plain, 20_000, 1))
	third.awaitFrames(2)
}
