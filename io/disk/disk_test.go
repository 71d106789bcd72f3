package disk

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/io/loop"
)

func newLoop(t *testing.T) *loop.Loop {
	l := loop.New()
	t.Cleanup(l.Close)
	return l
}

func mustOpen(t *testing.T, path string, mode Mode) *Dir {
	d, err := Open(newLoop(t), path, mode)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

// openAs skips the test where the temporary directory cannot do direct I/O.
func openAs(t *testing.T, mode Mode) *Dir {
	if mode == Direct {
		mode = Auto
	}
	d := mustOpen(t, t.TempDir(), mode)
	if d.Fallback() != nil {
		t.Skip(d.Fallback())
	}
	require.Equal(t, mode != Buffered, d.Direct())
	return d
}

func inBothModes(t *testing.T, test func(*testing.T, Mode)) {
	for _, mode := range []Mode{Direct, Buffered} {
		t.Run(mode.String(), func(t *testing.T) { test(t, mode) })
	}
}

func await[T any](d *Dir, start func(done func(T, error))) (value T, err error) {
	d.loop.Drive(func(done func()) {
		start(func(v T, result error) { value, err = v, result; done() })
	})
	return value, err
}

func do(d *Dir, start func(done func(error))) (err error) {
	d.loop.Drive(func(done func()) {
		start(func(result error) { err = result; done() })
	})
	return err
}

func openWith(t *testing.T, d *Dir, name string, content []byte) *file {
	require.NoError(t, os.WriteFile(filepath.Join(d.path, name), content, 0o600))
	f, err := await(d, func(done func(env.File, error)) { d.Open(name, done) })
	require.NoError(t, err)
	return f.(*file)
}

func oneBlock() [][]byte { return [][]byte{env.NewBuffer(env.BlockBytes)} }

func TestContract(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		contract.Disk(t, func(t *testing.T) (contract.Loop, env.Disk) {
			d := openAs(t, mode)
			return d.loop, d
		})
	})
}

func TestADirectoryHasOneOwnerAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "made", "on", "demand")
	owner := mustOpen(t, path, Auto)
	holder := "another process"
	if runtime.GOOS == "linux" {
		holder = fmt.Sprintf("process %d", os.Getpid())
	}
	alias := filepath.Join(t.TempDir(), "alias")
	require.NoError(t, os.Symlink(path, alias))
	for _, name := range []string{path, alias} {
		_, err := Open(newLoop(t), name, Auto)
		require.EqualError(t, err, "data directory "+name+" is in use by "+holder)
	}

	require.NoError(t, owner.Close())
	mustOpen(t, path, Auto)
	left, err := os.ReadDir(path)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAPathThatCannotBeADirectoryGetsOneLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err := Open(newLoop(t), path, Auto)
	require.EqualError(t, err, "cannot open data directory "+path+": not a directory")
	_, err = Open(newLoop(t), filepath.Join(path, "below"), Auto)
	require.ErrorIs(t, err, unix.ENOTDIR)
	_, err = Open(newLoop(t), "", Auto)
	require.ErrorContains(t, err, "is empty")
}

func TestFoldersAreNeitherListedNorRemoved(t *testing.T) {
	d := mustOpen(t, t.TempDir(), Auto)
	require.NoError(t, os.Mkdir(filepath.Join(d.path, "tier"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(d.path, probeName), nil, 0o600))
	files, err := await(d, d.List)
	require.NoError(t, err)
	require.Empty(t, files)
	require.Error(t, do(d, func(done func(error)) { d.Remove("tier", done) }))
	require.DirExists(t, filepath.Join(d.path, "tier"))
}

func TestAFileCutWithinABlockIsPaddedWithZeros(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		d := openAs(t, mode)
		f, buffer := openWith(t, d, "cut", []byte("short")), env.NewBuffer(2*env.BlockBytes)
		copy(buffer, bytes.Repeat([]byte{1}, len(buffer)))
		require.NoError(t, do(d, func(done func(error)) { f.Read(buffer, 0, done) }))
		require.Equal(t, "short", string(bytes.TrimRight(buffer, "\x00")))
	})
}

