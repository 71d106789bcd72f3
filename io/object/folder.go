package object

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

const (
	folderReadsMax   = 8
	folderChangesMax = 8
)

// folder is an object store in a directory, with each object a file at the path of its key.
type folder struct {
	*calls
	root         string
	pageKeys     int
	stopSweeping func()
}

// OpenFolder opens a store in a directory, which it makes if it is missing. Several processes may
// share one, also over a network file system that has hard links. An existing store opens without
// any free space. Its name is the path.
func OpenFolder(l *loop.Loop, path string) (Store, error) {
	return openFolderAs(l, path, filepath.Clean(path))
}

func openFolderAs(l *loop.Loop, path, name string) (Store, error) {
	if path == "" {
		return nil, errors.New("the name of an object folder is empty")
	}
	f := &folder{root: filepath.Clean(path), pageKeys: pageKeysMax}
	f.calls = newCalls(l, name, f, folderReadsMax, folderChangesMax)
	if err := f.prepare(); err != nil {
		return nil, fmt.Errorf("cannot open object folder %s: %w", path, err)
	}
	closing := make(chan struct{})
	f.stopSweeping = sync.OnceFunc(func() { close(closing) })
	go f.keepSweeping(time.Tick(abandonedAfter), closing)
	return f, nil
}

// Close waits for the operations in flight. Later ones fail. It must not be called from the loop.
func (f *folder) Close() {
	f.stopSweeping()
	f.drain()
}

func (f *folder) path(key string) string { return filepath.Join(f.root, key) }

func (f *folder) get(key string, part env.Range) ([]byte, error) {
	file, err := os.Open(f.path(key))
	if isMissing(err) {
		return nil, f.unlessVanished(env.ErrNotFound)
	} else if err != nil {
		return nil, refusedIfDenied(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, env.ErrNotFound
	}
	size := clip(part, info.Size())
	data := make([]byte, size)
	noReadAhead(file)
	defer dropCache(file)
	if _, err := io.ReadFull(io.NewSectionReader(file, part.Offset, size), data); err != nil {
		return nil, err
	}
	return data, nil
}

func refusedIfDenied(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("%w: %w; let this user read and write the folder", env.ErrRefused, err)
	}
	return err
}

// unlessVanished returns verdict only if the store is still there. A share that has been
// unmounted looks like one whose objects were all deleted, and must not be believed.
func (f *folder) unlessVanished(verdict error) error {
	if _, err := os.Stat(f.staging()); err != nil {
		return fmt.Errorf("the folder is no longer the store that was opened; check that it is mounted: %w", err)
	}
	return verdict
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
