// Package journal keeps a small state machine durable: a snapshot, and the records since.
//
// A journal is a store that lives in two preallocated files, so it works on a full disk. It
// works in rounds: all the records that are waiting become one entry, which is synced.
//
//	| version | round | is snapshot | count | records |
//
// Everything else depends on what journals hold, so each round and each snapshot is written
// twice, in frames that share no block, and damage to one copy costs nothing.
package journal

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	bufferBytes = 64 * units.KiB
	// waitingBytesMax bounds the records that queue up behind a stalled disk.
	waitingBytesMax = 32 * units.MiB
)

// ErrBacklog fails a journal whose disk has fallen hopelessly behind.
var ErrBacklog = errors.New("too many records are waiting for the disk")

// Machine is the state that a journal keeps.
type Machine interface {
	// Restore is called at most once, before Replay.
	Restore(snapshot []byte) error
	Replay(record []byte) error
	// Snapshot is called between rounds, when every record written so far has been reported
	// as synced. The records that are still waiting will be replayed after it.
	Snapshot() []byte
}

// Config describes a journal.
type Config struct {
	Env          env.Env
	Disk         env.Disk
	Name         string
	Cluster      meta.ClusterID
	SegmentBytes int64
}

// Journal is an open journal.
type Journal struct {
	env     env.Env
	store   *store.Store
	machine Machine
	// round is the number of the last round written.
	round    int64
	damaged  bool
	blank    bool
	inFlight []waiter
	ticket   *store.Ticket

	waiting      []waiter
	waitingBytes int
	scheduled    bool
	// owed is the copies that have yet to be written: of a checkpoint that has just been
	// taken, or of a round that recovery found only once.
	owed    [][]byte
	drained func()
}

type waiter struct {
	record []byte
	done   func(error)
}

// Open replays a journal into machine, and writes nothing.
func Open(t *env.Task, config Config, machine Machine) (*Journal, error) {
	s, found, err := store.Open(t, store.Config{
		Env: config.Env, Disk: config.Disk, Name: config.Name, Cluster: config.Cluster, SegmentBytes: config.SegmentBytes,
		Cache: store.NewCache(8 * bufferBytes), Ring: true,
		Tuning: store.Tuning{Policy: onDemand{}, Cap: flush.NoCap(), BufferBytes: bufferBytes},
	})
	if err != nil {
		return nil, err
	}
	j := &Journal{env: config.Env, store: s, machine: machine, blank: found.Blank}
	if err = j.replay(found.Items); err == nil {
		err = j.salvage(found.Cut)
	}
	if err != nil {
		_ = s.Close(t) // It has not been started, so there is nothing to sync.
		return nil, fmt.Errorf("open %s: %w", s, err)
	}
	return j, nil
}

// onDemand leaves every write and sync to the store, which makes them when a round waits.
type onDemand struct{}

func (onDemand) Decide(flush.Status) flush.Decision { return flush.Decision{} }

// Blank reports whether the journal held nothing when it was opened.
func (j *Journal) Blank() bool { return j.blank }

// Damaged reports whether records may be missing from what was replayed.
func (j *Journal) Damaged() bool { return j.damaged }

// Err is why the journal takes no more records, or nil.
func (j *Journal) Err() error { return j.store.Err() }

// Start begins writing. It fails if a new journal cannot have its two files. One that has outgrown
// them on a full disk starts fenced, so that what it holds can still be served.
func (j *Journal) Start(t *env.Task) error {
	err := j.start(t)
	if !j.blank && errors.Is(j.store.Err(), env.ErrNoSpace) {
		return nil
	}
	return err
}

func (j *Journal) start(t *env.Task) error {
	if err := j.store.Start(t, owner{j}); err != nil {
		return err
	}
	if err := j.store.AwaitSpare(t); err != nil && j.blank {
		return err
	}
	if j.damaged || !j.owedFits() {
		// Leave the damage behind, or every later start would find it again.
		if err := j.store.RollNow(t); err != nil && !errors.Is(err, store.ErrFull) {
			return err
		}
	}
	if err := j.store.Err(); err != nil {
		return err
	}
	j.appendOwed()
	return j.store.Drain(t)
}

// Append calls done, in order and never at once, when the record is synced. After an error the
// record may or may not be there, and every later one fails too.
func (j *Journal) Append(record []byte, done func(error)) {
	j.waiting = append(j.waiting, waiter{record, done})
	if j.waitingBytes += len(record); j.waitingBytes > waitingBytesMax && len(j.waiting) > 1 {
		j.store.Fence(ErrBacklog)
	}
	if !j.scheduled {
		j.scheduled = true
		j.env.Clock.After(0, func() {
			j.scheduled = false
			j.advance()
		})
	}
}

// Close waits for the records that have been appended.
func (j *Journal) Close(t *env.Task) error {
	if len(j.waiting)+len(j.inFlight) > 0 {
		t.Wait(func(wake func()) { j.drained = wake })
	}
	return j.store.Close(t)
}

func (j *Journal) advance() {
	if j.inFlight != nil && j.ticket.Reached(setting.Synced) {
		finish(&j.inFlight, nil)
	}
	if j.inFlight == nil && len(j.waiting) > 0 {
		j.beginRound()
	}
	if err := j.store.Err(); err != nil {
		j.waitingBytes = 0
		finish(&j.inFlight, err)
		finish(&j.waiting, err)
	}
	if drained := j.drained; drained != nil && len(j.waiting)+len(j.inFlight) == 0 {
		j.drained = nil
		drained()
	}
}

func finish(list *[]waiter, err error) {
	waiters := *list
	*list = nil
	for _, w := range waiters {
		w.done(err)
	}
}

func (j *Journal) beginRound() {
	records := make([][]byte, len(j.waiting))
	for i, w := range j.waiting {
		records[i] = w.record
	}
	payload := round{number: j.round + 1, records: records}.encode()
	err := j.store.Admit(2 * frameBytes(len(payload)))
	if err != nil {
		if !errors.Is(err, store.ErrBusy) {
			j.store.Fence(err)
		}
		return
	}
	j.appendOwed()
	j.round++
	j.appendFrame(payload)
	j.appendFrame(payload)
	j.store.Await(j.ticket, setting.Synced)
	j.inFlight, j.waiting, j.waitingBytes = j.waiting, nil, 0
}

func (j *Journal) owedFits() bool {
	size := 0
	for _, payload := range j.owed {
		size += frameBytes(len(payload))
	}
	return size == 0 || j.store.Fits(size)
}

func (j *Journal) appendOwed() {
	for _, payload := range j.owed {
		j.appendFrame(payload)
	}
	j.owed = nil
}

func frameBytes(payloadBytes int) int {
	return env.RoundUp(frame.HeaderBytes + frame.EntryBytes(payloadBytes))
}

func (j *Journal) appendFrame(payload []byte) {
	j.store.Cut()
	j.ticket, _ = j.store.Append(frame.Entry{Kind: frame.Record, Time: meta.TimestampOf(j.env.Clock.Wall())}, payload, 0)
}

// owner is the journal as its store sees it.
type owner struct{ *Journal }

func (o owner) Progress() { o.advance() }

func (o owner) Checkpoint(frame.Segment) []byte {
	payload := round{number: o.round, snapshot: true, records: [][]byte{o.machine.Snapshot()}}.encode()
	o.owed = [][]byte{payload}
	return payload
}
