package object

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sluice/sluice/core/env"
)

const (
	// stagingName is the folder of unfinished objects. No key can name it.
	stagingName = ".staging"
	// abandonedAfter tells what a crash left behind from what another process is still writing.
	abandonedAfter = time.Hour
	// publishAttemptsMax bounds the race with deletions that remove a key's folder as empty.
	publishAttemptsMax = 100

	folderPermissions = 0o750
	objectPermissions = 0o640
)

func (f *folder) staging() string { return filepath.Join(f.root, stagingName) }

func (f *folder) prepare() error {
	existing := f.staging()
	for _, err := os.Stat(existing); isMissing(err) && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	if err := os.MkdirAll(f.staging(), folderPermissions); err != nil {
		return err
	}
	f.sweep(time.Now())
	return syncParents(f.staging(), existing)
}

// keepSweeping catches what was too recent to remove when the folder was opened.
func (f *folder) keepSweeping(ticks <-chan time.Time, closing <-chan struct{}) {
	for {
		select {
		case now := <-ticks:
			f.sweep(now)
		case <-closing:
			return
		}
	}
}

// sweep removes abandoned files. One that it misses only wastes space until the next time.
func (f *folder) sweep(now time.Time) {
	entries, _ := os.ReadDir(f.staging())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(f.staging(), entry.Name()))
		}
	}
}

func (f *folder) put(key string, data []byte) error { return f.store(f.path(key), data, os.Rename) }

func (f *folder) putNew(key string, data []byte) error { return f.store(f.path(key), data, linkNew) }

// store makes the data durable before it gets its name, so that no crash leaves a part of an
// object under a key.
func (f *folder) store(path string, data []byte, publish func(staged, path string) error) error {
	staged := filepath.Join(f.staging(), rand.Text())
	defer func() { _ = os.Remove(staged) }()

	err := writeSynced(staged, data)
	if err == nil {
		err = inFolder(path, func() error { return publish(staged, path) })
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %w", env.ErrNoSpace, err)
	case err != nil && !errors.Is(err, env.ErrExists):
		return f.unlessVanished(refusedIfDenied(err))
	}
	// A key that is taken is synced too: the caller will rely on it, and its writer may have
	// crashed before this step.
	if err := syncParents(path, f.root); err != nil {
		return err
	}
	return err
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, objectPermissions)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	dropCache(file)
	return errors.Join(err, file.Close())
}

// inFolder calls create, making the folders of path if they are missing.
func inFolder(path string, create func() error) error {
	err := create()
	for range publishAttemptsMax {
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		// MkdirAll says that a folder exists if it came and went while it looked.
		if err = os.MkdirAll(filepath.Dir(path), folderPermissions); err == nil || errors.Is(err, fs.ErrExist) {
			err = create()
		}
	}
	return err
}

// linkNew is a rename that does not replace.
func linkNew(staged, path string) error {
	err := os.Link(staged, path)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	// NFS says so too when it repeats a link that succeeded and whose answer was lost.
	ours, err := os.Stat(staged)
	if err != nil {
		return err
	}
	theirs, err := os.Stat(path)
	switch {
	case err != nil || os.SameFile(ours, theirs):
		return err
	case theirs.IsDir():
		return errors.New("the key is the folder of other keys")
	}
	return env.ErrExists
}

func (f *folder) delete(key string) error {
	path := f.path(key)
	info, err := os.Lstat(path)
	if err == nil && !info.IsDir() {
		err = os.Remove(path)
	}
	if err != nil && !isMissing(err) {
		return refusedIfDenied(err)
	}
	if err := f.unlessVanished(nil); err != nil {
		return err
	}
	// Folders go with their last object, or listings would slow down for ever.
	for folder := filepath.Dir(path); folder != f.root && syscall.Rmdir(folder) == nil; {
		folder = filepath.Dir(folder)
	}
	return syncParents(path, f.root)
}

// syncParents syncs each folder above path, up to and including top. Any of them may be new, and
// made by another operation that has not synced it yet. One that is gone had been emptied.
func syncParents(path, top string) error {
	for path != top {
		path = filepath.Dir(path)
		folder, err := os.Open(path)
		if err == nil {
			err = errors.Join(folder.Sync(), folder.Close())
		}
		if err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}
