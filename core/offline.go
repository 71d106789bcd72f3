package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/journal"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/core/internal/tier"
	"github.com/sluice/sluice/internal/inspection"
	"github.com/sluice/sluice/internal/meta"
)

// InspectStores checks every store of a data directory that is not in use, and writes nothing. If
// the master's journal is there, it replays that into machine.
func InspectStores(t *env.Task, e env.Env, disk env.Disk, machine Machine) (stores []inspection.Store, err error) {
	names, err := store.Names(t, disk)
	for _, name := range names {
		found := tally{}
		report, problem := store.Inspect(t, e, disk, name, name == masterJournal || name == groupsJournal, found.add)
		if name == masterJournal && problem == nil {
			problem = replayJournal(t, journal.Config{Env: e, Disk: disk, Name: name}, machine)
		}
		report.Problem, report.Partitions = messageOf(problem), []inspection.Partition{}
		for _, key := range slices.SortedFunc(maps.Keys(found), meta.Key.Compare) {
			report.Partitions = append(report.Partitions, *found[key])
		}
		stores = append(stores, report)
	}
	return stores, err
}

func replayJournal(t *env.Task, config journal.Config, machine Machine) error {
	opened, err := journal.Open(t, config, machine)
	if err != nil {
		return err
	}
	if _ = opened.Close(t); opened.Damaged() { // It has not been started, so there is nothing to sync.
		return errors.New("the metadata is damaged in both its copies")
	}
	return nil
}

type tally map[meta.Key]*inspection.Partition

func (all tally) add(item frame.Item) {
	b, arrived := batch.Batch(item.Data), item.Time.Time()
	p := all[item.Key]
	if p == nil {
		p = &inspection.Partition{Key: item.Key, Topic: item.Key.Topic.String(), Partition: int32(item.Key.Index), FirstOffset: int64(b.Base()), From: arrived, To: arrived}
		all[item.Key] = p
	}
	p.FirstOffset, p.LastOffset = min(p.FirstOffset, int64(b.Base())), max(p.LastOffset, int64(b.End()-1))
	p.Records, p.Bytes = p.Records+int64(b.Count()), p.Bytes+int64(item.Size)
	if arrived.Before(p.From) {
		p.From = arrived
	}
	if arrived.After(p.To) {
		p.To = arrived
	}
}

// InspectObject checks one object of the tier. Its name is the last part of its key, which its
// index's checksum covers.
func InspectObject(name string, data []byte) (inspection.Object, error) {
	found := inspection.Object{Bytes: int64(len(data)), Blocks: []inspection.Block{}, Entries: []string{}}
	var id meta.ObjectID
	if err := id.UnmarshalText([]byte(name)); err != nil {
		return found, fmt.Errorf("%w: keep the one that it has under data/ in the bucket, such as %s", err, meta.ObjectID{Era: 1, Random: 0x5f3a9c0e7b2d4681})
	}
	if _, err := block.ParseDictionary(data); err == nil {
		found.Kind = "dictionary"
		return found, nil
	} else if errors.Is(err, block.ErrNewer) {
		return found, err
	}
	if _, marked, sound := tier.ReadGroupsCopy(data); sound {
		found.Kind = "groups"
		return found, nil
	} else if marked {
		return found, errors.New("it is a copy of groups' offsets, and is damaged or cut short")
	}
	index, err := object.ReadIndex(data, id)
	if errors.Is(err, block.ErrDamaged) {
		return found, errors.New("it has no sound index: it is damaged, cut short, or not under its own name")
	}
	if err != nil {
		return found, err
	}
	found.Kind = "blocks"
	for _, entry := range index.Entries {
		found.Kind, found.Entries = "page", append(found.Entries, entry.ID.String())
	}
	for _, row := range index.Rows {
		b := inspection.Block{TopicID: row.Key.Topic.String(), Partition: int32(row.Key.Index), FirstOffset: int64(row.From.End), LastOffset: int64(row.To.End - 1),
			Latest: row.Time.Time(), At: row.At, Bytes: row.Size, PlainBytes: row.Plain()}
		if found.Kind == "blocks" {
			b.Problem = messageOf(block.Verify(data[min(row.At, found.Bytes):min(row.At+row.Size, found.Bytes)]))
		}
		found.Blocks = append(found.Blocks, b)
	}
	return found, nil
}
