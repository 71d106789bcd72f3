package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

var errReadOnly = errors.New("an inspection changes nothing")

// readOnly is an env.Disk that cannot change its directory, whatever is asked of it. So it also works
// on one that is mounted read-only. A sync has nothing to do.
type readOnly struct {
	ctx     context.Context
	workers env.Workers
	handle  *os.File
	// read counts bytes, for the progress.
	read atomic.Int64
}

// openReadOnly shares the lock that a broker takes for itself, so none can start meanwhile.
func openReadOnly(ctx context.Context, workers env.Workers, path string) (*readOnly, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(handle.Fd()), unix.LOCK_SH|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("data directory %s is in use: stop its node first, or ask that with 'sluice status'", path), handle.Close())
	}
	return &readOnly{ctx: ctx, workers: workers, handle: handle}, nil
}

func run[T any](d *readOnly, work func() (T, error), done func(T, error)) {
	var value T
	var err error
	d.workers.Run(func() {
		if err = d.ctx.Err(); err == nil {
			value, err = work()
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = env.ErrNotFound
		}
	}, func() { done(value, err) })
}

func (d *readOnly) answer(err error, done func(error)) {
	d.workers.Run(func() {}, func() { done(err) })
}

func (d *readOnly) Name() string   { return d.handle.Name() }
func (*readOnly) Array() env.Array { return env.Array{} }

func (d *readOnly) List(done func([]env.FileInfo, error)) {
	run(d, func() (files []env.FileInfo, err error) {
		entries, err := os.ReadDir(d.Name())
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			if info.Mode().IsRegular() {
				files = append(files, env.FileInfo{Name: entry.Name(), Bytes: info.Size()})
			}
		}
		return files, err
	}, done)
}

func (d *readOnly) Open(name string, done func(env.File, error)) {
	run(d, func() (env.File, error) {
		handle, err := os.Open(filepath.Join(d.Name(), name))
		if err != nil {
			return nil, err
		}
		return &file{disk: d, handle: handle}, nil
	}, done)
}

func (d *readOnly) Create(_ string, done func(env.File, error)) {
	d.answer(errReadOnly, func(err error) { done(nil, err) })
}

func (d *readOnly) Space(done func(env.Space, error)) {
	d.answer(errors.ErrUnsupported, func(err error) { done(env.Space{}, err) })
}

func (d *readOnly) Rename(_, _ string, done func(error)) { d.answer(errReadOnly, done) }
func (d *readOnly) Remove(_ string, done func(error))    { d.answer(errReadOnly, done) }
func (d *readOnly) SyncNames(done func(error))           { d.answer(nil, done) }

type file struct {
	disk    *readOnly
	handle  *os.File
	reading int
	closed  bool
}

func (f *file) Read(buffer []byte, offset int64, done func(error)) {
	f.reading++
	run(f.disk, func() (int, error) { return f.handle.ReadAt(buffer, offset) }, func(count int, err error) {
		if f.disk.read.Add(int64(count)); errors.Is(err, io.EOF) {
			clear(buffer[count:])
			err = nil
		}
		if f.reading--; f.closed {
			f.Close()
		}
		done(err)
	})
}

func (f *file) Close() {
	if f.closed = true; f.reading == 0 {
		_ = f.handle.Close() // Nothing was written.
	}
}

func (f *file) Write(_ [][]byte, _ int64, done func(error)) { f.disk.answer(errReadOnly, done) }
func (f *file) Allocate(_ int64, done func(error))          { f.disk.answer(errReadOnly, done) }
func (f *file) Sync(done func(error))                       { f.disk.answer(nil, done) }
func (*file) StripeOffset() int64                           { return 0 }
