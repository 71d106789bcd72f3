package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

// shelf is an object store in one flat folder. It stands for any store whose own calls block.
type shelf struct {
	loop     *loop.Loop
	folder   string
	pageKeys int

	mu       sync.Mutex
	closed   bool
	inFlight sync.WaitGroup
}

func openShelf(l *loop.Loop, folder string) (*shelf, error) {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	return &shelf{loop: l, folder: folder, pageKeys: 1000}, nil
}

func (s *shelf) Name() string { return "the shelf in " + s.folder }

// Close waits for the operations in flight, and makes later ones fail.
func (s *shelf) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.inFlight.Wait()
}

// run keeps the rule of every driver: the loop never blocks, and is told of each outcome once.
func (s *shelf) run(operation func() error, done func(error)) {
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.inFlight.Go(func() {
			err := operation()
			s.loop.Post(func() { done(err) })
		})
	}
	s.mu.Unlock()
	if closed {
		s.loop.Post(func() { done(fs.ErrClosed) })
	}
}

// No key has a plus sign, or begins with a dot.
func (s *shelf) path(key string) string {
	return filepath.Join(s.folder, strings.ReplaceAll(key, "/", "+"))
}

func (s *shelf) Put(key string, data []byte, done func(error)) {
	s.run(func() error { return s.store(key, data, os.Rename) }, done)
}

// PutNew is what fences an old cluster after a restore, so it must be atomic. A link is.
func (s *shelf) PutNew(key string, data []byte, done func(error)) {
	s.run(func() error {
		if err := s.store(key, data, os.Link); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return env.ErrExists
	}, done)
}

// store makes the data durable before it has its name, and the name before it returns.
func (s *shelf) store(key string, data []byte, publish func(from, to string) error) error {
	file, err := os.CreateTemp(s.folder, ".part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	// A name that is taken is synced too, since the caller will rely on it.
	published := publish(file.Name(), s.path(key))
	if err := s.syncNames(); err != nil {
		return err
	}
	return published
}

func (s *shelf) syncNames() error {
	folder, err := os.Open(s.folder)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (s *shelf) Get(key string, part env.Range, done func([]byte, error)) {
	var data []byte
	s.run(func() (err error) { data, err = s.read(key, part); return err }, func(err error) { done(data, err) })
}

func (s *shelf) read(key string, part env.Range) ([]byte, error) {
	file, err := os.Open(s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, env.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(part.Offset, io.SeekStart); err != nil {
		return nil, err
	}
	if part.Bytes == 0 {
		return io.ReadAll(file)
	}
	return io.ReadAll(io.LimitReader(file, part.Bytes))
}

func (s *shelf) Delete(key string, done func(error)) {
	s.run(func() error {
		if err := os.Remove(s.path(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return s.syncNames()
	}, done)
}

// List takes the last key of a page as the token of the next.
func (s *shelf) List(prefix, token string, done func(env.Page, error)) {
	var page env.Page
	s.run(func() (err error) { page, err = s.list(prefix, token); return err }, func(err error) { done(page, err) })
}

func (s *shelf) list(prefix, after string) (page env.Page, err error) {
	entries, err := os.ReadDir(s.folder)
	if err != nil {
		return env.Page{}, err
	}
	for _, entry := range entries {
		key := strings.ReplaceAll(entry.Name(), "+", "/")
		if key[0] == '.' || key <= after || !strings.HasPrefix(key, prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			page.Objects = append(page.Objects, env.ObjectInfo{Key: key, Bytes: info.Size()})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return env.Page{}, err
		}
	}
	slices.SortFunc(page.Objects, func(a, b env.ObjectInfo) int { return strings.Compare(a.Key, b.Key) })
	if len(page.Objects) > s.pageKeys {
		page.Objects = page.Objects[:s.pageKeys]
		page.Next = page.Objects[s.pageKeys-1].Key
	}
	return page, nil
}
