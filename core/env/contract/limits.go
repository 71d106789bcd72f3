package contract

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// These stories stay well clear of each limit, so a driver may round its buffers up. Of time
// they ask that nothing happens early and little else, so that they pass on a busy machine.
var limitPromises = []promise[wiring]{
	{"OneConnectionTooManyIsClosed", oneConnectionTooManyIsClosed},
	{"AnotherAddressSharesTheLimits", anotherAddressSharesTheLimits},
	{"UnreleasedFramesAreBounded", unreleasedFramesAreBounded},
	{"AMutedConnectionIsNotReadAndHoldsNoMemory", aMutedConnectionIsNotReadAndHoldsNoMemory},
	{"FramesWaitTheirTurnForMemory", framesWaitTheirTurnForMemory},
	{"AFrameIsChargedItsCostBeforeItsBodyIsRead", aFrameIsChargedItsCostBeforeItsBodyIsRead},
	{"OneConnectionHoldsAQuarterOfTheMemory", oneConnectionHoldsAQuarterOfTheMemory},
	{"SmallFramesNeverQueueBehindLargeOnes", smallFramesNeverQueueBehindLargeOnes},
	{"OnlyAnIdleConnectionIsClosedAsIdle", onlyAnIdleConnectionIsClosedAsIdle},
	{"AFrameThatTricklesIsCutOff", aFrameThatTricklesIsCutOff},
	{"ASlowFrameIsCutOffSoonerWhileOthersWait", aSlowFrameIsCutOffSoonerWhileOthersWait},
	{"APeerThatDoesNotReadIsCutOff", aPeerThatDoesNotReadIsCutOff},
}

const (
	tightBytes = 100_000
	shortLimit = 150 * time.Millisecond
)

func tight() env.Limits {
	limits := roomy
	limits.MemoryBytes = tightBytes
	return limits
}

// arrive pushes bytes on a new connection, and gives the driver time to see them.
func (v *service) arrive(bytes []byte) *link {
	l := v.connect()
	l.push(bytes).must(v.story)
	// Waiting on a later peer as well makes the pause grow with the load on the machine.
	witness := v.connect()
	witness.push(framed(plain, 10, 0))
	witness.requireFrames(1)
	return l
}

func oneConnectionTooManyIsClosed(s *story, w wiring) {
	limits := roomy
	limits.Connections = 2
	v := s.serve(w, limits)
	first, second := v.connect(), v.connect()
	if peer, err := v.call().await(s); err == nil {
		(&link{story: s, peer: peer}).requireEndOfStream()
	}
	require.Len(s, v.links, 2)

	first.peer.Close()
	require.NoError(s, first.awaitClosed())
	v.connect()
	require.False(s, second.closed)
}

func anotherAddressSharesTheLimits(s *story, w wiring) {
	v := s.serve(w, tight())
	holder := v.arrive(framed(plain, tightBytes*3/4, 1))
	holder.awaitFrames(1)
	var err error
	v.listener, err = v.listener.Also("127.0.0.1:0", "outside")
	require.NoError(s, err)
	v.listener.Start()

	waiting := v.arrive(framed(plain, tightBytes/2, 2))
	require.Empty(s, waiting.frames)
	holder.releases[0]()
	waiting.awaitFrames(1)
	require.Empty(s, holder.conn.Security().Profile)
	require.EqualValues(s, "outside", waiting.conn.Security().Profile)
}

func unreleasedFramesAreBounded(s *story, w wiring) {
	limits := roomy
	limits.Unreleased = 3
	l := s.serve(w, limits).connect()
	l.push(slices.Repeat(framed(plain, 10, 1), 5))
	l.requireFrames(3)
	l.releases[1]()
	l.requireFrames(4)
}

func aMutedConnectionIsNotReadAndHoldsNoMemory(s *story, w wiring) {
	v := s.serve(w, tight())
	muted := v.connect()
	muted.conn.Mute(time.Minute)
	muted.push(framed(costly, tightBytes/10, 1))
	muted.requireFrames(0)
	other := v.arrive(framed(plain, tightBytes/2, 2))
	other.awaitFrames(1)
	other.releases[0]()

	muted.conn.Mute(pause)
	muted.awaitFrames(1)
}

func framesWaitTheirTurnForMemory(s *story, w wiring) {
	v := s.serve(w, tight())
	holder := v.arrive(framed(plain, tightBytes/2, 1))
	holder.awaitFrames(1)
	whole := v.arrive(framed(costly, tightBytes/10, 2))
	wouldFit := v.arrive(framed(plain, tightBytes/10, 3))
	require.Empty(s, whole.frames)
	require.Empty(s, wouldFit.frames, "a frame overtook one that was waiting")

	holder.releases[0]()
	whole.awaitFrames(1)
	wouldFit.requireFrames(0)
	whole.releases[0]()
	wouldFit.awaitFrames(1)
}

