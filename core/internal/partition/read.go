package partition

import (
	"errors"
	"math"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// batchesPerReadMax bounds the work and the bookkeeping of one read of tiny batches.
const batchesPerReadMax = 8192

var (
	markCopied  = cover.New("partition: a read copies because too much of the cache is pinned")
	markMissing = cover.New("partition: a read finds offsets missing from the index")
)

// Read serves from the tail cache without copying, and otherwise from the disk or the tier.
func (p *Partition) Read(offset meta.Offset, limit int, reply *source.Reply, done func(source.Records, error)) {
	from, err := p.placement.FirstKept(offset), p.CheckRead(offset)
	if err != nil || from >= p.visible {
		done(source.Records{}, err)
		return
	}
	if recent := p.log.index.Recent(p.Key, from); len(recent) > 0 {
		pick := p.newPick(from, p.visible, limit, reply)
		count := 0
		for count < len(recent) && pick.accepts(recent[count]) {
			count++
		}
		if records, cached := p.fromCache(recent[:count], reply); cached {
			done(records, nil)
			return
		}
	}
	if tier := p.log.set.tier; p.onlyInTier(from) || tier != nil && tier.Cold.Holds(p.Key, from) {
		done(p.readCold(from, limit, reply))
		return
	}
	p.log.gather(reply, read{order{partition: p, limit: limit}, offset, done})
}

// CheckRead gives the error that a Read at offset would give at once.
func (p *Partition) CheckRead(offset meta.Offset) error {
	_, err := p.readable(offset)
	if err == nil && p.log.set.mode == meta.WriteOnly {
		return errWriteOnly
	}
	return err
}

// readable gives the first offset from offset on that is not in the ledger. What is in the
// ledger is never served, even if a later read of the disk happens to succeed.
func (p *Partition) readable(offset meta.Offset) (meta.Offset, error) {
	from := p.placement.FirstKept(offset)
	switch {
	case p.closed:
		return 0, source.ErrClosed
	case offset < p.placement.Start || offset > p.next:
		return 0, source.ErrOutOfRange
	case from >= p.placement.Tier.End && p.log.directory.readErr != nil:
		return 0, p.log.directory.readErr
	}
	return from, nil
}

// readLocal gives batches below stop with their entries, or errCold. With spare set, it also
// leaves to the tier what lags too far.
func (p *Partition) readLocal(t *env.Task, offset, stop meta.Offset, limit int, reply *source.Reply, spare bool) ([]index.Entry, source.Records, error) {
	for {
		from, err := p.readable(offset)
		if err != nil || from >= stop {
			return nil, source.Records{}, err
		}
		if p.onlyInTier(from) {
			return nil, source.Records{}, errCold
		}
		entries, next, err := p.locate(t, from, new(p.newPick(from, stop, limit, reply)))
		var loss meta.Loss
		switch {
		case err != nil:
			return nil, source.Records{}, p.localFailed(stretch{from, from + 1}, p.readFailed(t, err))
		case next.Base > from:
			markMissing.Hit()
			loss = damage(p.Key, from, next.Base, p.arrivedBefore(t, from, next), next.Arrived)
		case spare && p.lagsFor(reply, next):
			return nil, source.Records{}, errCold
		default:
			records, spoiled, err := p.load(t, entries, limit, reply)
			if !spoiled {
				return entries, records, p.localFailed(stretch{from, next.End()}, err)
			}
			loss = damage(p.Key, next.Base, next.End(), next.Arrived, next.Arrived)
		}
		if !p.doubtLocal(stretch{loss.Offsets.First, loss.Offsets.Last + 1}, false) {
			if err := p.report(t, loss); err != nil {
				return nil, source.Records{}, err
			}
		}
	}
}

// copyOut shows visit the local batches from offset up to stop, as far as limit bytes allow, and
// returns where it got to. A batch is good only until visit returns.
func (p *Partition) copyOut(t *env.Task, offset, stop meta.Offset, limit int, visit func(batch.Batch, index.Entry)) (meta.Offset, error) {
	set := p.log.set
	for taken := 0; ; {
		if offset = p.placement.FirstKept(offset); offset >= stop || taken >= limit {
			return offset, nil
		}
		reply := source.NewReply(set.copies, limit-taken)
		entries, records, err := p.readLocal(t, offset, stop, math.MaxInt, reply, false)
		for i, part := range records.Parts {
			if taken > 0 && taken+len(part) > limit {
				taken = limit
				break
			}
			visit(part, entries[i])
			offset, taken = entries[i].End(), taken+len(part)
		}
		reply.Release()
		switch {
		case errors.Is(err, source.ErrOutOfRange) && offset < p.placement.Start:
		case err != nil:
			return offset, err
		case reply.Starved():
			t.Sleep(set.env.Clock, memoryPause)
		}
	}
}

// arrivedBefore dates the offsets that are missing up to next by the batch before them, since a
// quiet partition may have had them many segments before next.
func (p *Partition) arrivedBefore(t *env.Task, missing meta.Offset, next index.Entry) meta.Timestamp {
	arrived := p.log.index.Began(t, next.Position.Segment())
	if gap, lost := p.placement.GapAt(missing - 1); lost {
		missing = gap.First
	}
	// After a failure the estimate stands.
	_ = p.log.index.Walk(t, p.Key, index.From(max(missing-1, 0)), func(entry index.Entry) bool {
		if entry.End() <= missing {
			arrived = entry.Arrived
		}
		return false
	})
	return arrived
}

func (p *Partition) localFailed(wanted stretch, err error) error {
	if err == nil || p.closed || errors.Is(err, errCold) || errors.Is(err, source.ErrOutOfRange) || !p.doubtLocal(wanted, true) {
		return err
	}
	return errCold
}

// locate returns the batches that pick accepts, and the first batch that reaches past from. If
// there is none, that has the base at which one would have had to end.
func (p *Partition) locate(t *env.Task, from meta.Offset, pick *pick) (entries []index.Entry, next index.Entry, err error) {
	next = index.Entry{Base: pick.stop, Position: frame.At(p.log.store.Active(), 0), Arrived: p.log.set.wall()}
	err = p.log.index.Walk(t, p.Key, index.From(from), func(entry index.Entry) bool {
		if len(entries) == 0 && entry.Base < next.Base {
			next = entry
		}
		if !pick.accepts(entry) {
			return false
		}
		entries = append(entries, entry)
		return true
	})
	return entries, next, err
}

// pick chooses the batches of one read: visible, without a gap, and within the limits.
type pick struct {
	reply        *source.Reply
	next, stop   meta.Offset
	limit        int
	bytes, count int
	// It stops once it has either of these.
	enoughBytes, enoughBatches int
}

func (p *Partition) newPick(from, stop meta.Offset, limit int, reply *source.Reply) pick {
	return pick{reply: reply, next: from, stop: p.stopAfter(from, stop), limit: limit, enoughBytes: math.MaxInt, enoughBatches: batchesPerReadMax}
}

// stopAfter lowers stop to the first gap after from.
func (p *Partition) stopAfter(from, stop meta.Offset) meta.Offset {
	if gap, found := p.placement.GapFrom(from); found {
		return min(stop, gap.First)
	}
	return stop
}

func (k *pick) accepts(entry index.Entry) bool {
	if entry.Base > k.next || entry.Base >= k.stop || k.bytes >= k.enoughBytes || k.count >= k.enoughBatches ||
		!k.reply.Allows(k.bytes, int(entry.Size), k.limit) {
		return false
	}
	k.next, k.bytes, k.count = entry.End(), k.bytes+int(entry.Size), k.count+1
	return true
}

// fromCache takes as many of the entries as are in memory, unless the first is not.
func (p *Partition) fromCache(entries []index.Entry, reply *source.Reply) (records source.Records, cached bool) {
	records.More = true
	for i, entry := range entries {
		data, chunk := p.log.store.Cached(entry.Position.Add(frame.EntryHeaderBytes), int(entry.Size))
		if data == nil && i == 0 {
			return source.Records{}, false
		}
		if data == nil {
			break
		}
		if !reply.HoldsLast(chunk) {
			if !chunk.Pin() {
				p.copyFromCache(entries[i:], reply, &records)
				break
			}
			reply.Hold(chunk)
		}
		p.give(&records, entry, data)
	}
	reply.Claim(records.Bytes)
	return records, true
}

func (p *Partition) copyFromCache(entries []index.Entry, reply *source.Reply, records *source.Records) {
	markCopied.Hit()
	var buffer []byte
	for len(entries) > 0 {
		if buffer = reply.Buffer(bytesOf(entries)); buffer != nil {
			break
		}
		entries = entries[:len(entries)/2]
	}
	for _, entry := range entries {
		data, _ := p.log.store.Cached(entry.Position.Add(frame.EntryHeaderBytes), int(entry.Size))
		if data == nil {
			return
		}
		p.give(records, entry, buffer[:copy(buffer, data)])
		buffer = buffer[len(data):]
	}
}

func (p *Partition) give(records *source.Records, entry index.Entry, data []byte) {
	records.Parts = append(records.Parts, data)
	records.Bytes += len(data)
	records.More = entry.End() < p.End()
}

func bytesOf(entries []index.Entry) (total int) {
	for _, entry := range entries {
		total += int(entry.Size)
	}
	return total
}
