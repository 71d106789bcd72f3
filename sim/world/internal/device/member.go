package device

import (
	"slices"
	"time"

	"github.com/sluice/sluice/sim/world/internal/sched"
)

type health int

const (
	healthy health = iota
	failed
	rebuilding
)

// member is one drive. Its queue is kept as the times at which its parts fall idle, so a
// request costs no event of its own.
type member struct {
	health health
	// lanes has one entry for each request that the drive can serve at once.
	lanes []time.Duration
	// channel is shared by the lanes, and is what limits bandwidth.
	channel time.Duration
	// head is where the last request ended.
	head int64
	// rebuiltBytes is the progress of a rebuild.
	rebuiltBytes int64
}

// span is a run of bytes on the array or on a member.
type span struct{ offset, bytes int64 }

func (s span) end() int64 { return s.offset + s.bytes }

// serve queues one request and returns when it will finish.
func (m *member) serve(now, latency, transfer time.Duration) time.Duration {
	start, lane := max(now, m.channel), -1
	if len(m.lanes) > 0 {
		lane = slices.Index(m.lanes, slices.Min(m.lanes))
		start = max(start, m.lanes[lane])
	}
	m.channel = start + transfer
	finish := m.channel + latency
	if lane >= 0 {
		m.lanes[lane] = finish
	}
	return finish
}

func (a *Array) readMember(m *member, part span) time.Duration {
	a.stats.MemberReads++
	a.stats.MemberBytesRead += part.bytes
	return a.move(m, part, a.profile.Read, a.profile.ReadBytesPerSecond)
}

func (a *Array) writeMember(m *member, part span) time.Duration {
	a.stats.MemberWrites++
	a.stats.MemberBytesWritten += part.bytes
	return a.move(m, part, a.profile.Write, a.profile.WriteBytesPerSecond)
}

func (a *Array) move(m *member, part span, latency time.Duration, bytesPerSecond int64) time.Duration {
	if part.offset != m.head {
		latency += a.profile.Seek
	}
	m.head = part.end()
	return m.serve(a.sched.Now(), a.Jitter(latency), sched.Transfer(part.bytes, bytesPerSecond))
}

// Jitter draws a latency with the given mean.
func (a *Array) Jitter(mean time.Duration) time.Duration {
	tail := time.Duration(float64(mean) * a.profile.Jitter)
	return sched.Delay{Least: mean - tail, Tail: tail}.Draw(a.random)
}
