package partition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markResumed = cover.New("partition: resumes past an open reservation")
	markCeiling = cover.New("partition: resumes at its ceiling after damage")
)

// recoverLog opens a store. Whatever it may have lost is in the ledger before the first write,
// which erases the evidence, and so before anything is served.
func (s *Set) recoverLog(t *env.Task, config store.Config, directory *directory) (*log, error) {
	opened, found, err := store.Open(t, config)
	if err != nil {
		return nil, err
	}
	l := &log{set: s, store: opened, directory: directory, name: config.Name, stranded: map[meta.Key]*state{}}
	if err := l.recover(t, found); err != nil {
		l.close(t, err)
		return nil, err
	}
	return l, nil
}

func (l *log) recover(t *env.Task, found store.Found) error {
	var r *replayed
	var err error
	active := l.store.Active()
	t.Work(l.set.env.Workers, func() { r, err = replay(found.Items, active) })
	if err != nil {
		return fmt.Errorf("open %s: %w", l.store, err)
	}
	if known := l.set.master.State().Store(l.store.ID()); found.Blank {
		r.based, r.holed = true, r.holed || known != nil && known.Formatted
	}
	if err := l.checkKnown(r); err != nil {
		return fmt.Errorf("open %s: %w", l.store, err)
	}
	l.strand(r.states)
	if err := l.account(t, r, found.Time); err != nil {
		return fmt.Errorf("record what %s may have lost: %w", l.store, err)
	}
	l.strand(r.states)
	l.index = index.New(l.set.env, l.store, l.set.indexes, r.table, rebuildIndex)
	l.unopened = r.states
	l.eachPlaced(func(topic *meta.Topic, at meta.Index) { l.open(topic, at) })
	l.unopened = nil

	if err := l.store.Start(t, l); err != nil {
		return err
	}
	if r.holed && !found.Blank {
		// Leave the damage behind a checkpoint, or every later start would find it again.
		if err := l.store.RollNow(t); err != nil && !errors.Is(err, store.ErrFull) {
			return err
		}
	}
	return nil
}

// checkKnown refuses data that the metadata should know and does not. Going on would drop it.
func (l *log) checkKnown(r *replayed) error {
	if twin := l.set.logOf(l.store.ID()); twin != nil {
		return fmt.Errorf("%w: it is a copy of %s", store.ErrForeign, twin.store)
	}
	cluster := l.set.master.State()
	if slices.Contains(cluster.Retired, l.store.ID()) {
		return fmt.Errorf("%w: the cluster has given it up, by a restore or with its node, so leave it out", store.ErrForeign)
	}
	if known := cluster.Store(l.store.ID()); known != nil && known.Node != l.set.config.Node {
		return fmt.Errorf("%w: it is part of node %d", store.ErrForeign, known.Node)
	}
	for _, s := range r.sorted() {
		if cluster.Partition(s.Key) == nil && !cluster.Deleted(s.Key.Topic) {
			return fmt.Errorf("%w: it holds partition %d of topic %s, which the metadata has never heard of",
				store.ErrForeign, s.Key.Index, s.Key.Topic)
		}
	}
	return nil
}

func (l *log) eachPlaced(visit func(*meta.Topic, meta.Index)) {
	for _, topic := range l.set.master.State().Topics {
		for at, placement := range topic.Partitions {
			if placement.Store == l.store.ID() {
				visit(topic, meta.Index(at))
			}
		}
	}
}

// account tells the master of each gap, and moves each partition past the offsets that clients
// may have seen.
func (l *log) account(t *env.Task, r *replayed, cut meta.Timestamp) error {
	var command meta.Command
	now, cluster := l.set.wall(), l.set.master.State()
	report := func(loss meta.Loss) {
		if placement := cluster.Partition(loss.Key); placement != nil && placement.Store == l.store.ID() && !accounted(placement, loss) {
			command.Report = append(command.Report, loss)
		}
	}
	for _, loss := range r.missing {
		if s, placement := r.states[loss.Key], cluster.Partition(loss.Key); s != nil && placement != nil {
			s.patchy = s.patchy || placement.FirstKept(max(loss.Offsets.First, placement.Tier.Local)) <= loss.Offsets.Last
		}
		report(loss)
	}
	l.eachPlaced(func(topic *meta.Topic, at meta.Index) {
		key, placement := meta.Key{Topic: topic.ID, Index: at}, topic.Partitions[at]
		if topic.Archived() || l.isStranded(key) {
			return
		}
		s := r.stateOf(key)
		s.adopt(placement.Tier)
		next := max(s.End, placement.Current().Resume)
		switch {
		case r.holed:
			markCeiling.Hit()
			command.Reopen = append(command.Reopen, meta.Reopen{End: s.End, Loss: damage(key, s.End, placement.Ceiling, r.sound, now)})
			return
		case s.reservation.limit > next:
			markResumed.Hit()
			command.Reopen = append(command.Reopen, meta.Reopen{End: s.End, Loss: meta.Loss{Key: key, Cause: meta.UncleanStop,
				Offsets: meta.Range{First: next, Last: s.reservation.limit - 1}, RecordsMax: s.reservation.atRisk,
				From: min(cut, now), To: max(cut, now)}})
		}
		report(damage(key, s.End, next, r.sound, now))
	})
	if len(command.Reopen)+len(command.Report) == 0 {
		return nil
	}
	l.set.env.Log.Warn("records may have been lost: see sluice losses", "store", l.name, "directory", l.directory.disk.Name(),
		"partitions_resumed", len(command.Reopen), "damage", r.holed || len(command.Report) > 0)
	return l.set.propose(t, command)
}
