package vault

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

// ErrDamaged means that the latest state cannot be read from the journal, though an older one may.
var ErrDamaged = errors.New("the journal in the bucket is damaged")

// racesMax bounds how often a reader begins again because a running cluster has moved on.
const racesMax = 32

// Loaded is the state that a journal holds.
type Loaded struct {
	State *meta.State
	// Time is when it was journaled.
	Time meta.Timestamp
}

// Load reads the latest state, and changes nothing. With older set, it settles for the latest
// that can be read.
func Load(t *env.Task, e env.Env, b *bucket.Bucket, older bool) (loaded Loaded, err error) {
	err = b.Persist(t, triesMax, func() (err error) { _, err = b.Owner(t); return err })
	if errors.Is(err, env.ErrNotFound) {
		return Loaded{}, fmt.Errorf("%s holds no cluster: check the bucket and the prefix", b.Name())
	}
	for range racesMax {
		var places []place
		if err == nil || errors.Is(err, env.ErrNotFound) {
			places, err = listPatiently(t, b)
		}
		if err == nil {
			loaded, err = replay(t, e, b, places, older)
		}
		if !errors.Is(err, env.ErrNotFound) {
			break
		}
	}
	return loaded, err
}

func listPatiently(t *env.Task, b *bucket.Bucket) (places []place, err error) {
	err = b.Persist(t, triesMax, func() (err error) { places, err = list(t, b); return err })
	if err == nil && len(places) == 0 {
		err = fmt.Errorf("%s has no journal yet: its cluster stopped before anything was uploaded", b.Name())
	}
	return places, err
}

// replay reads back to the latest snapshot, and applies what follows that.
func replay(t *env.Task, e env.Env, b *bucket.Bucket, places []place, older bool) (Loaded, error) {
	var later []entry
	for i, at := range slices.Backward(places) {
		found, err := read(t, e, b, at)
		if err == nil && len(later) > 0 && places[i+1] != at.next() {
			if later = nil; !older {
				return Loaded{}, fmt.Errorf("%w: the entry before %s is missing", ErrDamaged, places[i+1].key())
			}
		}
		switch {
		case errors.Is(err, errDamaged) && older:
			later = nil
		case errors.Is(err, errDamaged):
			return Loaded{}, fmt.Errorf("%w: %w", ErrDamaged, err)
		case err != nil:
			return Loaded{}, err
		case found.Kind == snapshotKind:
			return apply(found, later)
		default:
			later = append(later, found)
		}
	}
	return Loaded{}, fmt.Errorf("no snapshot of the metadata in %s can be read", b.Name())
}

func apply(snapshot entry, later []entry) (loaded Loaded, err error) {
	if loaded.State, err = meta.DecodeState(snapshot.lines[0]); err != nil {
		return Loaded{}, err
	}
	loaded.Time = snapshot.Time
	for _, e := range slices.Backward(later) {
		for _, line := range e.lines {
			command, err := meta.DecodeCommand(line)
			if err != nil {
				return Loaded{}, fmt.Errorf("replay the journal: %w", err)
			}
			_, _ = loaded.State.Apply(command) // One that is refused now was refused then.
			loaded.Time = e.Time
		}
	}
	return loaded, nil
}

// TakeOver fences the cluster that wrote the journal, and begins the next generation for a node
// that has none of its disks. It can be repeated after a failure.
func TakeOver(t *env.Task, e env.Env, b *bucket.Bucket, older bool) (Loaded, error) {
	// A journal that cannot be used is no reason to fence anyone.
	if _, err := Load(t, e, b, older); err != nil {
		return Loaded{}, err
	}
	writer, zip := e.Rand.Uint64(), newWriter()
	sealed, err := seal(t, e, b, entry{Kind: sealKind, Writer: writer, Time: meta.TimestampOf(e.Clock.Wall())}.encode(zip))
	if err != nil {
		return Loaded{}, err
	}
	loaded, err := Load(t, e, b, older)
	if err != nil {
		return Loaded{}, err
	}
	now := meta.TimestampOf(e.Clock.Wall())
	// A state from an earlier generation must skip all that the later ones may have used.
	for loaded.State.Catalog.Generation <= sealed.generation {
		loaded.State.Restore(now)
	}
	first := place{loaded.State.Catalog.Generation, 1}
	data := entry{Kind: snapshotKind, Writer: writer, Time: now, lines: [][]byte{loaded.State.Encode()}}.encode(zip)
	err = b.Persist(t, triesMax, func() error { return b.PutNew(t, first.key(), data) })
	if errors.Is(err, env.ErrExists) {
		var found entry
		if found, err = read(t, e, b, first); err == nil && found.Writer != writer {
			err = errRace(b)
		}
	}
	if err == nil && first.generation != sealed.generation+1 {
		err = errRace(b)
	}
	return loaded, err
}

func errRace(b *bucket.Bucket) error {
	return fmt.Errorf("another restore from %s is under way: run only one", b.Name())
}

// seal ends the latest generation.
func seal(t *env.Task, e env.Env, b *bucket.Bucket, data []byte) (place, error) {
	places, err := listPatiently(t, b)
	if err != nil {
		return place{}, err
	}
	last := places[len(places)-1]
	for range racesMax {
		found, err := read(t, e, b, last)
		if err == nil && found.Kind == sealKind {
			return last, nil
		}
		if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, env.ErrNotFound) {
			return place{}, err
		}
		last = last.next()
		if err := b.Persist(t, triesMax, func() error { return b.PutNew(t, last.key(), data) }); err != nil && !errors.Is(err, env.ErrExists) {
			return place{}, err
		}
	}
	return place{}, fmt.Errorf("a cluster keeps writing to %s: stop it first", b.Name())
}
