package object

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"sync"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

const pageKeysMax = 1000

var keyPattern = regexp.MustCompile(`^[\w-][\w.-]*(/[\w-][\w.-]*)*$`)

// backend is a store whose operations block. It is given only sound keys and ranges.
type backend interface {
	put(key string, data []byte) error
	putNew(key string, data []byte) error
	get(key string, part env.Range) ([]byte, error)
	delete(key string) error
	list(prefix, token string) (env.Page, error)
}

// calls makes an env.Objects of a backend: it runs each operation on a goroutine and reports to
// the loop.
type calls struct {
	loop    *loop.Loop
	name    string
	backend backend

	// Downloads and listings have their own places, so that cold reads never hold up an upload.
	reads, changes chan struct{}

	mu       sync.Mutex
	closed   bool
	inFlight sync.WaitGroup
}

func newCalls(l *loop.Loop, name string, b backend, readsMax, changesMax int) *calls {
	return &calls{loop: l, name: name, backend: b, reads: make(chan struct{}, readsMax), changes: make(chan struct{}, changesMax)}
}

// Name implements env.Objects.
func (c *calls) Name() string { return c.name }

// Put implements env.Objects.
func (c *calls) Put(key string, data []byte, done func(error)) {
	c.onKey(c.changes, "put", key, func() error { return c.backend.put(key, data) }, done)
}

// PutNew implements env.Objects.
func (c *calls) PutNew(key string, data []byte, done func(error)) {
	c.onKey(c.changes, "put", key, func() error { return c.backend.putNew(key, data) }, done)
}

// Delete implements env.Objects.
func (c *calls) Delete(key string, done func(error)) {
	c.onKey(c.changes, "delete", key, func() error { return c.backend.delete(key) }, done)
}

// Get implements env.Objects.
func (c *calls) Get(key string, part env.Range, done func([]byte, error)) {
	var data []byte
	c.onKey(c.reads, "get", key, func() (err error) {
		if part.Offset < 0 || part.Bytes < 0 {
			return fmt.Errorf("%d bytes at offset %d is not a range", part.Bytes, part.Offset)
		}
		data, err = c.backend.get(key, part)
		return err
	}, func(err error) { done(data, err) })
}

// List implements env.Objects.
func (c *calls) List(prefix, token string, done func(env.Page, error)) {
	var page env.Page
	c.submit(c.reads, "list", prefix,
		func() (err error) { page, err = c.backend.list(prefix, token); return err },
		func(err error) { done(page, err) })
}

func (c *calls) onKey(places chan struct{}, verb, key string, operation func() error, done func(error)) {
	c.submit(places, verb, key, func() error {
		if !keyPattern.MatchString(key) {
			return errors.New("a key is names of letters, digits, '.', '_' and '-', joined by '/', none beginning with a dot")
		}
		return operation()
	}, done)
}

func (c *calls) submit(places chan struct{}, verb, key string, operation func() error, done func(error)) {
	report := func(err error) {
		if err != nil {
			err = fmt.Errorf("%s %q in %s: %w", verb, key, c.name, err)
		}
		c.loop.Post(func() { done(err) })
	}
	c.mu.Lock()
	closed := c.closed
	if !closed {
		c.inFlight.Go(func() {
			places <- struct{}{}
			err := operation()
			<-places
			report(err)
		})
	}
	c.mu.Unlock()
	if closed {
		report(fs.ErrClosed)
	}
}

// drain waits for the operations in flight, and makes later ones fail.
func (c *calls) drain() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.inFlight.Wait()
}

// clip gives the number of bytes that an object has in a range.
func clip(part env.Range, objectBytes int64) int64 {
	rest := max(objectBytes-part.Offset, 0)
	if part.Bytes > 0 {
		return min(rest, part.Bytes)
	}
	return rest
}