func aFrameIsChargedItsCostBeforeItsBodyIsRead(s *story, w wiring) {
	v := s.serve(w, tight())
	unfinished := v.arrive(framed(costly, tightBytes*7/100, 1)[:100])
	waiting := v.arrive(framed(plain, tightBytes/2, 2))
	require.Empty(s, waiting.frames)

	unfinished.peer.Close()
	waiting.awaitFrames(1)
}

func oneConnectionHoldsAQuarterOfTheMemory(s *story, w wiring) {
	v := s.serve(w, tight())
	greedy := v.connect()
	greedy.push(slices.Repeat(framed(plain, tightBytes/10, 1), 4))
	greedy.requireFrames(2)

	other := v.connect()
	other.push(framed(plain, tightBytes/2, 2))
	other.awaitFrames(1)
	greedy.releases[0]()
	greedy.requireFrames(3)
}

func smallFramesNeverQueueBehindLargeOnes(s *story, w wiring) {
	limits := tight()
	v := s.serve(w, limits)
	v.arrive(framed(costly, tightBytes/10, 1)).awaitFrames(1)
	large := v.arrive(framed(plain, tightBytes/2, 2))

	small := v.connect()
	small.push(slices.Repeat(framed(plain, limits.AllowanceBytes*3/8, 3), 3))
	small.requireFrames(2)
	small.releases[0]()
	small.awaitFrames(3)
	require.Empty(s, large.frames)
}

func onlyAnIdleConnectionIsClosedAsIdle(s *story, w wiring) {
	limits := roomy
	limits.Idle = shortLimit
	v, frame := s.serve(w, limits), framed(plain, 10, 1)
	for _, exchange := range []func(*link) bool{
		func(l *link) bool {
			before := len(l.frames)
			l.push(frame)
			s.until("a message", func() bool { return len(l.frames) > before || l.closed })
			return len(l.frames) > before
		},
		func(l *link) bool {
			l.send(frame)
			_, err := l.pull(len(frame)).await(s)
			return err == nil
		},
	} {
		lastActive := s.clock.Now()
		l := v.connect()
		for range 4 {
			s.sleep(limits.Idle / 5)
			// On a slow machine the limit may have passed, and the driver be closing, already.
			if now := s.clock.Now(); exchange(l) && s.clock.Now().Sub(lastActive) < limits.Idle {
				lastActive = now
			}
		}
		require.Error(s, l.awaitClosed())
		require.GreaterOrEqual(s, s.clock.Now().Sub(lastActive), limits.Idle)
	}
}

func aFrameThatTricklesIsCutOff(s *story, w wiring) {
	limits := roomy
	limits.Stall = shortLimit
	v := s.serve(w, limits)
	silent, trickling, began := v.connect(), v.connect(), s.clock.Now()
	trickling.push(framed(plain, 1<<20, 1)[:100])
	for !trickling.closed {
		trickling.push([]byte{0})
		s.sleep(limits.Stall / 10)
	}
	require.Error(s, trickling.cause)
	require.GreaterOrEqual(s, s.clock.Now().Sub(began), limits.Stall)
	require.False(s, silent.closed, "silence between frames is no stall")
}

func aSlowFrameIsCutOffSoonerWhileOthersWait(s *story, w wiring) {
	limits := tight()
	limits.Stall = 8 * time.Second
	v, began := s.serve(w, limits), s.clock.Now()
	slow := v.arrive(framed(plain, tightBytes*3/4, 1)[:100])
	waiting := v.connect()
	waiting.push(framed(plain, tightBytes/2, 2))

	require.Error(s, slow.awaitClosed())
	took := s.clock.Now().Sub(began)
	require.GreaterOrEqual(s, took, limits.Stall/10)
	require.Less(s, took, limits.Stall)
	waiting.awaitFrames(1)
}

func aPeerThatDoesNotReadIsCutOff(s *story, w wiring) {
	limits := roomy
	limits.Stall = shortLimit
	l, frame, began := s.serve(w, limits).connect(), framed(plain, 1<<20, 1), s.clock.Now()
	var sends []*outcome[struct{}]
	for range 64 {
		sends = append(sends, l.send(frame))
	}
	require.Error(s, l.awaitClosed())
	require.GreaterOrEqual(s, s.clock.Now().Sub(began), limits.Stall)
	for _, send := range sends {
		send.must(s)
	}
}
