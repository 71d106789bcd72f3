// Package disk is the production driver of env.Disk: one locked directory, with direct I/O
// where the file system allows it.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ncw/directio"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/io/loop"
)

const (
	directoryPermissions = 0o750
	filePermissions      = 0o640
)

// Dir is an open data directory.
type Dir struct {
	loop     *loop.Loop
	path     string
	handle   *os.File // holds the lock
	direct   bool
	fallback error
	array    atomic.Pointer[env.Array]
	locate   func(path string) int64

	reads, changes lane
	inFlight       sync.WaitGroup

	mu     sync.Mutex
	closed bool
	files  map[*file]struct{}
}

var _ env.Disk = (*Dir)(nil)

// Open makes the directory if it is missing, and locks it against other processes. An existing
// directory opens without any free space.
func Open(l *loop.Loop, path string, mode Mode) (*Dir, error) {
	if path == "" {
		return nil, errors.New("the name of a data directory is empty")
	}
	if err := makeDirectory(filepath.Clean(path)); err != nil {
		return nil, fmt.Errorf("cannot create data directory %s: %w", path, err)
	}
	handle, err := lock(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{
		loop: l, path: path, handle: handle,
		reads: make(lane, readsMax), changes: make(lane, changesMax),
		files: map[*file]struct{}{},
	}
	d.SetArray(env.Array{})
	if err := d.chooseMode(mode); err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return d, nil
}

// makeDirectory syncs the parent of each directory that it makes. Otherwise a power cut could
// take away the directory, and every synced file with it.
func makeDirectory(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirectory(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, directoryPermissions); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	handle, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// Close waits for the operations in flight, closes the files and unlocks the directory. Later
// operations fail. It must not be called from the loop.
func (d *Dir) Close() error {
	d.mu.Lock()
	again := d.closed
	d.closed = true
	d.mu.Unlock()
	d.inFlight.Wait()
	if again {
		return nil
	}
	var err error
	for f := range d.files {
		err = errors.Join(err, f.handle.Close())
	}
	return errors.Join(err, d.handle.Close())
}

// Direct reports whether I/O bypasses the page cache.
func (d *Dir) Direct() bool { return d.direct }

// Fallback says why the mode Auto chose buffered I/O, or is nil if it did not.
func (d *Dir) Fallback() error { return d.fallback }

// Name is the path that was opened.
func (d *Dir) Name() string { return d.path }

// Array is what SetArray was last given.
func (d *Dir) Array() env.Array { return *d.array.Load() }

// SetArray changes what Array reports. Any goroutine may call it.
func (d *Dir) SetArray(array env.Array) { d.array.Store(&array) }

// SetLocator gives the way to find a file's StripeOffset. It comes before any file is opened.
func (d *Dir) SetLocator(locate func(path string) int64) { d.locate = locate }

// List implements env.Disk.
func (d *Dir) List(done func([]env.FileInfo, error)) { submitFor(d, d.list, done) }

func (d *Dir) list() ([]env.FileInfo, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	var files []env.FileInfo
	for _, entry := range entries {
		// Stat follows links as Open does, so a file that was moved and linked is not missed.
		info, err := os.Stat(filepath.Join(d.path, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // removed since the directory was read
		case err != nil:
			return nil, err
		case info.Mode().IsRegular() && entry.Name() != probeName:
			files = append(files, env.FileInfo{Name: entry.Name(), Bytes: info.Size()})
		}
	}
	return files, nil
}

// Create implements env.Disk.
func (d *Dir) Create(name string, done func(env.File, error)) {
	path := d.pathOf(name)
	submitFor(d, func() (env.File, error) {
		// Truncating the old file instead would empty it under those who have it open.
		if err := unlink(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return d.open(path, os.O_CREATE|os.O_TRUNC)
	}, done)
}

// Open implements env.Disk.
func (d *Dir) Open(name string, done func(env.File, error)) {
	path := d.pathOf(name)
	submitFor(d, func() (env.File, error) { return d.open(path, 0) }, done)
}

func (d *Dir) open(path string, flags int) (env.File, error) {
	openFile := os.OpenFile
	if d.direct {
		openFile = directio.OpenFile
	}
	handle, err := openFile(path, os.O_RDWR|flags, filePermissions)
	if err != nil {
		return nil, err
	}
	f := &file{dir: d, handle: handle, descriptor: int(handle.Fd())}
	if !d.direct {
		if err := dropCache(f.descriptor); err != nil {
			return nil, errors.Join(f.describe("drop the cache of", err), handle.Close())
		}
	}
	f.locate()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[f] = struct{}{}
	return f, nil
}

// Rename implements env.Disk.
func (d *Dir) Rename(from, to string, done func(error)) {
	from, to = d.pathOf(from), d.pathOf(to)
	d.submit(d.changes, func() error { return os.Rename(from, to) }, done)
}

// Remove implements env.Disk.
func (d *Dir) Remove(name string, done func(error)) {
	path := d.pathOf(name)
	d.submit(d.changes, func() error { return unlink(path) }, done)
}

// SyncNames implements env.Disk.
func (d *Dir) SyncNames(done func(error)) { d.submit(d.changes, d.handle.Sync, done) }

// Space implements env.Disk. What the file system reserves for root does not count as free.
func (d *Dir) Space(done func(env.Space, error)) {
	submitFor(d, func() (env.Space, error) {
		var stat unix.Statfs_t
		if err := retry(func() error { return unix.Fstatfs(int(d.handle.Fd()), &stat) }); err != nil {
			return env.Space{}, &fs.PathError{Op: "measure", Path: d.path, Err: err}
		}
		unit := spaceUnit(&stat)
		return env.Space{TotalBytes: int64(stat.Blocks) * unit, FreeBytes: int64(stat.Bavail) * unit}, nil
	}, done)
}

func (d *Dir) pathOf(name string) string {
	assert.That(filepath.IsLocal(name) && filepath.Base(name) == name && name != ".", "a file's name is not a path")
	return filepath.Join(d.path, name)
}

// unlink is os.Remove for files alone: the directory may hold folders that are not ours.
func unlink(path string) error {
	if err := retry(func() error { return unix.Unlink(path) }); err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}
