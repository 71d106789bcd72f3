package partition

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// producersKept is how many producers a partition remembers however short memory is.
const producersKept = 4

// Why an append fails, beside the errors of packages batch, producer, source and store.
var (
	ErrTimestamp = errors.New("a timestamp is out of range")
	// ErrCeiling passes once the master has answered.
	ErrCeiling = errors.New("the partition has used all the offsets that the master has granted")
	// ErrTierBehind passes once the tier has caught up.
	ErrTierBehind = errors.New("too many batches are waiting for the tier")
	// ErrUncertain means that the batch may or may not be there after a restart.
	ErrUncertain = errors.New("the batch may or may not have been stored")
)

var markRefusedFull = cover.New("partition: a full disk refuses a batch")

// Append is one batch on its way into a partition.
type Append struct {
	Batch     batch.Checked
	Acks      int16
	Sender    Sender
	partition *Partition
}

// Sender hears of one Append: first Taken, then Settled, each once and perhaps at once.
type Sender interface {
	// Taken means that the batch's memory is no longer needed.
	Taken()
	Settled(Receipt, error)
}

// Receipt says where a batch went.
type Receipt struct {
	Base meta.Offset
	// Time is the broker's timestamp, or batch.NoTimestamp if the producer's stand.
	Time meta.Timestamp
}

// Append stores a batch, after any that are already waiting for room.
func (p *Partition) Append(a *Append) {
	a.partition = p
	p.log.enqueue(a)
}

// take gives the batch its offsets and copies it into the store, or returns why not.
func (p *Partition) take(a *Append) error {
	if err := p.checkWritable(); err != nil {
		return err
	}
	b, settings, now := a.Batch.Batch, p.topic.settings, p.log.set.wall()
	if err := checkLimits(a.Batch, settings, now); err != nil {
		return err
	}
	level := settings.AckLevel(a.Acks)
	if set := p.log.set; level == setting.Tier && (set.tier == nil || set.tierWaits >= set.tierWaitsMax()) {
		return ErrTierBehind
	}
	original, err := p.producers.Check(b, producer.History{Virgin: p.next == 0, Resume: p.placement.Resumed, Gaps: p.placement.Gaps})
	if err != nil {
		return err
	}
	if original != nil {
		// It waits in line behind the original, for the level that this retry asks for.
		a.Sender.Taken()
		p.await(pending{sender: a.Sender, receipt: Receipt{original.Base, batch.NoTimestamp}, ticket: p.last, level: level})
		return nil
	}
	end := p.next + meta.Offset(b.Count())
	if p.raiseCeiling(end); end > p.placement.Ceiling {
		return ErrCeiling
	}
	if err := p.log.room(frame.EntryBytes(len(b)) + frame.EntryBytes(reservationBytesMax)); err != nil {
		return err
	}
	if p.unflushed += int64(b.Count()); p.unflushed >= settings.FlushRecords || level >= setting.Synced {
		p.unflushed, level = 0, max(level, setting.Synced)
	} else {
		p.reserve(end, now)
	}
	receipt := p.write(b, a.Batch.Summary, now)
	waiting := pending{sender: a.Sender, receipt: receipt, ticket: p.last, level: level, end: end, records: int64(b.Count()), bytes: len(b)}
	a.Sender.Taken()
	p.await(waiting)
	return nil
}

// checkWritable gives why the partition takes no batch now, whatever that holds.
func (p *Partition) checkWritable() error {
	s := p.log.set
	switch {
	case p.closed || p.log.closed || p.upload.moving:
		return source.ErrClosed
	case p.topic.archived:
		return ErrArchived
	case s.mode == meta.ReadOnly:
		return cmp.Or(s.fence, ErrReadOnly)
	case p.topic.patience < meta.Forever && s.config.Lapsed() >= p.topic.patience:
		markNoLease.Hit()
		return errNoLease
	}
	return s.fence
}

func checkLimits(b batch.Checked, settings *setting.Topic, now meta.Timestamp) error {
	switch {
	case int64(len(b.Batch)) > settings.BatchBytesMax:
		return fmt.Errorf("%w: it has %d bytes, and the topic's max.message.bytes is %d", batch.ErrTooLarge, len(b.Batch), settings.BatchBytesMax)
	case settings.AppendTime || b.MinTime == math.MaxInt64 && b.MaxTime() == batch.NoTimestamp:
		return nil
	case b.MaxTime() > now && int64(b.MaxTime()-now) > settings.TimestampAfterMillis:
		return fmt.Errorf("%w: %d is more than message.timestamp.after.max.ms ahead of the broker's clock", ErrTimestamp, b.MaxTime())
	case settings.TimestampBeforeMillis < math.MaxInt64 && b.MinTime < now-meta.Timestamp(settings.TimestampBeforeMillis):
		return fmt.Errorf("%w: %d is more than message.timestamp.before.max.ms behind the broker's clock", ErrTimestamp, b.MinTime)
	}
	return nil
}

func (p *Partition) write(b batch.Batch, summary batch.Summary, now meta.Timestamp) Receipt {
	l, settings := p.log, p.topic.settings
	receipt := Receipt{Base: p.next, Time: batch.NoTimestamp}
	b.Place(p.next, p.placement.Current().Epoch)
	if settings.AppendTime {
		b.SetTime(now, true)
		receipt.Time = now
	}
	stored := frame.Entry{Kind: frame.Batch, Size: len(b), Key: p.Key, Time: now, Before: p.Bytes, Summary: summary}
	ticket, position := l.store.Append(stored, b, int64(b.Count()))
	if interval, limited := settings.FlushInterval(); limited {
		l.store.SyncWithin(interval)
	}

	known := p.producers.Len()
	l.index.Add(p.Key, p.add(b, stored, position))
	if p.producers.Len() > max(known, producersKept) && l.set.producers >= l.set.producersMax {
		p.producers.ForgetOldest()
	}
	l.set.producers += p.producers.Len() - known
	p.next, p.last = p.state.End, ticket
	if l.set.tier != nil {
		l.set.tier.Uploader.Arrived(len(b))
	}
	return receipt
}

// IsPassing reports whether an open partition has refused a batch that it may take later.
func IsPassing(cause error) bool {
	return errors.Is(cause, store.ErrFull) || errors.Is(cause, ErrCeiling) || errors.Is(cause, ErrTierBehind) || errors.Is(cause, ErrReadOnly) ||
		errors.Is(cause, errNoLease)
}

func (p *Partition) refuse(a *Append, cause error) {
	if errors.Is(cause, store.ErrFull) {
		markRefusedFull.Hit()
	}
	if IsPassing(cause) {
		p.producers.Refuse(a.Batch.Batch)
	}
	a.Sender.Taken()
	a.Sender.Settled(Receipt{}, cause)
}

// raiseCeiling asks for a higher ceiling once half the room below it is used.
func (p *Partition) raiseCeiling(end meta.Offset) {
	if p.raising || p.placement.Ceiling-end > meta.CeilingSpan/2 {
		return
	}
	p.raising = true
	p.log.set.master.Propose(meta.Command{RaiseCeiling: []meta.Mark{{Key: p.Key, Offset: end}}}, func(meta.Result, error) {
		p.raising = false // After a failure the next batch asks again.
	})
}
