package partition

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// strideBytesMax is how much of other partitions' data is cheaper to read than to skip.
	strideBytesMax = 16 * units.KiB
	// A read takes at most this much from the disk, or twice the size of its batches.
	diskBytesMin = 2 * units.MiB
	spansMax     = 128
	// memoryPause is how long a read that must have memory waits before it asks again.
	memoryPause = 5 * time.Millisecond
	// A batch that cannot be read is given up as lost only after this many tries over this
	// long, while the rest of the disk works. An entry in the ledger cannot be taken back.
	unreadableTries = 8
	unreadableFor   = 10 * time.Second
)

var (
	markDiskRead   = cover.New("partition: a read goes to the disk")
	markSpoiled    = cover.New("partition: a read finds a corrupt batch")
	markUnreadable = cover.New("partition: a batch on a bad sector is given up")
)

// span is one read from the disk.
type span struct {
	start, end frame.Position
	entries    []index.Entry
	buffer     []byte
	err        error
}

// suspect is the batch that last failed to be read.
type suspect struct {
	position frame.Position
	since    env.Instant
	tries    int
}

// load gives as many of the entries as it can. Spoiled means that the first is lost for good.
func (p *Partition) load(t *env.Task, entries []index.Entry, reply *source.Reply) (records source.Records, spoiled bool, err error) {
	// Other reads may have filled the reply while this one waited for its index.
	for count, used := 0, 0; count < len(entries); count++ {
		if !reply.Allows(used, int(entries[count].Size), units.GiB) {
			entries = entries[:count]
			break
		}
		used += int(entries[count].Size)
	}
	if records, cached := p.fromCache(entries, reply); cached {
		return records, false, nil
	}
	markDiskRead.Hit()
	spans := p.plan(entries, reply)
	if len(spans) == 0 {
		return source.Records{More: true}, false, nil
	}
	if records = p.readSpans(t, spans); records.Bytes > 0 {
		return records, false, nil
	}
	// Try the first batch alone: the fault may have been in a neighbour's block, or on the way.
	alone := newSpan(entries[:1])
	alone.buffer = spans[0].buffer[:alone.end-alone.start]
	spans = []span{alone}
	if records = p.readSpans(t, spans); records.Bytes > 0 {
		return records, false, nil
	}
	if entries[0].Base < p.placement.Tier.Local {
		return source.Records{}, false, errCold
	}
	if _, err := p.readable(entries[0].End() - 1); err != nil {
		return source.Records{}, false, err // It has expired meanwhile, and its segment may be in use again.
	}
	if err := spans[0].err; err != nil {
		return p.unreadable(t, entries[0], err)
	}
	if err := p.log.store.Err(); err != nil {
		// After a failed sync the disk may lack any unsynced batch. Recovery reports what is gone.
		return source.Records{}, false, fmt.Errorf("read from %s: %w", p.log.store, err)
	}
	markSpoiled.Hit()
	return source.Records{}, true, nil
}

func newSpan(entries []index.Entry) span {
	first, last := entries[0], entries[len(entries)-1]
	segment := first.Position.Segment()
	return span{entries: entries, start: frame.At(segment, env.RoundDown(first.Position.Offset())),
		end: frame.At(segment, env.RoundUp(last.Position.Offset()+int64(frame.EntryBytes(int(last.Size)))))}
}

// plan groups the entries that are not in memory into spans, and gives those a buffer.
func (p *Partition) plan(entries []index.Entry, reply *source.Reply) []span {
	for limit := min(max(diskBytesMin, 2*bytesOf(entries)), reply.BufferBytesMax()); ; {
		spans, size, count := p.group(entries, limit)
		buffer := reply.Buffer(size)
		if buffer == nil && count == 1 {
			return nil
		}
		if buffer == nil {
			limit = size / 2
			continue
		}
		for i := range spans {
			length := spans[i].end - spans[i].start
			spans[i].buffer, buffer = buffer[:length], buffer[length:]
		}
		reply.Claim(bytesOf(entries[:count]))
		return spans
	}
}

