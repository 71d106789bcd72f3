package partition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// sharedStore is the name of the store that takes the partitions of any topic.
const sharedStore = "data"

// readFailuresMax is how many reads in a row may fail, each with a probe, before a directory
// is fenced. Each try on a dying disk can take many seconds and hold memory meanwhile.
const readFailuresMax = 16

// ErrUnknownDirectory means that the broker has no data directory of that name.
var ErrUnknownDirectory = errors.New("there is no such data directory")

var (
	markReadFenced = cover.New("directory: fenced for reads")
	markReleased   = cover.New("directory: released by the operator")
)

// directory is one data directory: a shared store, and the stores of topics that have their own.
type directory struct {
	set  *Set
	disk env.Disk
	// id is that of the shared store, once that has been open.
	id meta.StoreID
	// openErr is why a store could not be opened, and readErr why reads are fenced.
	openErr, readErr error
	readFailures     int

	busy, retrying bool
	idle           bell.Bell
}

// Mount recovers a data directory and opens its partitions. After an error the directory stays
// known, so that it can be released.
func (s *Set) Mount(t *env.Task, disk env.Disk) error {
	_, err := s.mount(t, disk)
	return err
}

func (s *Set) mount(t *env.Task, disk env.Disk) (d *directory, err error) {
	d = &directory{set: s, disk: disk}
	s.directories = append(s.directories, d)
	d.exclusively(t, func() { err = d.mount(t) })
	return d, err
}

// Release lifts the fences of a directory by closing its stores and recovering them, exactly as
// a restart would. Whatever they lost is entered in the ledger.
func (s *Set) Release(t *env.Task, name string) (err error) {
	d, err := s.directoryNamed(name)
	if err != nil {
		return err
	}
	d.exclusively(t, func() {
		if err = source.ErrClosed; !s.closed {
			markReleased.Hit()
			d.unmount(t)
			err = d.mount(t)
		}
	})
	return err
}

func (s *Set) directoryNamed(name string) (*directory, error) {
	at := slices.IndexFunc(s.directories, func(d *directory) bool { return d.disk.Name() == name })
	if at < 0 {
		return nil, fmt.Errorf("%w: %q", ErrUnknownDirectory, name)
	}
	return s.directories[at], nil
}

// Add is Mount for a broker that is running, and forgets a directory that cannot be opened.
func (s *Set) Add(t *env.Task, disk env.Disk) error {
	if s.closed {
		return source.ErrClosed
	}
	d, err := s.mount(t, disk)
	if err != nil {
		d.exclusively(t, func() { d.unmount(t) })
		s.directories = slices.DeleteFunc(slices.Clone(s.directories), func(other *directory) bool { return other == d })
	}
	return err
}

// Registration names the directories whose shared store is open.
func (s *Set) Registration() (r meta.Register) {
	for _, l := range s.logs {
		if l.name != sharedStore {
			continue
		}
		r.Stores, r.Names = append(r.Stores, l.store.ID()), append(r.Names, l.directory.disk.Name())
		if l.store.Err() != nil || l.directory.readErr != nil {
			r.Failing = append(r.Failing, l.store.ID())
		}
	}
	return r
}

// exclusively keeps the opening and closing of one directory's stores from overlapping.
func (d *directory) exclusively(t *env.Task, body func()) {
	for d.busy {
		d.idle.Wait(t)
	}
	d.busy = true
	body()
	d.busy = false
	d.idle.Ring(d.set.env.Clock)
}

func (d *directory) mount(t *env.Task) error {
	d.readErr, d.readFailures = nil, 0
	l, err := d.recover(t, sharedStore, d.id, nil)
	if d.openErr = err; err != nil {
		return err
	}
	d.id = l.store.ID()
	d.serve(l)
	d.openErr = errors.Join(d.removeDeleted(t), d.openOwn(t))
	return d.openErr
}

func (d *directory) recover(t *env.Task, name string, id meta.StoreID, own *topic) (*log, error) {
	s := d.set
	l, err := s.recoverLog(t, store.Config{Env: s.env, Disk: d.disk, Name: name, ID: id, Cluster: s.master.State().Cluster,
		SegmentBytes: s.config.SegmentBytes, Cache: s.tail, Tuning: s.tuning(own)}, d)
	if err == nil {
		l.own = own
	}
	return l, err
}

// serve makes a recovered log's partitions available, and catches up with the master.
func (d *directory) serve(l *log) {
	s := d.set
	l.serving, s.logs = true, append(s.logs, l)
	for _, p := range slices.Clone(l.partitions) {
		if !p.closed && s.master.State().Topic(p.Key.Topic) == nil {
			s.forget(p.Key.Topic)
		}
	}
	for _, t := range slices.Clone(s.topics) {
		s.closeMisplaced(t)
	}
	l.eachPlaced(func(record *meta.Topic, at meta.Index) {
		if s.topicOf(record).partitions[at] == nil {
			l.open(record, at)
		}
	})
	if s.started {
		l.salvageSoon()
		s.evacuateSoon()
	}
}

func (d *directory) unmount(t *env.Task) {
	for _, l := range d.logs() {
		d.closeLog(t, l)
	}
}

func (d *directory) closeLog(t *env.Task, l *log) {
	d.set.logs = slices.DeleteFunc(slices.Clone(d.set.logs), func(other *log) bool { return other == l })
	l.close(t, source.ErrClosed)
}

func (d *directory) logs() []*log {
	return slices.DeleteFunc(slices.Clone(d.set.logs), func(l *log) bool { return l.directory != d })
}

func (d *directory) readFailed(cause error) {
	if d.readFailures++; d.readFailures < readFailuresMax || d.readErr != nil {
		return
	}
	markReadFenced.Hit()
	d.readErr = fmt.Errorf("data directory %s is fenced for reads: %w", d.disk.Name(), cause)
	d.set.env.Log.Error("a data directory is fenced for reads after repeated errors", "directory", d.disk.Name(), "cause", cause)
	d.set.config.Fenced()
}
