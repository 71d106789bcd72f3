package network

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABusyPortGetsOneLine(t *testing.T) {
	e := startEcho(t, roomy)
	_, err := e.network.Listen(e.Address(), e, roomy)
	require.EqualError(t, err, "cannot listen on "+e.Address()+
		": address already in use; stop the program that has the port, or choose another")
	_, err = e.network.Listen("127.0.0.1", e, roomy)
	require.ErrorContains(t, err, "missing port")
}

func TestAnImpossibleSizeCostsNoMemory(t *testing.T) {
	e := startEcho(t, roomy)
	for head, cause := range map[string]string{
		"\xff\xff\xff\xff":                 "a frame claims a size of -1 bytes",
		"GET / HTTP/1.1\r\n\r\n":           "too large",
		"\x20\x00\x00\x00\x00\x00\x00\x00": "a frame of 536870912 bytes was admitted at a cost of 536870912",
		string(framed(underpriceIt, 9)):    "a frame of 9 bytes was admitted at a cost of 8",
	} {
		e.dial(t, []byte(head))
		require.ErrorContains(t, receive(t, e.causes), cause)
	}
	require.Zero(t, e.budget.sharedBytes+e.budget.pool.bytes)
	e.requireServing(t)
}

func TestAPanicOnAFrameClosesOnlyItsConnection(t *testing.T) {
	e, heavy := startEcho(t, roomy), framed(echoIt, 20_000)
	bystander := e.dial(t, bytes.Repeat(heavy, heavyDecodersMax))
	requireReply(t, bystander, bytes.Repeat(heavy, heavyDecodersMax))
	for range heavyDecodersMax + 1 {
		for _, kind := range []byte{panicInAdmit, panicInDecode, panicInHeavyDecode} {
			e.dial(t, framed(kind, 10))
			require.ErrorContains(t, receive(t, e.causes), "a bug in")
		}
	}
	_, err := bystander.Write(heavy)
	require.NoError(t, err)
	requireReply(t, bystander, heavy)
}

func TestAPeerThatHangsUpWhileItWaitsLosesItsPlaceUnlessItsFrameIsWhole(t *testing.T) {
	limits := roomy
	limits.MemoryBytes, limits.Stall = 64<<10, time.Hour
	t.Parallel()
	e := startEcho(t, limits)
	e.dial(t, framed(holdIt, limits.MemoryBytes))
	release := receive(t, e.held)
	frame := framed(holdIt, 20_000)
	for i, sent := range [][]byte{frame, frame[:len(frame)-1]} {
		require.NoError(t, e.dial(t, sent).Close())
		e.awaitWaiters(t, i+1)
	}

	require.ErrorIs(t, receive(t, e.causes), errCutShort)
	e.awaitWaiters(t, 1)
	e.network.loop.Post(release)
	receive(t, e.held)
	require.NoError(t, receive(t, e.causes))
}

func TestFramesBehindAReplyThatCannotLeaveAreDelivered(t *testing.T) {
	limits := roomy
	limits.Unreleased = 1
	e, request := startEcho(t, limits), framed(echoIt, 10)
	peer := e.dial(t, slices.Concat(framed(holdIt, 10), request, request, request, framed(holdIt, 10)))
	release := receive(t, e.held)
	require.NoError(t, peer.Close())
	e.network.loop.Post(release)
	receive(t, e.held)
	require.NoError(t, receive(t, e.causes))
}

func TestTheLastReplySurvivesRequestsThatWereNeverRead(t *testing.T) {
	t.Parallel()
	e := startEcho(t, roomy)
	peer := e.dial(t, slices.Concat(framed(downloadAndClose, 10), bytes.Repeat(framed(holdIt, 100), 200)))
	select {
	case cause := <-e.causes: // the reply is in the kernel's hands
		require.NoError(t, cause)
	case <-time.After(time.Second): // or this kernel's buffers are too small for that
	}
	requireReply(t, peer, downloaded)
}

func TestAPeerThatNeverReadsHoldsUpNobodyAndIsCutOff(t *testing.T) {
	limits := roomy
	limits.Stall = 200 * time.Millisecond
	t.Parallel()
	e := startEcho(t, limits)
	e.dial(t, bytes.Repeat(framed(download, 10), 200))
	e.requireServing(t)
	require.ErrorIs(t, receive(t, e.causes), errWriteStalled)
}

