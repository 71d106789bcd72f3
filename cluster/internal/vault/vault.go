// Package vault journals the master's state to the bucket, so that the bucket alone restores a cluster.
//
// The journal is objects named meta/GENERATION/NUMBER, each put only if its name is free. A restore
// puts a seal at the next number, which is never deleted, and begins the next generation. The old
// cluster's next put then fails, and nothing that waits for its journal can ever happen: no ack at
// the level tier, no freeing of a local copy and no deletion of an object.
package vault

import (
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	triesMax = 4
	// Newer entries may be those of the next active master. This one has stopped within
	// deposedWithin if so.
	deposedWithin = 3 * time.Second
	// A snapshot is due after changesMax entries, or once those outweigh the last snapshot.
	changesMax, changesBytesMin = 64, 64 * units.KiB
)

var (
	markFenced   = cover.New("vault: a restore has fenced this cluster")
	markLatePut  = cover.New("vault: an earlier process's put has landed late")
	markSnapshot = cover.New("vault: a snapshot replaces older entries")
)

// Log is the master, as its journal sees it.
type Log interface {
	State() *meta.State
	// Applied is the index of the last command applied.
	Applied() uint64
	// Propose may lose the command.
	Propose(meta.Command)
	// IsAlone reports whether there is no other master.
	IsAlone() bool
}

// Config describes a journal.
type Config struct {
	Bucket *bucket.Bucket
	Remote bool
	// Former is the default tier, if its objects may have to be moved to a remote one.
	Former *Former
	// Interval is the longest that a change waits to be journaled to a remote tier.
	Interval time.Duration
	// Fenced is called if the bucket turns out to be no longer this cluster's.
	Fenced func(error)
}

// Vault writes the journal.
type Vault struct {
	env    env.Env
	log    Log
	config Config
	writer uint64
	zip    *gzip.Writer
	work   bell.Bell
	err    error

	// next is the place to write. Once opened and written, the entry before it is this process's.
	next            place
	opened, written bool
	// changed counts the commands applied, and secured those that the bucket has.
	changed, secured uint64
	waiters          []waiter

	// changes holds the commands since the last entry, unless the next must be a snapshot.
	changes                    [][]byte
	snapshotDue                bool
	changesBytes, changesCount int
	snapshotBytes              int
	// snapshot is the place of the last one. The one before it is kept too, in case of damage.
	snapshot place
	pruning  bool
}

var _ meta.Vault = (*Vault)(nil)

type waiter struct {
	changed uint64
	done    func(error)
}

// New returns a journal that needs Start.
func New(e env.Env, log Log, config Config) *Vault {
	return &Vault{env: e, log: log, config: config, writer: e.Rand.Uint64(), changed: 1, snapshotDue: true}
}

// Applied must be given each command that the state has taken, whether or not it was refused.
func (v *Vault) Applied(command []byte) {
	v.changed++
	if v.changesBytes += len(command); v.changesBytes > max(v.snapshotBytes, changesBytesMin) {
		v.snapshotDue, v.changes = true, nil
	}
	if !v.snapshotDue {
		v.changes = append(v.changes, command)
	}
}

// Secure is part of meta.Vault.
func (v *Vault) Secure(done func(error)) {
	if v.err != nil || v.secured == v.changed {
		v.env.Clock.After(0, func() { done(v.err) })
		return
	}
	v.waiters = append(v.waiters, waiter{v.changed, done})
	v.work.Ring(v.env.Clock)
}

// Stop ends the journal. Those who wait are not told.
func (v *Vault) Stop() {
	v.err, v.waiters = errStopped, nil
	v.work.Ring(v.env.Clock)
}

var errStopped = errors.New("the master has stopped")

func (v *Vault) run(t *env.Task) {
	for failures, last := 0, v.env.Clock.Now(); v.err == nil; {
		// Waiting a little longer than uploads do lets one entry serve both.
		left := last.Add(v.config.Interval * 5 / 4).Sub(v.env.Clock.Now())
		if v.opened && len(v.waiters) == 0 && v.config.Former.isEmpty() && (left > 0 || v.secured == v.changed || !v.config.Remote) {
			v.work.WaitUpTo(t, v.env.Clock, max(left, v.config.Interval/4))
			continue
		}
		var err error
		if !v.opened {
			err = v.open(t)
		} else if err = v.config.Former.Empty(t, v.config.Bucket); err == nil {
			last, err = v.env.Clock.Now(), v.write(t)
		}
		switch {
		case errors.Is(err, bucket.ErrUnfit):
			v.fence(t, err)
		case err != nil:
			v.config.Bucket.Pause(t, failures)
			failures++
		default:
			failures = 0
		}
	}
}

