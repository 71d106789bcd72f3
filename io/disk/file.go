package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

const (
	// vectorsMax is IOV_MAX on Linux and macOS.
	vectorsMax = 1024
	// zerosBytes is how much one write adds to a file that the file system cannot preallocate.
	zerosBytes = 1 << 20
)

type file struct {
	dir        *Dir
	handle     *os.File
	descriptor int
	// growing keeps writes out while zeros are appended, which could land on top of them.
	growing sync.RWMutex

	stripeOffset atomic.Int64

	// These belong to the loop.
	inFlight int
	closed   bool
}

func (f *file) Read(buffer []byte, offset int64, done func(error)) {
	assertAligned(offset, buffer)
	f.submit(f.dir.reads, "read", func() error { return f.read(buffer, offset) }, done)
}

func (f *file) Write(buffers [][]byte, offset int64, done func(error)) {
	assertAligned(offset, buffers...)
	// A short write is resumed by editing the list, which is the caller's.
	own := slices.DeleteFunc(slices.Clone(buffers), func(buffer []byte) bool { return len(buffer) == 0 })
	f.submit(f.dir.changes, "write", func() error {
		f.growing.RLock()
		defer f.growing.RUnlock()
		return writeAll(unix.Pwritev, f.descriptor, own, offset)
	}, done)
}

func (f *file) Allocate(size int64, done func(error)) {
	f.submit(f.dir.changes, "allocate", func() error {
		if size <= 0 {
			return nil
		}
		defer f.locate()
		if err := preallocate(f.descriptor, size); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		return f.appendZeros(size)
	}, done)
}

func (f *file) StripeOffset() int64 { return f.stripeOffset.Load() }

func (f *file) locate() {
	if locate := f.dir.locate; locate != nil {
		f.stripeOffset.Store(env.RoundDown(locate(f.handle.Name())))
	}
}

func (f *file) Sync(done func(error)) {
	f.submit(f.dir.changes, "sync", func() error { return syncData(f.descriptor) }, done)
}

func (f *file) Close() {
	if !f.closed {
		f.closed = true
		f.releaseIfUnused()
	}
}

func (f *file) submit(through lane, verb string, operation func() error, done func(error)) {
	assert.That(!f.closed, "a closed file is not used")
	f.inFlight++
	f.dir.submit(through, operation, func(err error) {
		f.inFlight--
		f.releaseIfUnused()
		done(f.describe(verb, err))
	})
}

// releaseIfUnused closes off the loop: the last close of a removed file frees its blocks, which
// can take long.
func (f *file) releaseIfUnused() {
	if !f.closed || f.inFlight > 0 {
		return
	}
	f.dir.start(func() {
		f.dir.mu.Lock()
		delete(f.dir.files, f)
		f.dir.mu.Unlock()
		_ = f.handle.Close() // only Sync vouches for data, so a failure here breaks no promise
	})
}

func (f *file) describe(verb string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: verb, Path: f.handle.Name(), Err: err}
}

func (f *file) read(buffer []byte, offset int64) error {
	for len(buffer) > 0 {
		n, err := unix.Pread(f.descriptor, buffer, offset)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		buffer, offset = buffer[n:], offset+int64(n)
		// A direct read stops within a block only at the end of the file, and cannot go on from there.
		if n == 0 || (f.dir.direct && n%env.BlockBytes != 0) {
			break
		}
	}
	clear(buffer)
	return nil
}

// appendZeros reserves space by using it.
func (f *file) appendZeros(size int64) error {
	f.growing.Lock()
	defer f.growing.Unlock()
	info, err := f.handle.Stat()
	if err != nil || info.Size() >= size {
		return err
	}
	offset, end := env.RoundUp(info.Size()), env.RoundUp(size)
	if offset == end {
		return f.handle.Truncate(end)
	}
	zeros := env.NewBuffer(int(min(zerosBytes, end-offset)))
	for ; offset < end && err == nil; offset += zerosBytes {
		err = writeAll(unix.Pwritev, f.descriptor, [][]byte{zeros[:min(zerosBytes, end-offset)]}, offset)
	}
	return err
}

// writeAll consumes buffers, none of which is empty.
func writeAll(pwritev func(int, [][]byte, int64) (int, error), descriptor int, buffers [][]byte, offset int64) error {
	for len(buffers) > 0 {
		n, err := pwritev(descriptor, buffers[:min(len(buffers), vectorsMax)], offset)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case n == 0:
			return io.ErrShortWrite
		}
		offset += int64(n)
		for len(buffers) > 0 && n >= len(buffers[0]) {
			n, buffers = n-len(buffers[0]), buffers[1:]
		}
		if n > 0 {
			buffers[0] = buffers[0][n:]
		}
	}
	return nil
}

// assertAligned holds in buffered mode too, so that a mistake shows wherever it is run.
func assertAligned(offset int64, buffers ...[]byte) {
	assert.That(offset >= 0 && offset%env.BlockBytes == 0, "disk I/O begins on a block")
	for _, buffer := range buffers {
		assert.That(env.IsAligned(buffer), "disk buffers are aligned")
	}
}
