package disk

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

// A lane bounds the threads that one kind of operation holds in system calls. Reads have their
// own, so that consumers who catch up never keep a write or a sync waiting for a place.
type lane chan struct{}

const (
	readsMax   = 16
	changesMax = 64
)

// submit runs operation off the loop, and then done on it.
func (d *Dir) submit(through lane, operation func() error, done func(error)) {
	started := d.start(func() {
		through <- struct{}{}
		err := classify(operation())
		<-through
		d.loop.Post(func() { done(err) })
	})
	if !started {
		d.loop.Post(func() { done(fmt.Errorf("data directory %s: %w", d.path, fs.ErrClosed)) })
	}
}

// submitFor is submit for an operation that gives a value.
func submitFor[T any](d *Dir, operation func() (T, error), done func(T, error)) {
	var value T
	d.submit(d.changes,
		func() (err error) { value, err = operation(); return err },
		func(err error) { done(value, err) })
}

// start runs work on a goroutine that Close waits for, unless Close has begun.
func (d *Dir) start(work func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.inFlight.Go(work)
	}
	return !d.closed
}

// classified is one of env's errors in the system's own words.
type classified struct {
	error
	kind error
}

func (c classified) Unwrap() []error { return []error{c.error, c.kind} }

func classify(err error) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return classified{err, env.ErrNoSpace}
	case errors.Is(err, fs.ErrNotExist):
		return classified{err, env.ErrNotFound}
	}
	return err
}

// retry repeats a system call that a signal interrupted.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
