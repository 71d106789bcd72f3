package partition

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

const (
	reservationBytesMax = 2 * binary.MaxVarintLen64
	// A reservation is renewed when half is used, and sized so that this takes about
	// renewalPeriod. That is far longer than a sync is ever put off, so acks do not wait for it.
	renewalPeriod = 5 * time.Second
	spanMin       = 1 << 12
	spanMax       = 1 << 28
	// idleAfter is when a partition gives its reservation back, after which a crash costs it nothing.
	idleAfter = 5 * time.Second
)

var markGivenBack = cover.New("partition: an idle reservation is given back")

// renewal is the progress of a partition's latest reservation.
type renewal struct {
	// safe is the limit of the last reservation that is known to be synced.
	safe   meta.Offset
	ticket *store.Ticket
	span   meta.Offset
	// made is when the reservation was made, and used when a batch last relied on it.
	made, used env.Instant
}

func (p *Partition) isReserved(end meta.Offset) bool {
	if p.renewal.ticket.Reached(setting.Synced) {
		p.renewal.safe, p.renewal.ticket = p.reservation.limit, nil
	}
	return end <= p.renewal.safe
}

// reserve makes sure that a reservation that reaches well past end is on its way to the disk.
func (p *Partition) reserve(end meta.Offset, wall meta.Timestamp) {
	l, renewal := p.log, &p.renewal
	now := l.set.env.Clock.Now()
	renewal.used = now
	if p.reservation.limit > 0 && (end+renewal.span/2 <= p.reservation.limit || p.reservation.limit == p.placement.Ceiling) {
		return
	}
	switch lasted := now.Sub(renewal.made); {
	case p.reservation.limit == 0:
		l.reserving = append(l.reserving, p)
		l.armSweep()
		renewal.span /= 2
	case lasted < renewalPeriod/2:
		renewal.span *= 4
	case lasted > 2*renewalPeriod:
		renewal.span /= 2
	}
	renewal.span, renewal.made = min(max(renewal.span, spanMin, 4*(end-p.next)), spanMax), now
	p.isReserved(end) // Take note of the last one before its ticket is replaced.
	p.record(reservation{limit: min(end+renewal.span, p.placement.Ceiling), atRisk: l.store.Tuning().Cap.Records}, wall)
}

func (p *Partition) record(r reservation, wall meta.Timestamp) {
	var w wire.Writer
	r.encode(&w)
	p.reservation = r
	p.renewal.ticket, _ = p.log.store.Append(frame.Entry{Kind: frame.Reservation, Key: p.Key, Time: wall}, w.Record(), 0)
}

// giveBack ends the reservations of the chosen partitions. The entry that says so comes after
// their batches in the log, so if it survives a crash then so do they.
func (l *log) giveBack(chosen func(*Partition) bool) {
	if !slices.ContainsFunc(l.reserving, chosen) {
		return
	}
	if !l.store.Fits(l.givingBackBytes()) {
		_ = l.store.Roll() // If it cannot, see below.
	}
	wall, fits := l.set.wall(), l.store.Fits(l.givingBackBytes())
	l.reserving = slices.DeleteFunc(l.reserving, func(p *Partition) bool {
		if p.closed || !chosen(p) {
			return p.closed
		}
		p.renewal.safe = 0
		if !fits {
			// It stays open on disk, which costs only a needless entry in the ledger. Nothing
			// more may rely on it, since it may no longer state what is at risk.
			p.reservation, p.renewal.ticket = reservation{}, nil
			return true
		}
		p.record(reservation{}, wall)
		l.store.Await(p.renewal.ticket, setting.Synced)
		return true
	})
}

func (l *log) givingBackBytes() int { return len(l.reserving) * frame.EntryBytes(reservationBytesMax) }

func (l *log) armSweep() {
	if l.sweepTimerIsSet || len(l.reserving) == 0 {
		return
	}
	l.sweepTimerIsSet = true
	clock := l.set.env.Clock
	clock.After(idleAfter/2, func() {
		l.sweepTimerIsSet = false
		now := clock.Now()
		before := len(l.reserving)
		if l.giveBack(func(p *Partition) bool { return now.Sub(p.renewal.used) >= idleAfter }); len(l.reserving) < before {
			markGivenBack.Hit()
		}
		l.armSweep()
	})
}
