package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/internal/web"
)

// Directory is a data directory as it was found at the start.
type Directory struct {
	Path   string
	Direct bool
	// Fallback is why direct I/O could not be used, if it was tried.
	Fallback error
	Array    env.Array
}

func (s *Server) openDirectories() (disks []env.Disk, err error) {
	for _, path := range s.config.DataDirs {
		dir, err := s.openDirectory(path)
		if err != nil {
			return nil, err
		}
		disks = append(disks, dir)
	}
	return disks, nil
}

func (s *Server) openDirectory(path string) (env.Disk, error) {
	if err := s.checkNew(path); err != nil {
		return nil, err
	}
	dir, err := disk.Open(s.loop, path, s.config.IO)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { _ = dir.Close() }) // All that matters has been synced.
	storage, err := raid.Inspect(path, s.config.RAID)
	if err != nil {
		return nil, err
	}
	dir.SetLocator(storage.StripeOffset)
	s.closers = append(s.closers, storage.Watch(s.follow(dir)))
	s.directories = append(s.directories, Directory{Path: path, Direct: dir.Direct(), Fallback: dir.Fallback(), Array: storage.Array()})
	return dir, nil
}

func (s *Server) addDirectory(ctx context.Context, path string) error {
	s.adding.Lock()
	defer s.adding.Unlock()
	closers, directories := len(s.closers), len(s.directories)
	dir, err := s.openDirectory(path)
	if err == nil {
		err = admin{s}.whileReady(ctx, func(done func(error)) { s.node.AddDirectory(dir, done) })
	} else {
		err = fmt.Errorf("%w: %w", web.ErrBadDirectory, err)
	}
	if err != nil {
		for _, closer := range slices.Backward(s.closers[closers:]) {
			closer()
		}
		s.closers, s.directories = s.closers[:closers], s.directories[:directories]
	}
	return err
}

// checkNew keeps data directories apart, so that emptying or removing one never touches another.
func (s *Server) checkNew(path string) error {
	for _, earlier := range s.directories {
		switch inside, around := within(path, earlier.Path), within(earlier.Path, path); {
		case inside && around:
			return fmt.Errorf("data directory %s is given twice", path)
		case inside:
			return fmt.Errorf("data directory %s is inside data directory %s: choose a path outside it", path, earlier.Path)
		case around:
			return fmt.Errorf("data directory %s has data directory %s inside it: choose a path beside that", path, earlier.Path)
		}
	}
	return nil
}

// within reports whether path is outer, or lies below it, by whatever links. It need not exist yet.
func within(path, outer string) bool {
	wanted, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for path, err = filepath.Abs(path); err == nil; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if found, err := os.Stat(path); err == nil && os.SameFile(found, wanted) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}

// follow passes on each change of the array under a directory.
func (s *Server) follow(dir *disk.Dir) func(env.Array) {
	return func(array env.Array) {
		switch was := dir.Array().Degraded; {
		case array.Degraded && !was:
			s.config.Log.Warn("an array is degraded, so the exposure cap there is cut to a quarter", "directory", dir.Name())
		case was && !array.Degraded:
			s.config.Log.Info("an array is whole again", "directory", dir.Name())
		}
		dir.SetArray(array)
	}
}
