package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/loop"
)

const (
	scratchName  = "scratch"
	scratchBytes = 64 * units.MiB
	// freeBytesMin keeps the scratch file from taking the space of a broker's next segments.
	freeBytesMin    = 4 * scratchBytes
	largeWriteBytes = 4 * units.MiB
	syncsMax        = 200
	// phaseTime ends each of the two measurements early on a slow disk.
	phaseTime = time.Second
)

// measurement is what the broker's own disk driver achieved in a newly allocated file.
type measurement struct {
	// noDirect is why the driver fell back to buffered I/O, or nil.
	noDirect error
	// alignment is zero if alignmentUnknown says why.
	alignment        raid.Alignment
	alignmentUnknown error

	syncs                  int
	write, sync, worstSync time.Duration
	bytesPerSecond         int64
}

// scratch is an open file with a blocking face.
type scratch struct {
	loop *loop.Loop
	file env.File
}

func (s *scratch) do(start func(done func(error))) (err error) {
	s.loop.Drive(func(finished func()) {
		start(func(result error) {
			err = result
			finished()
		})
	})
	return err
}

func (s *scratch) write(buffer []byte, offset int64) error {
	return s.do(func(done func(error)) { s.file.Write([][]byte{buffer}, offset, done) })
}

// measure works in a folder of its own, since a running broker holds the directory's lock.
func measure(ctx context.Context, directory string, storage raid.Storage) (_ *measurement, err error) {
	folder, err := os.MkdirTemp(directory, ".sluice-doctor-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	s := &scratch{loop: loop.New()}
	defer s.loop.Close()
	dir, err := disk.Open(s.loop, folder, disk.Auto)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	if err := s.create(dir); err != nil {
		return nil, err
	}
	m := &measurement{noDirect: dir.Fallback()}
	m.alignment, m.alignmentUnknown = storage.Alignment(filepath.Join(folder, scratchName))
	// Without a name the file goes with the process, even if that is killed. NFS refuses this,
	// and the deferred removal sees to it.
	_ = os.RemoveAll(folder)

	if err := m.timeSyncs(ctx, s); err != nil {
		return nil, err
	}
	if err := m.timeLargeWrites(ctx, s, storage.Array().StripeBytes()); err != nil {
		return nil, err
	}
	return m, nil
}

func (s *scratch) create(dir *disk.Dir) error {
	var space env.Space
	if err := s.do(func(done func(error)) {
		dir.Space(func(found env.Space, err error) { space = found; done(err) })
	}); err != nil {
		return err
	}
	if space.FreeBytes < freeBytesMin {
		return fmt.Errorf("only %s is free, and it takes %s to do so safely", units.Bytes(space.FreeBytes).Rounded(), units.Bytes(freeBytesMin).Rounded())
	}
	if err := s.do(func(done func(error)) {
		dir.Create(scratchName, func(file env.File, err error) { s.file = file; done(err) })
	}); err != nil {
		return err
	}
	if err := s.do(func(done func(error)) { s.file.Allocate(scratchBytes, done) }); err != nil {
		return err
	}
	return s.do(s.file.Sync)
}

// noise defeats a device or file system that compresses.
func noise(size int64) []byte {
	buffer := env.NewBuffer(int(size))
	_, _ = rand.Read(buffer) // It never fails.
	return buffer
}

func (m *measurement) timeSyncs(ctx context.Context, s *scratch) error {
	block := noise(env.BlockBytes)
	var writes, syncs []time.Duration
	for began := time.Now(); m.syncs == 0 || m.syncs < syncsMax && time.Since(began) < phaseTime; m.syncs++ {
		before := time.Now()
		err := s.write(block, int64(m.syncs)*env.BlockBytes)
		written := time.Now()
		if err := errors.Join(err, s.do(s.file.Sync), ctx.Err()); err != nil {
			return err
		}
		writes, syncs = append(writes, written.Sub(before)), append(syncs, time.Since(written))
	}
	slices.Sort(writes)
	slices.Sort(syncs)
	m.write, m.sync, m.worstSync = writes[m.syncs/2], syncs[m.syncs/2], syncs[m.syncs-1]
	return nil
}

// timeLargeWrites writes whole stripes where it can, and counts the final sync.
func (m *measurement) timeLargeWrites(ctx context.Context, s *scratch, stripe int64) error {
	size := int64(largeWriteBytes)
	if stripe > 0 && stripe <= scratchBytes/4 {
		size = (size + stripe - 1) / stripe * stripe
	}
	buffer := noise(size)
	began, written := time.Now(), int64(0)
	// The first piece of the file holds the small writes.
	for ; written == 0 || written+2*size <= scratchBytes && time.Since(began) < phaseTime; written += size {
		if err := errors.Join(s.write(buffer, size+written), ctx.Err()); err != nil {
			return err
		}
	}
	if err := s.do(s.file.Sync); err != nil {
		return err
	}
	m.bytesPerSecond = int64(float64(written) / time.Since(began).Seconds())
	return nil
}
