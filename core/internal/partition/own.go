package partition

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
)

// A topic's own store is named for the topic's serial number and the store's id.
const ownStoreName = "topic%d.%x"

// ownRetryPause is how long a store that could not be created waits for space to be freed.
const ownRetryPause = 5 * time.Second

// follow brings the directory's stores in line with a topic that has changed.
func (d *directory) follow(id meta.TopicID) {
	s := d.set
	stale := false
	for _, l := range d.logs() {
		switch {
		case l.own == nil || l.own.record.ID != id:
			l.schedule() // A lower visibility may release batches that no I/O is due for.
		case s.master.State().Deleted(id):
			stale = true
		default:
			l.tune()
		}
	}
	if stale || len(d.unopened()) > 0 {
		s.env.Tasks.Go(d.reconcile)
	}
}

func (d *directory) reconcile(t *env.Task) {
	d.exclusively(t, func() {
		if d.set.closed || d.set.logOf(d.id) == nil {
			return
		}
		for _, l := range d.logs() {
			if l.own != nil && d.set.master.State().Deleted(l.own.record.ID) {
				d.closeLog(t, l)
			}
		}
		if d.openErr = errors.Join(d.removeDeleted(t), d.openOwn(t)); d.openErr != nil {
			d.set.env.Log.Error("a topic's own store is not available", "cause", d.openErr)
		}
	})
}

func (d *directory) unopened() (stores []*meta.Store) {
	for _, record := range d.set.master.State().Stores {
		if record.Directory == d.id && !record.Shared() && d.set.logOf(record.ID) == nil {
			stores = append(stores, record)
		}
	}
	return stores
}

// openOwn opens or creates the stores that the master has placed here.
func (d *directory) openOwn(t *env.Task) (err error) {
	for _, record := range d.unopened() {
		err = errors.Join(err, d.openOne(t, record))
	}
	if errors.Is(err, env.ErrNoSpace) && !d.retrying {
		d.retrying = true
		d.set.env.Clock.After(ownRetryPause, func() {
			d.retrying = false
			d.set.env.Tasks.Go(d.reconcile)
		})
	}
	return err
}

func (d *directory) openOne(t *env.Task, record *meta.Store) error {
	s := d.set
	owner := s.master.State().Topic(record.Topic)
	if owner == nil {
		return nil
	}
	l, err := d.recover(t, fmt.Sprintf(ownStoreName, record.Topic.Serial(), uint64(record.ID)), record.ID, s.topicOf(owner))
	if err != nil {
		return err
	}
	// No batch is taken until the master knows that the store exists, and would miss it.
	if !record.Formatted {
		err = s.propose(t, meta.Command{MarkFormatted: record.ID})
	}
	if err != nil || s.master.State().Deleted(record.Topic) {
		d.closeLog(t, l)
		return cmp.Or(err, d.removeDeleted(t))
	}
	d.serve(l)
	l.tune()
	return nil
}

// removeDeleted removes the files of the stores whose topics have been deleted.
func (d *directory) removeDeleted(t *env.Task) error {
	names, err := store.Names(t, d.disk)
	cluster := d.set.master.State()
	for _, name := range names {
		var serial, id uint64
		if _, unlike := fmt.Sscanf(name, ownStoreName, &serial, &id); unlike != nil || serial > cluster.TopicsCreated {
			continue
		}
		inUse := slices.ContainsFunc(cluster.Topics, func(topic *meta.Topic) bool { return topic.ID.Serial() == serial })
		if !inUse && d.set.logOf(meta.StoreID(id)) == nil {
			err = errors.Join(err, store.Destroy(t, d.disk, name))
		}
	}
	return err
}