func (v *Vault) fence(t *env.Task, cause error) {
	if !v.log.IsAlone() {
		t.Sleep(v.env.Clock, deposedWithin)
	}
	if v.err != nil {
		return
	}
	markFenced.Hit()
	v.err = cause
	if !v.config.Bucket.Hushed {
		v.env.Log.Error("the tier is no longer this cluster's, so it takes no more writes", "cause", cause)
	}
	v.config.Fenced(cause)
	v.release()
}

func (v *Vault) release() {
	for len(v.waiters) > 0 && (v.err != nil || v.waiters[0].changed <= v.secured) {
		next := v.waiters[0]
		v.waiters = v.waiters[1:]
		next.done(v.err)
	}
}

func (v *Vault) write(t *env.Task) error {
	changed := v.changed
	e := entry{Kind: changesKind, Writer: v.writer, Applied: v.log.Applied(), Time: meta.TimestampOf(v.env.Clock.Wall()), lines: v.changes}
	if v.changesCount++; v.snapshotDue || v.changesCount > changesMax {
		e.Kind, e.lines = snapshotKind, [][]byte{v.log.State().Encode()}
		v.snapshotBytes, v.changesBytes, v.changesCount = len(e.lines[0]), 0, 0
	}
	v.changes, v.snapshotDue = nil, false
	if v.zip == nil {
		v.zip = newWriter()
	}
	var data []byte
	t.Work(v.env.Workers, func() { data = e.encode(v.zip) })
	if err := v.put(t, data); err != nil {
		v.snapshotDue, v.changes = true, nil
		return err
	}
	if e.Kind == snapshotKind {
		v.prune(v.snapshot)
		v.snapshot = v.next
	}
	v.next, v.written, v.secured = v.next.next(), true, changed
	v.release()
	return nil
}

// put sends the same bytes until it knows what the place holds, since any try may yet land.
func (v *Vault) put(t *env.Task, data []byte) error {
	b := v.config.Bucket
	for failures := 0; v.err == nil; failures++ {
		err := b.PutNew(t, v.next.key(), data)
		if errors.Is(err, env.ErrExists) {
			var found entry
			if found, err = read(t, v.env, b, v.next); err == nil && found.Writer != v.writer {
				if err = v.checkOther(found); err == nil {
					markLatePut.Hit()
					v.next, failures = v.next.next(), -1
					continue
				}
			} else if errors.Is(err, errDamaged) {
				v.opened = false // It may have been a seal, so find out anew where the journal ends.
				return err
			}
		}
		if err == nil || errors.Is(err, bucket.ErrUnfit) {
			return err
		}
		b.Pause(t, failures)
	}
	return v.err
}

// checkOther accepts only the last entry of an earlier process on the same data.
func (v *Vault) checkOther(found entry) error {
	name := v.config.Bucket.Name()
	switch {
	case found.Kind == sealKind:
		return errRestored(name)
	case found.Writer == v.writer:
		return nil
	case v.written || found.Applied > v.log.Applied():
		return fmt.Errorf("%w: %s has newer metadata than this data directory, which is a copy or has been rolled back: "+
			"use the current one, or prepare an empty one with sluice tier restore", bucket.ErrUnfit, name)
	}
	return nil
}

func errRestored(name string) error {
	return fmt.Errorf("%w: another cluster has been restored from %s, and has taken this one's place", bucket.ErrUnfit, name)
}

// prune deletes the entries before a snapshot, other than the seals.
func (v *Vault) prune(before place) {
	if v.pruning || before == (place{}) {
		return
	}
	markSnapshot.Hit()
	v.pruning = true
	v.env.Tasks.Go(func(t *env.Task) {
		places, err := list(t, v.config.Bucket)
		for i := 0; i+1 < len(places) && err == nil && v.err == nil; i++ {
			p := places[i]
			if p.generation == places[i+1].generation && (p.generation < before.generation || p.generation == before.generation && p.number < before.number) {
				err = v.config.Bucket.Delete(t, p.key())
			}
		}
		v.pruning = false // After a failure the next snapshot takes them too.
	})
}