func TestASlowPeerThatKeepsMovingIsKept(t *testing.T) {
	const stall, strides = 400 * time.Millisecond, 12
	limits := roomy
	limits.Stall = stall
	t.Parallel()
	e, frame := startEcho(t, limits), framed(acknowledgeIt, strides*2*strideBytes)
	peer, longest := e.dial(t), time.Duration(0)
	for piece := range slices.Chunk(frame, 2*strideBytes) {
		began := time.Now()
		time.Sleep(stall / 8)
		_, _ = peer.Write(piece)
		longest = max(longest, time.Since(began))
	}
	if longest > stall/2 {
		t.Skip("the machine is so busy that the peer did stall")
	}
	requireReply(t, peer, acknowledgement)
}

func TestCloseEndsConnectionsInEveryState(t *testing.T) {
	for _, loopFirst := range []bool{false, true} {
		limits := roomy
		limits.MemoryBytes = 64 << 10
		e := startEcho(t, limits)
		e.dial(t, bytes.Repeat(framed(download, 10), 100))
		e.dial(t, framed(echoIt, 100)[:50])
		e.dial(t, framed(holdIt, limits.MemoryBytes))
		receive(t, e.held)
		waiting := e.dial(t, framed(echoIt, 20_000))
		e.awaitWaiters(t, 1)

		if loopFirst {
			e.network.loop.Close()
		}
		e.network.Close()
		for i := 0; i < 4 && !loopFirst; i++ {
			require.ErrorIs(t, receive(t, e.causes), errShutDown)
		}
		_, err := waiting.Read(make([]byte, 1))
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		_, err = e.network.Listen("127.0.0.1:0", e, limits)
		require.ErrorIs(t, err, errShutDown)
	}
}

// Not parallel: for a moment, the whole process has no descriptor to spare.
func TestAcceptingResumesWhenDescriptorsAreFreeAgain(t *testing.T) {
	n, e := newNetwork(t), &echo{causes: make(chan error, 1)}
	bound, err := n.Listen("127.0.0.1:0", e, roomy)
	require.NoError(t, err)
	e.listener = bound.(*listener)
	frame := framed(echoIt, 10)
	peer := e.dial(t, frame)

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: limit.Max}))
	e.Start()
	time.Sleep(10 * acceptPauseFirst)
	accepted := e.open.Load()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.Zero(t, accepted)
	requireReply(t, peer, frame)
}

func TestACrowdOnLittleMemoryGetsEveryByteBack(t *testing.T) {
	limits := roomy
	limits.MemoryBytes, limits.Unreleased = 200_000, 4
	e := startEcho(t, limits)
	var crowd sync.WaitGroup
	for seed := range byte(16) {
		var stream []byte
		source := rand.NewChaCha8([32]byte{seed})
		for range 60 {
			random := rand.New(source)
			frame := framed(echoIt, 4+random.IntN(limits.MemoryBytes>>random.IntN(12)-4))
			_, _ = source.Read(frame[lengthBytes+1:])
			stream = append(stream, frame...)
		}
		peer, quitter := e.dial(t), e.dial(t)
		crowd.Go(func() { _, _ = peer.Write(stream) })
		crowd.Go(func() {
			got := make([]byte, len(stream))
			_, err := io.ReadFull(peer, got)
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(stream, got), "the echo differs")
		})
		crowd.Go(func() { quit(quitter, stream[:len(stream)/(2+int(seed))]) })
	}
	crowd.Wait()
	require.Eventually(t, func() bool {
		e.budget.mu.Lock()
		defer e.budget.mu.Unlock()
		return e.budget.sharedBytes == 0 && e.budget.queue.Len() == 0
	}, time.Minute, time.Millisecond)
}

// quit sends what it can in a moment, reads nothing, and resets the connection.
func quit(peer *net.TCPConn, stream []byte) {
	_ = peer.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
	_, _ = peer.Write(stream)
	_ = peer.SetLinger(0)
	_ = peer.Close()
}
