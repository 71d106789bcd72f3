// Package object holds the production drivers of env.Objects.
package object

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

const (
	// Downloads and listings have their own places, so that cold reads never hold up an upload.
	folderReadsMax   = 8
	folderChangesMax = 8

	folderPageKeys = 1000
)

var keyPattern = regexp.MustCompile(`^[\w-][\w.-]*(/[\w-][\w.-]*)*$`)

// Folder is an object store in a directory, with each object a file at the path of its key.
// Several processes may share one, also over a network file system that has hard links.
type Folder struct {
	loop     *loop.Loop
	root     string
	pageKeys int
	sweptAt  atomic.Int64 // in Unix seconds

	reads, changes chan struct{}

	mu       sync.Mutex
	closed   bool
	inFlight sync.WaitGroup
}

var _ env.Objects = (*Folder)(nil)

// OpenFolder makes the directory if it is missing. An existing store opens without any free
// space.
func OpenFolder(l *loop.Loop, path string) (*Folder, error) {
	if path == "" {
		return nil, errors.New("the name of an object folder is empty")
	}
	f := &Folder{
		loop: l, root: filepath.Clean(path), pageKeys: folderPageKeys,
		reads: make(chan struct{}, folderReadsMax), changes: make(chan struct{}, folderChangesMax),
	}
	if err := f.prepare(); err != nil {
		return nil, fmt.Errorf("cannot open object folder %s: %w", path, err)
	}
	return f, nil
}

// Close waits for the operations in flight. Later ones fail. It must not be called from the loop.
func (f *Folder) Close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.inFlight.Wait()
}

// Name is the path of the directory.
func (f *Folder) Name() string { return f.root }

// Put implements env.Objects.
func (f *Folder) Put(key string, data []byte, done func(error)) {
	f.onKey(f.changes, "put", key, func(path string) error { return f.store(path, data, os.Rename) }, done)
}

// PutNew implements env.Objects.
func (f *Folder) PutNew(key string, data []byte, done func(error)) {
	f.onKey(f.changes, "put", key, func(path string) error { return f.store(path, data, linkNew) }, done)
}

// Delete implements env.Objects.
func (f *Folder) Delete(key string, done func(error)) {
	f.onKey(f.changes, "delete", key, f.remove, done)
}

// Get implements env.Objects.
func (f *Folder) Get(key string, part env.Range, done func([]byte, error)) {
	var data []byte
	f.onKey(f.reads, "get", key,
		func(path string) (err error) { data, err = f.read(path, part); return err },
		func(err error) { done(data, err) })
}

// List implements env.Objects.
func (f *Folder) List(prefix, token string, done func(env.Page, error)) {
	var page env.Page
	f.submit(f.reads, "list", prefix,
		func() (err error) { page, err = f.list(prefix, token); return err },
		func(err error) { done(page, err) })
}

func (f *Folder) onKey(places chan struct{}, verb, key string, operation func(path string) error, done func(error)) {
	f.submit(places, verb, key, func() error {
		if !keyPattern.MatchString(key) {
			return errors.New("a key is names of letters, digits, '.', '_' and '-', joined by '/', none beginning with a dot")
		}
		return operation(filepath.Join(f.root, key))
	}, done)
}

func (f *Folder) submit(places chan struct{}, verb, key string, operation func() error, done func(error)) {
	report := func(err error) {
		if err != nil {
			err = fmt.Errorf("%s %q in %s: %w", verb, key, f.root, err)
		}
		f.loop.Post(func() { done(err) })
	}
	f.mu.Lock()
	closed := f.closed
	if !closed {
		f.inFlight.Go(func() {
			places <- struct{}{}
			err := operation()
			<-places
			report(err)
		})
	}
	f.mu.Unlock()
	if closed {
		report(fs.ErrClosed)
	}
}

func (f *Folder) read(path string, part env.Range) ([]byte, error) {
	if part.Offset < 0 || part.Bytes < 0 {
		return nil, fmt.Errorf("%d bytes at offset %d is not a range", part.Bytes, part.Offset)
	}
	file, err := os.Open(path)
	if isMissing(err) {
		return nil, f.unlessVanished(env.ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, env.ErrNotFound
	}
	size := max(info.Size()-part.Offset, 0)
	if part.Bytes > 0 {
		size = min(size, part.Bytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, part.Offset, size), data); err != nil {
		return nil, err
	}
	return data, nil
}

// unlessVanished returns verdict only if the store is still there. A share that has been
// unmounted looks like one whose objects were all deleted, and must not be believed.
func (f *Folder) unlessVanished(verdict error) error {
	if _, err := os.Stat(f.staging()); err != nil {
		return fmt.Errorf("the folder is no longer the store that was opened; check that it is mounted: %w", err)
	}
	return verdict
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
