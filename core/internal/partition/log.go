package partition

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
)

// log is a store together with the partitions that share it.
type log struct {
	set       *Set
	directory *directory
	name      string
	// own is the topic that has the store to itself, or nil.
	own   *topic
	store *store.Store
	index *index.Index
	// partitions is sorted by key unless unsorted is set.
	partitions []*Partition
	unsorted   bool
	// unopened holds the recovered states until their partitions have been opened.
	unopened map[meta.Key]*state

	// stranded has the totals of partitions that have gone on elsewhere without what they have here.
	stranded           map[meta.Key]*state
	salvaging, rollDue bool

	// queue holds the appends that wait for room, in order of arrival. Each keeps its request's
	// memory, which is what bounds the queue and slows the producers down.
	queue []*Append
	// waiting lists the partitions that have batches to acknowledge or show.
	waiting []*Partition
	// reserving lists the partitions that hold a reservation.
	reserving []*Partition
	// gathering is the one that still takes reads, or nil.
	gathering *gathering

	saved     frame.Segment
	pinSearch pinSearch
	// pressed means that the disk is nearly full.
	pressed bool
	// shrunk means that segments may have become free since they were last looked at.
	shrunk, reclaiming         bool
	scheduled, sweepTimerIsSet bool
	progressing                bool
	// serving is set once recovery is complete.
	serving, closed bool
	fenceIsKnown    bool
}

func (l *log) open(topic *meta.Topic, at meta.Index) {
	key := meta.Key{Topic: topic.ID, Index: at}
	if l.isStranded(key) {
		return
	}
	if other := l.set.topicOf(topic).partitions[at]; other != nil {
		l.set.closeMisplaced(other.topic)
	}
	from := l.unopened[key]
	if from == nil {
		from = newState(key)
	}
	l.partitions, l.unsorted = append(l.partitions, openPartition(l, l.set.topicOf(topic), from)), true
}

// drop closes the partitions of a topic that has been deleted.
func (l *log) drop(id meta.TopicID) {
	for _, p := range l.remove(func(p *Partition) bool { return p.Key.Topic == id }) {
		p.close(source.ErrClosed)
	}
	maps.DeleteFunc(l.stranded, func(key meta.Key, _ *state) bool { return key.Topic == id })
}

// remove comes before closing, which answers requests and so lets others in.
func (l *log) remove(chosen func(*Partition) bool) (removed []*Partition) {
	l.partitions = slices.DeleteFunc(l.partitions, func(p *Partition) bool {
		if chosen(p) {
			removed = append(removed, p)
		}
		return chosen(p)
	})
	l.shrunk = true
	return removed
}

// Checkpoint also seals the index, which needs the same totals.
func (l *log) Checkpoint(next frame.Segment) []byte {
	if l.unsorted {
		slices.SortFunc(l.partitions, func(a, b *Partition) int { return a.Key.Compare(b.Key) })
		l.unsorted = false
	}
	states := make([]*state, 0, len(l.partitions))
	totals := make([]index.Totals, 0, len(l.partitions))
	for _, p := range l.partitions {
		p.upload.rolled = [2]meta.Offset{p.upload.rolled[1], p.state.End}
		if p.state.End > 0 || p.reservation.limit > 0 {
			states = append(states, &p.state)
		}
		if p.state.End > p.placement.Start {
			totals = append(totals, p.Totals)
		}
	}
	for _, s := range l.strandedStates() {
		states, totals = append(states, s), append(totals, s.Totals)
	}
	if len(l.stranded) > 0 {
		slices.SortFunc(totals, func(a, b index.Totals) int { return a.Key.Compare(b.Key) })
	}
	if l.store.Checkpointed() > 0 {
		l.index.Seal(next-1, totals, l.set.wall())
	}
	return encodeCheckpoint(states)
}

// Progress releases what the store has made safe enough, and lets waiting appends in.
func (l *log) Progress() {
	if l.progressing {
		l.schedule()
		return
	}
	l.progressing = true
	l.admit()
	l.waiting = slices.DeleteFunc(l.waiting, func(p *Partition) bool {
		p.release()
		p.listed = len(p.pending) > 0
		return !p.listed
	})
	l.progressing = false

	if l.store.Err() != nil && l.own == nil && l.serving && !l.closed && !l.fenceIsKnown {
		l.fenceIsKnown = true
		l.set.config.Fenced()
	}
	if checkpointed := l.store.Checkpointed(); checkpointed > l.saved && l.index != nil {
		l.saved, l.shrunk = checkpointed, true
		l.index.Save()
	}
}

// schedule is for progress that needs no I/O, such as an ack at the level memory.
func (l *log) schedule() {
	if !l.scheduled {
		l.scheduled = true
		l.set.env.Clock.After(0, func() {
			l.scheduled = false
			l.Progress()
		})
	}
}

// enqueue keeps appends in the order in which they arrived.
func (l *log) enqueue(a *Append) {
	l.queue = append(l.queue, a)
	switch {
	case l.progressing:
		l.schedule()
	case len(l.queue) == 1:
		l.progressing = true
		l.admit()
		l.progressing = false
	}
}

func (l *log) admit() {
	taken := 0
	for ; taken < len(l.queue); taken++ {
		a := l.queue[taken]
		err := a.partition.take(a)
		if errors.Is(err, store.ErrBusy) {
			break
		}
		if err != nil {
			a.partition.refuse(a, err)
		}
	}
	l.queue = slices.Delete(l.queue, 0, taken)
}

func (l *log) room(size int) error {
	if l.index.Crowded() {
		if err := l.store.Roll(); err != nil {
			return err
		}
	}
	return l.store.Admit(size)
}

// close finishes what is under way, gives back every reservation and closes the partitions.
func (l *log) close(t *env.Task, cause error) {
	l.closed = true
	if l.serving {
		l.admit() // With closed set, this refuses them all.
		if len(l.reserving) > 0 && !l.store.Fits(l.givingBackBytes()) {
			_ = l.store.RollNow(t) // On a full disk the reservations stay open.
		}
		l.giveBack(func(*Partition) bool { return true })
	}
	if err := l.store.Close(t); err != nil {
		l.set.env.Log.Warn("a store did not close cleanly", "cause", err)
	}
	for _, p := range l.partitions {
		p.close(cause)
	}
	l.partitions = nil
	if l.index != nil {
		l.index.Close()
	}
}
