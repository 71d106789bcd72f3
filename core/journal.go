package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/journal"
	"github.com/sluice/sluice/core/internal/store"
)

// The two journals share a data directory, the node's home.
const (
	masterJournal = "raft"
	groupsJournal = "groups"
)

// Journal is a small log that is always synced, and works on a full disk.
type Journal interface {
	// Append calls done, in order and never at once, when the record is synced. After an error
	// the record may or may not be there, and every later one fails too.
	Append(record []byte, done func(error))
	// Err is why the journal takes no more records, or nil.
	Err() error
	// Close waits for the records that have been appended.
	Close(t *env.Task) error
}

// Machine is the state that a Journal keeps.
type Machine interface {
	// Restore is called at most once, before Replay.
	Restore(snapshot []byte) error
	Replay(record []byte) error
	// Replayed is the last chance to refuse what was read, before anything is written.
	Replayed() error
	// Snapshot is called when every record written so far has been reported as synced. The
	// records that are still waiting will be replayed after it.
	Snapshot() []byte
}

// OpenMasterJournal finds the master's journal in whichever directory has it, which is the node's
// home, and replays it. On the very first start it creates one in the first directory. It never
// begins afresh beside existing data, which would orphan all of that.
func OpenMasterJournal(t *env.Task, e env.Env, config Config, disks []env.Disk, machine Machine) (j Journal, home env.Disk, err error) {
	home, used, err := findHome(t, disks)
	if err != nil {
		return nil, nil, err
	}
	opened, err := journal.Open(t, journal.Config{Env: e, Disk: home, Name: masterJournal, SegmentBytes: config.JournalBytes}, machine)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case opened.Damaged():
		err = fmt.Errorf("the metadata in %s is damaged in both its copies: nothing has been changed, "+
			"so restore the %s files there", home.Name(), masterJournal)
	case opened.Blank() && used != nil:
		err = fmt.Errorf("data directory %s holds data, but no directory given has the metadata for it (%s.store and its logs): "+
			"add the directory that has, or move the data away to begin afresh", used.Name(), masterJournal)
	default:
		if err = machine.Replayed(); err == nil {
			err = opened.Start(t)
		}
	}
	if err != nil {
		_ = opened.Close(t) // The first error says more.
		return nil, nil, err
	}
	return opened, home, nil
}

// findHome also gives a directory that holds any other store, if there is one.
func findHome(t *env.Task, disks []env.Disk) (home, used env.Disk, err error) {
	var unlisted error
	for _, disk := range disks {
		names, err := store.Names(t, disk)
		unlisted = cmp.Or(unlisted, err)
		if slices.ContainsFunc(names, func(name string) bool { return name != masterJournal }) {
			used = disk
		}
		if !slices.Contains(names, masterJournal) {
			continue
		}
		if home != nil {
			return nil, nil, fmt.Errorf("data directories %s and %s both hold a node's metadata: one is a copy, or another node's, "+
				"so leave it out", home.Name(), disk.Name())
		}
		home = disk
	}
	if home == nil {
		return disks[0], used, unlisted
	}
	return home, used, nil
}

// CheckUnused fails if a data directory holds any store.
func CheckUnused(t *env.Task, disk env.Disk) error {
	names, err := store.Names(t, disk)
	if err == nil && len(names) > 0 {
		return fmt.Errorf("data directory %s is not empty: it holds a node's data, which has been left as it is", disk.Name())
	}
	return err
}
