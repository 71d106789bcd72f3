// Package store is one append-only log of segments in one data directory.
//
// Entries are copied into a buffer as frames. One run of frames fills while the one before it
// is written, and a sync covers whatever had been written when it began, so any number of
// partitions share each write and each sync. Written buffers stay on as the tail cache.
//
// A store named "data" consists of these files:
//
//	data.store            its identity and format version
//	data-0000000007.log   a segment: a checkpoint of the owner's state, then frames
//	data-0000000007.idx   the owner's index of a sealed segment
//	data-0000000003.free  a segment that is no longer needed, kept to be written over
//
// The segment after the last one in use is the spare. It is allocated ahead of need.
package store

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// Why a store refuses an entry.
var (
	// ErrBusy passes by itself. The owner is told of Progress when it is worth asking again.
	ErrBusy = errors.New("the store is busy")
	// ErrFull lasts until space is freed.
	ErrFull = errors.New("the disk is full")
	// ErrFenced lasts until the store is opened again.
	ErrFenced = errors.New("the store is fenced")
)

var markFenced = cover.New("store: fenced by a failed write or sync")

// Config describes a store.
type Config struct {
	Env  env.Env
	Disk env.Disk
	Name string
	// ID is the id that the store must have, or zero for any.
	ID meta.StoreID
	// Cluster is recorded when the store is created, and must match ever after.
	Cluster      meta.ClusterID
	SegmentBytes int64
	Cache        *Cache
	// Ring makes each segment the next spare as soon as the checkpoint after it is synced. The
	// store then lives in two files, and works on a full disk.
	Ring bool
	Tuning
}

// Tuning is what can change while a store is open.
type Tuning struct {
	Policy      flush.Policy
	Cap         flush.Cap
	BufferBytes int64
}

// Owner is what a store holds the entries of.
type Owner interface {
	// Checkpoint is called as a new segment begins. It returns the state that results from
	// every entry so far.
	Checkpoint(next frame.Segment) []byte
	// Progress is called when tickets have advanced, room has been made or the store is fenced.
	Progress()
}

// Store is an open log.
type Store struct {
	config Config
	env    env.Env
	id     meta.StoreID
	owner  Owner
	files  *files
	err    error
	closed bool
	stats  Stats
	peak   measure.Exposure

	segments
	buffers
	writer
	exposure
}

// Stats counts a store's work since it was opened.
type Stats struct {
	// Arrived is the records and bytes that were appended.
	Arrived flush.Load
	Exposed flush.Load
	Writes  int64
	// WrittenBytes includes headers, checkpoints and padding.
	WrittenBytes int64
	Syncs        int64
	// CapSyncs are the syncs that only the exposure cap asked for.
	CapSyncs  int64
	SyncTimes measure.Histogram
}

// ID names the store.
func (s *Store) ID() meta.StoreID { return s.id }

// Err is why the store is fenced, or nil.
func (s *Store) Err() error { return s.err }

// Stats returns the counters.
func (s *Store) Stats() Stats {
	stats := s.stats
	stats.Arrived, stats.Exposed = s.arrived, s.exposed
	return stats
}

// Tuning returns the settings in force.
func (s *Store) Tuning() Tuning { return s.config.Tuning }

// Tune changes the settings.
func (s *Store) Tune(tuning Tuning) {
	s.config.Tuning = tuning
	s.schedule()
}

func (s *Store) String() string {
	return fmt.Sprintf("store %s in %s", s.config.Name, s.config.Disk.Name())
}

// Fence stops all writing for good. After a failed write or sync nobody knows what the device
// holds, and a second try could succeed without having stored anything.
func (s *Store) Fence(cause error) {
	if s.err != nil {
		return
	}
	markFenced.Hit()
	s.err = fmt.Errorf("%w: %s: %w", ErrFenced, s, cause)
	s.env.Log.Error("a store is fenced, and takes no more writes", "store", s.config.Name, "directory", s.config.Disk.Name(), "cause", cause)
	s.env.Clock.After(0, s.progress)
}

func (s *Store) progress() {
	if s.closed {
		return
	}
	if s.owner != nil {
		s.owner.Progress()
	}
	waiters := s.waiters
	s.waiters = nil
	for _, wake := range waiters {
		wake()
	}
}

// await waits until holds does, or the store is fenced.
func (s *Store) await(t *env.Task, holds func() bool) error {
	for s.err == nil && !holds() {
		t.Wait(func(wake func()) { s.waiters = append(s.waiters, wake) })
	}
	return s.err
}

// Drain waits until all that was appended is synced.
func (s *Store) Drain(t *env.Task) error {
	s.wantAll(forStore)
	return s.await(t, func() bool { return len(s.frames) == 0 })
}

// Close syncs what was appended, gives it a witness, and lets go of files and memory. It
// returns why the store is fenced, if it is.
func (s *Store) Close(t *env.Task) error {
	if s.owner != nil && s.Drain(t) == nil && s.unwitnessed {
		s.witness()
		_ = s.Drain(t) // The error is s.err.
	}
	err := s.err
	if err == nil {
		s.err = fmt.Errorf("%w: %s is closed", ErrFenced, s)
	}
	for s.writing || s.syncing || s.chores > 0 {
		t.Wait(func(wake func()) { s.waiters = append(s.waiters, wake) })
	}
	s.closed = true
	s.stopTimer()
	s.dropChunks()
	s.closeSegments()
	s.files.closeAll()
	return err
}
