package store

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/setting"
)

const (
	// witnessDelay is how long a store is idle before it gives its last data a witness.
	witnessDelay = time.Second
	// awaitedAgeMax is the longest that any policy can keep an ack waiting for a write.
	awaitedAgeMax = time.Second
)

// reason is a set of causes for a sync.
type reason uint8

const (
	forPolicy reason = 1 << iota
	forAck
	forCap
	forStore
)

// Await tells the store that something waits for the ticket to reach level.
func (s *Store) Await(ticket *Ticket, level setting.Level) {
	switch {
	case ticket.Reached(level):
	case level == setting.Synced:
		s.want(ticket, forAck)
	case s.lastAwaited == nil || ticket.start > s.lastAwaited.start:
		s.lastAwaited = ticket
		s.schedule()
	}
}

// SyncWithin has a sync of all that is in the store begin after d at the latest.
func (s *Store) SyncWithin(d time.Duration) {
	if by := s.env.Clock.Now().Add(d); s.syncBy == 0 || by < s.syncBy {
		s.syncBy = by
		s.schedule()
	}
}

// want commits the store to writing and syncing a frame.
func (s *Store) want(f *Ticket, why reason) {
	if f.start < s.syncMark || f.wanted&why == why {
		return
	}
	f.wanted |= why
	if f.level == setting.Written {
		s.syncDue |= why
	}
	if s.lastWanted == nil || f.start > s.lastWanted.start {
		s.lastWanted = f
	}
	s.schedule()
}

func (s *Store) wantAll(why reason) {
	if len(s.frames) > 0 {
		s.want(s.frames[len(s.frames)-1], why)
	}
}

// schedule has the store act once the loop has handled the events in hand, so that entries
// that arrive together are written together.
func (s *Store) schedule() {
	if !s.scheduled && s.owner != nil {
		s.scheduled = true
		s.env.Clock.After(0, s.act)
	}
}

// act asks the policy, adds what the store's own promises demand, and starts the I/O.
func (s *Store) act() {
	defer func() { s.scheduled = false }() // Whatever is wanted meanwhile is acted on below.
	if s.err != nil {
		return
	}
	status := s.status()
	decision := s.config.Policy.Decide(status)
	s.align = max(0, env.RoundDown(decision.Align))
	if decision.Wake > 0 {
		s.wakeAt(status.Now.Add(decision.Wake))
	}
	switch {
	case decision.Sync && s.align == 0:
		s.wantAll(forPolicy)
	case decision.Sync && s.written > 0:
		s.want(s.frames[s.written-1], forPolicy)
	}
	s.enforce(status)

	overdue := status.Awaited && s.elapsed(status.Buffered.Since.Add(awaitedAgeMax), status.Now)
	full := s.starved || status.Buffered.Bytes >= s.config.BufferBytes
	wanted := s.lastWanted.reachesPast(s.issued)
	if !s.writing && (decision.Write || overdue || full || wanted) {
		s.write(overdue, full)
	}
	if !s.syncing && s.syncDue != 0 {
		s.sync()
	}
}

func (s *Store) enforce(status flush.Status) {
	limit, now := status.Cap, status.Now
	atCap := s.exposed.Bytes > 0 && (s.exposed.Records >= limit.Records || s.exposed.Bytes >= limit.Bytes)
	if atCap && !s.syncing || status.Unsynced.Bytes > 0 && s.elapsed(status.Unsynced.Since.Add(limit.Age/2), now) {
		s.wantAll(forCap)
	}
	if s.syncBy != 0 && s.elapsed(s.syncBy, now) {
		s.syncBy = 0
		s.wantAll(forPolicy)
	}
	if s.unwitnessed && len(s.frames) == 0 && s.elapsed(s.syncedAt.Add(witnessDelay), now) {
		s.witness()
	}
}

func (s *Store) status() flush.Status {
	buffered := s.buffered()
	return flush.Status{
		Now:      s.env.Clock.Now(),
		Buffered: buffered, Unsynced: s.loadFrom(s.covered), Exposed: s.exposed, Arrived: s.arrived,
		Cap:     s.Limit(),
		Awaited: s.lastAwaited.reachesPast(s.issued) && buffered.Bytes > 0,
		Writing: s.writing, Syncing: s.syncing,
		WriteLatency: s.writeLatency, SyncLatency: s.syncLatency,
		BufferBytes: s.config.BufferBytes,
		Array:       s.config.Disk.Array(),
	}
}

// elapsed reports whether deadline has come, and if not, has the store act again then.
func (s *Store) elapsed(deadline, now env.Instant) bool {
	if now < deadline {
		s.wakeAt(deadline)
	}
	return now >= deadline
}

// wakeAt leaves an earlier timer alone. Acting too early is harmless, and far cheaper than
// setting a timer for each arrival.
func (s *Store) wakeAt(at env.Instant) {
	if s.timer != nil && s.timerAt <= at {
		return
	}
	s.stopTimer()
	s.timerAt = at
	s.timer = s.env.Clock.After(at.Sub(s.env.Clock.Now()), func() {
		s.timer = nil
		s.schedule()
	})
}

func (s *Store) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}
