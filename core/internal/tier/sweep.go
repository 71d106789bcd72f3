package tier

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// deletesMax is how many objects are deleted side by side, and recordedMax in one command.
const deletesMax, recordedMax, deleteTries = 4, 1024, 3

var (
	markDeleted = cover.New("tier: garbage is deleted")
	markOrphan  = cover.New("tier: an orphan is swept")
)

// collect deletes the garbage, once no restore could want it any more.
func (j *janitor) collect(t *env.Task) (err error) {
	garbage := slices.Clone(j.catalog().Garbage)
	if len(garbage) == 0 {
		return nil
	}
	for _, name := range garbage {
		j.forget(name)
	}
	if err := j.secure(t); err != nil {
		return err
	}
	for some := range slices.Chunk(garbage, recordedMax) {
		if err := j.deleteAll(t, some); err != nil {
			return err
		}
		markDeleted.Hit()
		if err := j.propose(t, meta.Command{Deleted: some}); err != nil {
			return err
		}
	}
	return nil
}

func (j *janitor) deleteAll(t *env.Task, names []meta.ObjectName) (err error) {
	wait.Limited(t, j.env.Tasks, deletesMax, names, func(t *env.Task, _ int, name meta.ObjectName) {
		if err != nil {
			return
		}
		failure := j.Bucket.Persist(t, deleteTries, func() error { return j.Bucket.Delete(t, name.Key()) })
		if err = errors.Join(err, failure); j.Master.State().Deleted(name.Chain) {
			j.Bucket.ForgetFolder(meta.FolderOf(name.Chain))
		}
	})
	return err
}

// sweep deletes the objects that were uploaded and never committed. One that might still be is
// left for a later sweep, and an era is begun so that by then it cannot.
func (j *janitor) sweep(t *env.Task) error {
	var chain meta.TopicID
	var known map[meta.ObjectID]bool
	var listed, doubtful bool
	cutoff := meta.Catalog{Era: j.catalog().Era}
	err := j.Bucket.List(t, meta.DataFolder, func(info env.ObjectInfo) (err error) {
		name, ours := meta.ParseObjectName(info.Key)
		if !ours {
			return nil
		}
		if !listed {
			err = j.secure(t)
		}
		if err == nil && (!listed || name.Chain != chain) {
			chain, listed = name.Chain, true
			known, err = j.reachable(t, chain)
		}
		switch {
		case err != nil || known == nil || known[name.ID]:
			return err
		case cutoff.Admits(name.ID.Era):
			doubtful = true
			return nil
		}
		markOrphan.Hit()
		return j.Bucket.Delete(t, info.Key)
	})
	if err == nil && doubtful {
		err = j.propose(t, meta.Command{BeginEra: cutoff.Era + 1})
	}
	return err
}

// reachable gives nil if a page is damaged, since nothing in that folder can then be told from an orphan.
func (j *janitor) reachable(t *env.Task, topic meta.TopicID) (map[meta.ObjectID]bool, error) {
	known, chain := map[meta.ObjectID]bool{}, j.catalog().Chain(topic)
	for _, dictionary := range chain.Dictionaries {
		known[dictionary.ID] = true
	}
	for _, name := range j.catalog().Garbage {
		known[name.ID] = true
	}
	for _, id := range j.catalog().GroupCopies() {
		known[id] = true
	}
	for entries := slices.Concat(chain.Entries, chain.Patches); len(entries) > 0; {
		entry := entries[len(entries)-1]
		entries, known[entry.ID] = entries[:len(entries)-1], true
		if entry.Height == 0 {
			continue
		}
		page, err := j.reader.Index(t, topic, entry, j.catalog().Edition)
		if errors.Is(err, catalog.ErrDamaged) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, page.Entries...)
	}
	return known, nil
}
