// Package view serves views: read-only topics that show those records of a base topic that match
// a filter, at the same offsets.
//
// A view stores nothing. A read inflates a chunk of the base partition, which all its views then
// share, and sends the matches as one batch. Summaries in the indexes let it pass over batches
// unread, and it remembers the stretches that hold no match, since a consumer can only ask for the
// offset after its last record. Neither ever decides that a record matches.
package view

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// forgetAfter is how long what is known of a partition outlasts its last reader.
	forgetAfter = time.Minute
	// loadsMax bounds the chunks that are being read and inflated, and siftsMax those that are only filtered.
	loadsMax, siftsMax = 4, 2
	// readsMax bounds the reads that have begun, each of which has a task and may hold some matches.
	readsMax = 64
)

// Set is the views that are being read on one broker.
type Set struct {
	env        env.Env
	master     meta.Master
	partitions *partition.Set

	byID  map[meta.TopicID]*view
	views []*view

	chunks cache
	// Reads in the tier have places of their own, since they may wait long for its catalog.
	reads, coldReads turnstile
	loads, sifts     turnstile
	// outsize admits one batch at a time of those that may take more than the set's memory.
	outsize turnstile
	// inflaters holds those that no load is using.
	inflaters []*inflater
	// outputs holds the buffers that no read is using.
	outputs [][]byte
}

type view struct {
	record     *meta.Topic
	filter     *filter.Filter
	visibility setting.Level
	// partitions has nil for each that nobody has read lately.
	partitions []*Partition
}

// NewSet returns a set whose chunks take up to memoryBytes.
func NewSet(e env.Env, master meta.Master, partitions *partition.Set, memoryBytes int64) *Set {
	places := func(count int) turnstile { return turnstile{clock: e.Clock, free: count} }
	s := &Set{env: e, master: master, partitions: partitions, byID: map[meta.TopicID]*view{}, chunks: newCache(memoryBytes),
		reads: places(readsMax), coldReads: places(readsMax), loads: places(loadsMax), sifts: places(siftsMax), outsize: places(1)}
	master.Subscribe(s.changed)
	return s
}

// MemoryBytes is what the chunks hold now.
func (s *Set) MemoryBytes() int64 { return s.chunks.held }

// Get gives one partition of a view, or source.ErrClosed unless the base's is open here.
func (s *Set) Get(record *meta.Topic, index meta.Index) (source.Source, error) {
	base := s.partitions.Get(meta.Key{Topic: record.Base, Index: index})
	if base == nil {
		return nil, source.ErrClosed
	}
	v, err := s.viewOf(record)
	if err != nil {
		return nil, err
	}
	if missing := len(record.Partitions) - len(v.partitions); missing > 0 {
		v.partitions = append(v.partitions, make([]*Partition, missing)...)
	}
	if v.partitions[index] == nil {
		v.partitions[index] = newPartition(s, v)
	}
	v.partitions[index].attach(base)
	return v.partitions[index], nil
}

// Resumable moves a committed offset that retention has passed to the start, as a read would, unless
// a match is known to have expired. sarama would take it for out of range, and lag would not reach zero.
func (s *Set) Resumable(record *meta.Topic, index meta.Index, offset meta.Offset) meta.Offset {
	start := record.Partition(index).Start
	if v := s.byID[record.ID]; v != nil && int(index) < len(v.partitions) && v.partitions[index] != nil && v.partitions[index].hasExpired(offset) {
		return offset
	}
	return max(offset, start)
}

func (s *Set) viewOf(record *meta.Topic) (*view, error) {
	if v := s.byID[record.ID]; v != nil {
		return v, nil
	}
	compiled, err := filter.Compile(record.Config[meta.ViewFilterSetting])
	if err != nil {
		return nil, err
	}
	v := &view{record: record, filter: compiled}
	v.readSettings()
	if s.byID[record.ID], s.views = v, append(s.views, v); len(s.views) == 1 {
		s.env.Clock.After(forgetAfter, s.sweep)
	}
	return v, nil
}

func (v *view) readSettings() {
	settings, _ := setting.Parse(v.record.Config) // What is not understood has its default.
	v.visibility = settings.Visibility
}

// changed also hears of a deletion, after which the readers find the view gone and leave it to the sweep.
func (s *Set) changed(id meta.TopicID) {
	v := s.byID[id]
	if v == nil {
		return
	}
	v.readSettings()
	for _, p := range v.partitions {
		if p != nil {
			p.shown = 0
			p.watchers.Notify(0)
		}
	}
}

func (s *Set) sweep() {
	s.views = slices.DeleteFunc(s.views, func(v *view) bool {
		inUse := false
		for at, p := range v.partitions {
			if p != nil && !p.used && p.watchers.Empty() {
				p.watcher.Unwatch()
				v.partitions[at] = nil
			} else if p != nil {
				p.used, inUse = false, true
			}
		}
		if !inUse {
			delete(s.byID, v.record.ID)
		}
		return !inUse
	})
	if len(s.views) > 0 {
		s.env.Clock.After(forgetAfter, s.sweep)
	} else {
		s.chunks.shed(0)
		s.inflaters, s.outputs = nil, nil
	}
}
