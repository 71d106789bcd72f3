// Package partition turns stores into Kafka's partitions. It gives batches their offsets,
// decides when each may be acknowledged and shown, reads them back, and accounts for any that
// are lost.
//
// Its promise is that an offset is never used twice. A batch is acknowledged or shown only if
// it is synced, or lies within a reservation that is. After a crash a partition resumes beyond
// its reservation, and the offsets between are entered in the ledger.
package partition

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
)

// Partition is one open partition.
type Partition struct {
	state
	log       *log
	topic     *topic
	placement *meta.Partition
	// epoch is the one in which it was opened.
	epoch  meta.Epoch
	closed bool

	// next is the offset of the next record. It lies beyond the state's End after a gap.
	next meta.Offset
	// visible follows the last batch that consumers may see.
	visible meta.Offset
	// pending holds the batches that are not yet visible. The first acked have been acknowledged.
	pending []pending
	acked   int
	// listed means that the partition is on its log's waiting list.
	listed bool
	// last follows the latest batch to the disk.
	last *store.Ticket
	// unflushed counts records towards the topic's flush.messages.
	unflushed int64
	raising   bool

	// seasoned was the end at the last sweep. Records stay for at least one sweep whatever
	// their timestamps, so that old logs that are sent again can still be read.
	seasoned        meta.Offset
	head, localHead head

	renewal renewal
	upload  upload
	doubts  doubts
	suspect suspect
	// passedOver means that its next read from the disk is made alone.
	passedOver bool
	watchers   source.Watchers
}

var _ source.Source = (*Partition)(nil)

// stretch is the offsets from base up to end.
type stretch struct{ base, end meta.Offset }

func (s stretch) holds(offset meta.Offset) bool { return s.base <= offset && offset < s.end }

func openPartition(l *log, t *topic, from *state) *Partition {
	placement := t.record.Partitions[from.Key.Index]
	from.adopt(placement.Tier)
	p := &Partition{state: *from, log: l, topic: t, placement: placement, epoch: placement.Current().Epoch, visible: from.End,
		next: placement.FirstKept(max(from.End, placement.Current().Resume)), head: head{start: -1}, localHead: head{start: -1}}
	p.upload = upload{secured: placement.Tier.Local, rolled: [2]meta.Offset{from.End, from.End}}
	if from.patchy && placement.Tier.End > placement.Tier.Local {
		p.doubts.below = placement.Tier.End
		p.unwant(placement.Tier.End)
	}
	if placement.Tier.Unsecured {
		p.upload.secured = 0
	}
	if t.settings.NeedsTier() && l.set.tier != nil {
		if p.upload.withheld, p.upload.needed = from.End, from.End; p.Needed() {
			l.set.tier.Uploader.Hurry()
		}
	}
	// Recovery has moved next beyond any reservation, which is then void.
	p.reservation = reservation{}
	t.partitions[from.Key.Index] = p
	l.set.producers += p.producers.Len()
	return p
}

// close fails whatever still waits, and leaves the partition's state as it is.
func (p *Partition) close(cause error) {
	p.closed = true
	p.failPending(cause)
	p.topic.partitions[p.Key.Index] = nil
	p.log.set.producers -= p.producers.Len()
	p.watchers.Notify(0)
}

// Placement is the master's record of the partition.
func (p *Partition) Placement() *meta.Partition { return p.placement }

// Watchers are told when records become visible, the start moves or the partition closes.
func (p *Partition) Watchers() *source.Watchers { return &p.watchers }

// Settings are those of the partition's topic.
func (p *Partition) Settings() *setting.Topic { return p.topic.settings }

// End follows the last record that can be read. It stays before a gap until a record has
// arrived beyond that, so that there is always something to fetch below it.
func (p *Partition) End() meta.Offset {
	end := p.visible
	if gap, lost := p.placement.GapAt(end - 1); lost {
		end = gap.First
	}
	return max(end, p.placement.Start)
}

// Watermark is End.
func (p *Partition) Watermark() meta.Offset { return p.End() }

// Tail is End.
func (p *Partition) Tail(*env.Task) (meta.Offset, error) { return p.End(), nil }

// Resumable moves an offset that lies in a gap at the end of the log back to that end. Some
// clients take a committed offset beyond the end for a reason to start again from nothing.
func (p *Partition) Resumable(offset meta.Offset) meta.Offset {
	if _, lost := p.placement.GapAt(offset - 1); lost {
		return min(offset, p.End())
	}
	return offset
}
