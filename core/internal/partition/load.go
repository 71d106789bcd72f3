package partition

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
)

const (
	// memoryPause is how long a read that must have memory waits before it asks again.
	memoryPause = 5 * time.Millisecond
	// A batch that cannot be read is given up as lost only after this many tries over this
	// long, while the rest of the disk works. An entry in the ledger cannot be taken back.
	unreadableTries = 8
	unreadableFor   = 10 * time.Second
)

var (
	markSpoiled    = cover.New("partition: a read finds a corrupt batch")
	markUnreadable = cover.New("partition: a batch on a bad sector is given up")
)

// suspect is the batch that last failed to be read.
type suspect struct {
	position frame.Position
	since    env.Instant
	tries    int
}

// load gives as many of the entries as it can. Spoiled means that the first is lost for good.
func (p *Partition) load(t *env.Task, entries []index.Entry, limit int, reply *source.Reply) (records source.Records, spoiled bool, err error) {
	entries = fitting(entries, limit, reply)
	if records, cached := p.fromCache(entries, reply); cached {
		return records, false, nil
	}
	o := &order{partition: p, entries: entries, limit: limit}
	h := newHaul(p.log.store, reply, o.items(nil), 1)
	if o.count == 0 {
		return source.Records{More: true}, false, nil
	}
	h.run(t, p.log.set.env.Workers)
	if records = o.records(); records.Bytes > 0 {
		return records, false, nil
	}
	// Try the first batch alone: the fault may have been in a neighbour's block, or on the way.
	_, size := blocksOf(&entries[0])
	first := &h.spans[0]
	h.spans, first.buffer, first.items, o.batches = h.spans[:1], first.buffer[:size], first.items[:1], nil
	h.run(t, p.log.set.env.Workers)
	if records = o.records(); records.Bytes > 0 {
		return records, false, nil
	}
	reply.Unclaim(o.bytes)
	if entries[0].Base < p.placement.Tier.Local {
		return source.Records{}, false, errCold
	}
	if _, err := p.readable(entries[0].End() - 1); err != nil {
		return source.Records{}, false, err // It has expired meanwhile, and its segment may be in use again.
	}
	if err := first.err; err != nil {
		return p.unreadable(t, entries[0], err)
	}
	if err := p.log.store.Err(); err != nil {
		// After a failed sync the disk may lack any unsynced batch. Recovery reports what is gone.
		return source.Records{}, false, fmt.Errorf("read from %s: %w", p.log.store, err)
	}
	markSpoiled.Hit()
	return source.Records{}, true, nil
}

// fitting leaves out the entries for which other reads have taken the room, while this one waited
// for its index.
func fitting(entries []index.Entry, limit int, reply *source.Reply) []index.Entry {
	for count, used := 0, 0; count < len(entries); count++ {
		if !reply.Allows(used, int(entries[count].Size), limit) {
			return entries[:count]
		}
		used += int(entries[count].Size)
	}
	return entries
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
