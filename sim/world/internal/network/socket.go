package network

import (
	"bytes"
	"time"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// segmentBytesMax is the most that travels in one event.
const segmentBytesMax = 64 * units.KiB

// ending is what follows the last byte of a stream. A reset can follow a hang-up.
type ending int

const (
	stillOpen ending = iota
	hungUp
	wasReset
)

// socket is one end of a connection, with the stream that leaves it.
type socket struct {
	network *Network
	host    string
	address string
	path    *path
	// other is nil until the connection is made.
	other *socket
	// notify tells the owner that it may be able to read or write.
	notify func()

	// outgoing holds the stream from consumed to written. The counters only grow, and
	//	credited <= consumed <= arrived <= reached <= launched <= written.
	// A byte has reached the other host when its flight is over, and has arrived once no
	// partition keeps it out. It is credited when this end knows that it was consumed.
	outgoing                                                bytes.Buffer
	credited, consumed, arrived, reached, launched, written int64
	wanted, launchedEnding, reachedEnding                   ending
	lastArrival                                             time.Duration
	stuck                                                   bool
	// wantsRoom means that the owner has more to write than the window took.
	wantsRoom bool

	// sawHangUp and sawReset are how the other end's stream ended.
	sawHangUp, sawReset bool
	// closed means that the owner is gone: what arrives is answered with a reset, unless mute.
	closed, mute bool
	// vanishedAt is when the host stopped transmitting.
	vanishedAt time.Duration
}

func (n *Network) newSocket(host, address, otherHost string) *socket {
	return &socket{network: n, host: host, address: address, path: n.path(host, otherHost), vanishedAt: sched.Never}
}

// room is how much can be written without waiting.
func (s *socket) room() int { return int(max(0, s.network.window(s.path)-(s.written-s.credited))) }

// write queues data, which leaves with the next launch.
func (s *socket) write(data []byte) {
	if s.wanted != stillOpen || s.sawReset {
		return
	}
	s.network.sched.MixBytes(data)
	s.network.stats.BytesSent += int64(len(data))
	s.outgoing.Write(data)
	s.written += int64(len(data))
}

// launch sends as much as the window allows, and then the ending if one is wanted.
func (s *socket) launch() {
	if s.other == nil || s.sawReset {
		return
	}
	n, link := s.network, s.network.linkOf(s.path)
	for s.wanted != wasReset {
		size := min(min(s.written, s.credited+n.window(s.path))-s.launched, segmentBytesMax)
		if size <= 0 {
			break
		}
		if sched.Chance(n.random, link.Resets) {
			s.sever()
			return
		}
		if size > 1 && sched.Chance(n.random, link.ShortReads) {
			// Half of the cuts fall in the first bytes, where a frame has its length and head.
			size = 1 + n.random.Int64N(min(size-1, [...]int64{8, segmentBytesMax}[n.random.IntN(2)]))
			n.stats.ShortReads++
		}
		s.launched += size
		s.fly(size)
	}
	if s.wanted > s.launchedEnding && (s.wanted == wasReset || s.launched == s.written) {
		s.launchedEnding = s.wanted
		s.fly(0)
	}
}

func (s *socket) fly(size int64) {
	n, now := s.network, s.network.sched.Now()
	departure := max(now, s.path.busyUntil) + sched.Transfer(size, n.linkOf(s.path).BytesPerSecond)
	s.path.busyUntil = departure
	s.lastArrival = max(s.lastArrival, departure+n.delay(s.path))
	launched, end := s.launched, s.launchedEnding
	n.sched.At(nil, s.lastArrival, func() {
		if departure <= s.vanishedAt {
			s.reached = launched
		} else if end != wasReset {
			return
		}
		if s.reachedEnding = end; s.path.cut {
			n.stats.Blocked++
		}
		s.arrive()
	})
}

// arrive hands the other end all that has reached it, if the way is clear.
func (s *socket) arrive() {
	receiver := s.other
	if s.path.cut || s.network.down[receiver.host] {
		s.retryLater()
		return
	}
	if s.network.sched.Tracing() {
		s.network.sched.Tracef("network", "%s > %s: %d bytes%s", s.address, receiver.address,
			s.reached-s.arrived, [...]string{"", ", hang-up", ", reset"}[s.reachedEnding])
	}
	s.arrived = s.reached
	receiver.sawHangUp = receiver.sawHangUp || s.reachedEnding == hungUp
	receiver.sawReset = receiver.sawReset || s.reachedEnding == wasReset
	if !receiver.closed {
		receiver.notify()
	} else if len(receiver.unread()) > 0 && !receiver.mute {
		receiver.end(wasReset)
	}
}

func (s *socket) retryLater() {
	if !s.stuck {
		s.stuck = true
		s.network.stuck = append(s.network.stuck, s)
	}
}

// unread is what has arrived at this end. It is valid until the other end next writes.
func (s *socket) unread() []byte {
	if s.other == nil {
		return nil
	}
	return s.other.outgoing.Bytes()[:s.other.arrived-s.other.consumed]
}

// consume drops the first bytes of unread.
func (s *socket) consume(count int) {
	s.other.outgoing.Next(count)
	s.other.consumed += int64(count)
	s.acknowledge()
}

// acknowledge opens the other end's window by what this end has consumed.
func (s *socket) acknowledge() {
	sender := s.other
	if s.path.cut {
		s.retryLater()
		return
	}
	sender.credited = sender.consumed
	sender.launch()
	if sender.wantsRoom {
		sender.wantsRoom = false
		sender.notifySoon(0)
	}
}

func (s *socket) notifySoon(d time.Duration) {
	s.network.sched.After(nil, d, func() {
		if !s.closed {
			s.notify()
		}
	})
}

func (s *socket) end(how ending) {
	s.wanted = max(s.wanted, how)
	s.launch()
}

// close hangs up after what was written. As in TCP, input that was never read draws a reset.
func (s *socket) close() {
	s.closed = true
	if s.end(hungUp); len(s.unread()) > 0 {
		s.end(wasReset)
	}
}

// vanish closes without telling the other end. What has not left the host yet never does.
func (s *socket) vanish() {
	s.network.stats.HalfOpen++
	s.closed, s.written, s.vanishedAt = true, s.launched, s.network.sched.Now()
	if len(s.unread()) > 0 {
		s.other.retryLater()
	}
}

// sever breaks the connection from outside, as a router would.
func (s *socket) sever() {
	s.network.stats.Resets++
	s.network.sched.Tracef("network", "FAULT reset between %s and %s", s.address, s.other.address)
	s.end(wasReset)
	s.other.end(wasReset)
}