func TestAppendingZerosStandsInForPreallocation(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		f := openWith(t, openAs(t, mode), "a", []byte("kept"))
		for _, size := range []int64{10, 2*zerosBytes + 1} {
			require.NoError(t, f.appendZeros(size))
			require.NoError(t, f.appendZeros(1))
			content, err := os.ReadFile(f.handle.Name())
			require.NoError(t, err)
			require.EqualValues(t, env.RoundUp(size), len(content))
			require.Equal(t, "kept", string(bytes.TrimRight(content, "\x00")))
		}
	})
}

func TestShortAndInterruptedWritesAreResumed(t *testing.T) {
	stored, calls := []byte("................"), 0
	grudging := func(_ int, buffers [][]byte, offset int64) (int, error) {
		if calls++; calls%2 == 1 {
			return -1, unix.EINTR
		}
		all := slices.Concat(buffers...)
		return copy(stored[offset:], all[:min(3, len(all))]), nil
	}
	require.NoError(t, writeAll(grudging, 0, [][]byte{[]byte("a"), []byte("bc"), []byte("defghij"), []byte("k")}, 2))
	require.Equal(t, "..abcdefghijk...", string(stored))

	stuck := func(int, [][]byte, int64) (int, error) { return 0, nil }
	require.ErrorIs(t, writeAll(stuck, 0, oneBlock(), 0), io.ErrShortWrite)
}

func TestStuckReadsDoNotHoldUpWritesAndCloseWaitsForThem(t *testing.T) {
	d := mustOpen(t, t.TempDir(), Auto)
	f := openWith(t, d, "a", nil)
	for range readsMax {
		d.reads <- struct{}{}
	}
	read := make(chan error, 1)
	d.loop.Drive(func(done func()) {
		f.Read(oneBlock()[0], 0, func(err error) { read <- err })
		done()
	})
	require.NoError(t, do(d, func(done func(error)) { f.Write(oneBlock(), 0, done) }))
	require.NoError(t, do(d, f.Sync))
	require.Empty(t, read)

	closed := make(chan error, 1)
	go func() { closed <- d.Close() }()
	for do(d, d.SyncNames) == nil {
		runtime.Gosched()
	}
	require.ErrorIs(t, do(d, f.Sync), fs.ErrClosed)
	require.Empty(t, closed)
	<-d.reads
	require.NoError(t, <-read)
	require.NoError(t, <-closed)
	require.ErrorIs(t, f.handle.Close(), fs.ErrClosed)
}

func TestAClosedFileGivesBackItsDescriptor(t *testing.T) {
	d := mustOpen(t, t.TempDir(), Auto)
	f := openWith(t, d, "a", nil)
	require.NoError(t, do(d, func(done func(error)) {
		f.Write(oneBlock(), 0, done)
		f.Close()
	}))
	d.inFlight.Wait()
	require.ErrorIs(t, f.handle.Close(), fs.ErrClosed)
	require.Empty(t, d.files)
}

func TestMistakesOfTheCallerStopTheProcessInEveryMode(t *testing.T) {
	d := openAs(t, Buffered)
	f := openWith(t, d, "a", nil)
	require.Panics(t, func() { f.Write(oneBlock(), 512, nil) })
	require.Panics(t, func() { f.Read(oneBlock()[0][:512], 0, nil) })
	for _, name := range []string{"", ".", "..", "../a", "a/b", "/a"} {
		require.Panics(t, func() { d.Remove(name, nil) }, name)
	}
}

func TestTheArrayIsWhatWasLastSet(t *testing.T) {
	d := mustOpen(t, t.TempDir(), Auto)
	require.Zero(t, d.Array())
	d.SetArray(env.Array{Level: env.RAID1, Degraded: true})
	require.Equal(t, env.Array{Level: env.RAID1, Degraded: true}, d.Array())
}

func TestModeIsAFlag(t *testing.T) {
	var mode Mode
	require.Equal(t, "auto", mode.String())
	require.NoError(t, mode.Set(" Buffered"))
	require.EqualError(t, mode.Set("fast"), `"fast" is not an I/O mode: write auto, direct or buffered`)
	require.Equal(t, Buffered, mode)
}
