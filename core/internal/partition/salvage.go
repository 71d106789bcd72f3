package partition

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/stranded"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	salvageRetry = 10 * time.Second
	// salvageStep is how many batches are looked up at a time.
	salvageStep = 1024
)

var markStranded = cover.New("partition: stranded records are copied out of the log")

func (l *log) strandings() []meta.Stranding {
	if record := l.set.master.State().Store(l.store.ID()); record != nil {
		return record.Stranded
	}
	return nil
}

// isStranded reports whether the log may hold records that a partition has gone on without. It
// cannot open here again until those are out of the way.
func (l *log) isStranded(key meta.Key) bool {
	return slices.ContainsFunc(l.strandings(), func(s meta.Stranding) bool { return s.Key == key })
}

// strand sets the recovered states of such partitions aside.
func (l *log) strand(states map[meta.Key]*state) {
	for _, s := range l.strandings() {
		if found := states[s.Key]; found != nil {
			l.stranded[s.Key] = &state{Totals: found.Totals}
			delete(states, s.Key)
		}
	}
}

func (l *log) strandedStates() []*state {
	return slices.SortedFunc(maps.Values(l.stranded), func(a, b *state) int { return a.Key.Compare(b.Key) })
}

func (l *log) salvageSoon() {
	if l.salvaging || len(l.strandings()) == 0 {
		return
	}
	l.salvaging = true
	l.set.env.Clock.After(0, func() {
		l.set.env.Tasks.Go(func(t *env.Task) {
			for !l.closed && l.store.Err() == nil && len(l.strandings()) > 0 {
				if err := l.salvage(t); err != nil && !l.closed {
					l.set.env.Log.Warn("stranded records cannot be copied out yet, and stay in the log", "store", l.name, "cause", err)
					t.Sleep(l.set.env.Clock, salvageRetry)
				}
			}
			l.salvaging = false
		})
	})
}

// salvage copies the stranded records to files of their own, and only then lets the log forget them.
func (l *log) salvage(t *env.Task) error {
	list := slices.Clone(l.strandings())
	if err := l.store.Drain(t); err != nil {
		return err
	}
	var topics []meta.TopicID
	for _, s := range list {
		if found := l.stranded[s.Key]; found != nil && found.End > s.Offsets.First {
			if err := l.copyStranded(t, s); err != nil {
				return err
			}
		}
		l.rollDue = l.rollDue || l.stranded[s.Key] != nil
		delete(l.stranded, s.Key)
		topics = append(topics, s.Key.Topic)
	}
	// A recovery from the last checkpoint would bring their states back.
	if l.rollDue {
		if err := l.store.RollNow(t); err != nil {
			return err
		}
	}
	l.rollDue, l.shrunk = false, true
	err := l.set.propose(t, meta.Command{Salvaged: &meta.Salvaged{Store: l.store.ID(), List: list}})
	for _, id := range slices.Compact(topics) {
		l.set.changed(id)
	}
	return err
}

// copyStranded passes over batches that are damaged: the ledger has all these offsets already.
func (l *log) copyStranded(t *env.Task, s meta.Stranding) error {
	topic := l.set.master.State().Topic(s.Key.Topic)
	if topic == nil {
		return nil
	}
	file := stranded.NewWriter(l.directory.disk, stranded.Head{Topic: topic.Name, TopicID: topic.ID, Partition: s.Key.Index, First: s.Offsets.First})
	defer file.Close()
	for from := s.Offsets.First; ; {
		var entries []index.Entry
		err := l.index.Walk(t, s.Key, index.From(from), func(entry index.Entry) bool {
			entries = append(entries, entry)
			return len(entries) < salvageStep
		})
		for i := 0; i < len(entries) && err == nil; i++ {
			from, err = entries[i].End(), l.copyBatch(t, s.Key, entries[i], file)
		}
		if err != nil {
			return fmt.Errorf("copy partition %d of %s: %w", s.Key.Index, topic.Name, err)
		}
		if len(entries) < salvageStep {
			break
		}
	}
	if file.Records() > 0 {
		markStranded.Hit()
		l.set.env.Log.Warn("records that a failover has skipped were found: see sluice salvage", "topic", topic.Name, "partition", s.Key.Index,
			"records", file.Records(), "directory", l.directory.disk.Name())
	}
	return file.Finish(t)
}

func (l *log) copyBatch(t *env.Task, key meta.Key, entry index.Entry, file *stranded.Writer) error {
	start, size := blocksOf(&entry)
	blocks := env.NewBuffer(size)
	if err := t.Do(func(done func(error)) { l.store.Read(blocks, start, done) }); err != nil {
		if l.closed || errors.Is(err, env.ErrNotFound) || l.store.Probe(t) != nil {
			return err
		}
		return nil
	}
	var found batch.Batch
	store := l.store.ID()
	if t.Work(l.set.env.Workers, func() { found = verified(blocks[entry.Position-start:], store, key, &entry) }); found == nil {
		return nil
	}
	return file.Add(t, found)
}