func (p *Partition) group(entries []index.Entry, limit int) (spans []span, size, count int) {
	for ; count < len(entries); count++ {
		next, last := newSpan(entries[count:count+1]), len(spans)-1
		joins := last >= 0 && next.start <= spans[last].end.Add(strideBytesMax)
		grows := int(next.end - next.start)
		if joins {
			grows = int(next.end - spans[last].end)
		}
		if last >= 0 {
			cached, _ := p.log.store.Cached(entries[count].Position, frame.EntryHeaderBytes)
			if cached != nil || size+grows > limit || !joins && len(spans) == spansMax {
				break
			}
		}
		if size += grows; joins {
			spans[last].end, spans[last].entries = next.end, spans[last].entries[:len(spans[last].entries)+1]
		} else {
			spans = append(spans, next)
		}
	}
	return spans, size, count
}

// readSpans gives the batches before the first that cannot be read or is not what it should be.
func (p *Partition) readSpans(t *env.Task, spans []span) (records source.Records) {
	t.Wait(func(wake func()) {
		left := len(spans)
		for i := range spans {
			p.log.store.Read(spans[i].buffer, spans[i].start, func(err error) {
				spans[i].err = err
				if left--; left == 0 {
					wake()
				}
			})
		}
	})
	var batches [][]byte
	store, key := p.log.store.ID(), p.Key
	t.Work(p.log.set.env.Workers, func() { batches = verify(spans, store, key) })
	for _, s := range spans {
		for _, entry := range s.entries {
			// Another read may have found it corrupt meanwhile, from the other half of a mirror.
			if _, lost := p.placement.GapAt(entry.End() - 1); lost || len(records.Parts) == len(batches) {
				return records
			}
			p.give(&records, entry, batches[len(records.Parts)])
			p.log.directory.readFailures = 0
		}
	}
	return records
}

func verify(spans []span, store meta.StoreID, key meta.Key) (batches [][]byte) {
	for _, s := range spans {
		for _, entry := range s.entries {
			if s.err != nil {
				return batches
			}
			stored, payload, ok := frame.ReadEntry(s.buffer[entry.Position-s.start:], store, entry.Position)
			b := batch.Batch(payload)
			if !ok || stored.Kind != frame.Batch || stored.Key != key || b.Base() != entry.Base || len(b) != int(entry.Size) || !b.Intact() {
				return batches
			}
			batches = append(batches, payload)
		}
	}
	return batches
}

func (p *Partition) unreadable(t *env.Task, entry index.Entry, cause error) (source.Records, bool, error) {
	if errors.Is(cause, env.ErrNotFound) || p.log.store.Probe(t) != nil {
		p.suspect = suspect{}
		return source.Records{}, false, p.readFailed(t, cause)
	}
	now := p.log.set.env.Clock.Now()
	if p.suspect.position != entry.Position && (p.suspect.tries == 0 || now.Sub(p.suspect.since) > 3*unreadableFor) {
		p.suspect = suspect{position: entry.Position, since: now}
	}
	if p.suspect.position == entry.Position {
		p.suspect.tries++
		if p.suspect.tries >= unreadableTries && now.Sub(p.suspect.since) >= unreadableFor {
			markUnreadable.Hit()
			p.suspect = suspect{}
			return source.Records{}, true, nil
		}
	}
	return source.Records{}, false, p.readFailed(t, cause)
}

// readFailed counts a failure against the directory, unless the rest of the disk can be read.
func (p *Partition) readFailed(t *env.Task, cause error) error {
	if p.closed {
		return source.ErrClosed
	}
	if !errors.Is(cause, env.ErrNotFound) && p.log.store.Probe(t) != nil {
		p.log.directory.readFailed(cause)
	}
	return fmt.Errorf("read from %s: %w", p.log.store, cause)
}

// report enters a loss in the ledger before any reader is taken past it.
func (p *Partition) report(t *env.Task, loss meta.Loss) error {
	if p.closed || accounted(p.placement, loss) {
		return nil
	}
	p.log.set.env.Log.Error("stored records are damaged: see sluice losses", "topic", p.topic.record.Name, "partition", p.Key.Index,
		"first_offset", loss.Offsets.First, "last_offset", loss.Offsets.Last, "cause", loss.Cause, "directory", p.log.directory.disk.Name())
	err := p.log.set.propose(t, meta.Command{Report: []meta.Loss{loss}})
	if err == nil { // Otherwise a fetch that waits would come straight back to the same damage.
		if p.watchers.Notify(0); p.listed {
			p.log.schedule() // An ack may be waiting for the upload of what is now lost.
		}
	}
	return err
}
