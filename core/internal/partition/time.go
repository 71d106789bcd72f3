package partition

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// memoryPause is how long a lookup waits before it asks for memory again.
const memoryPause = 5 * time.Millisecond

// FirstAt finds the first record whose timestamp is at least time.
func (p *Partition) FirstAt(t *env.Task, time meta.Timestamp) (found batch.Found, ok bool, err error) {
	for from := p.placement.Start; !ok; {
		entry, exists, err := p.first(t, index.Bound{Offset: max(from, p.placement.Start), Time: time})
		if err != nil || !exists {
			return batch.Found{}, false, err
		}
		if found, ok, err = p.searchBatch(t, entry, time); err != nil {
			return batch.Found{}, false, err
		}
		from = entry.End()
	}
	return found, true, nil
}

// Latest finds the first record that has the highest timestamp.
func (p *Partition) Latest(t *env.Task) (found batch.Found, ok bool, err error) {
	if found, ok, err = p.FirstAt(t, p.Time); ok || err != nil {
		return found, ok, err
	}
	// The highest ever is deleted, lost, not yet visible or only an arrival time, so bisect.
	high := p.Time
	for found, ok, err = p.FirstAt(t, 0); ok && err == nil && found.Time < high; {
		middle := high - (high-found.Time)/2
		var later batch.Found
		var exists bool
		if later, exists, err = p.FirstAt(t, middle); exists {
			found = later
		} else {
			high = middle - 1
		}
	}
	return found, ok && err == nil, err
}

// first gives the first visible batch within bound.
func (p *Partition) first(t *env.Task, bound index.Bound) (first index.Entry, exists bool, err error) {
	if p.closed {
		return index.Entry{}, false, source.ErrClosed
	}
	err = p.log.index.Walk(t, p.Key, bound, func(entry index.Entry) bool {
		first, exists = entry, entry.Base < p.visible
		return false
	})
	return first, exists, err
}

func (p *Partition) searchBatch(t *env.Task, entry index.Entry, time meta.Timestamp) (found batch.Found, ok bool, err error) {
	set := p.log.set
	for {
		from := max(entry.Base, p.placement.Start)
		reply := source.NewReply(set.replies, 0)
		records, err := p.read(t, from, 0, reply)
		if err == nil && records.Bytes > 0 {
			t.Work(set.env.Workers, func() { found, ok, err = new(batch.Reader).FirstAt(records.Parts[0], from, time) })
		}
		reply.Release()
		if from < p.placement.Start {
			continue
		}
		if err != nil || records.Bytes > 0 || !reply.Starved() {
			return found, ok, err
		}
		t.Sleep(set.env.Clock, memoryPause)
	}
}
