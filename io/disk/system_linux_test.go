package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

// mount gives the test a file system of its own, in memory.
func mount(t *testing.T, kind, options string) string {
	path := t.TempDir()
	if err := unix.Mount(kind, path, kind, 0, options); err != nil {
		t.Skipf("cannot mount a %s, which takes root: %v", kind, err)
	}
	t.Cleanup(func() { require.NoError(t, unix.Unmount(path, unix.MNT_DETACH)) })
	return path
}

func TestDirectModeBypassesThePageCache(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		flags, err := unix.FcntlInt(openWith(t, openAs(t, mode), "a", nil).handle.Fd(), unix.F_GETFL, 0)
		require.NoError(t, err)
		require.Equal(t, mode == Direct, flags&unix.O_DIRECT != 0)
	})
}

func TestAutoFallsBackAndSaysWhy(t *testing.T) {
	path := mount(t, "ramfs", "")
	_, err := Open(newLoop(t), path, Direct)
	require.EqualError(t, err, "data directory "+path+
		": the file system refuses direct I/O (invalid argument); use the I/O mode auto or buffered")

	d := mustOpen(t, path, Auto)
	require.False(t, d.Direct())
	require.ErrorContains(t, d.Fallback(), "refuses direct I/O")

	f := openWith(t, d, "a", nil) // ramfs has no fallocate either
	require.NoError(t, do(d, func(done func(error)) { f.Allocate(env.BlockBytes, done) }))
	files, err := await(d, d.List)
	require.NoError(t, err)
	require.Equal(t, []env.FileInfo{{Name: "a", Bytes: env.BlockBytes}}, files)
}

func TestAFullDiskOpensAndKeepsWhatWasAllocated(t *testing.T) {
	const size = 16 * env.BlockBytes
	path := mount(t, "tmpfs", "size=64k,nr_inodes=2")
	d := mustOpen(t, path, Auto)
	f := openWith(t, d, "a", nil)
	require.NoError(t, do(d, func(done func(error)) { f.Allocate(size, done) }))
	require.NoError(t, d.Close())
	require.ErrorIs(t, os.WriteFile(filepath.Join(path, "b"), nil, 0o600), unix.ENOSPC)

	full := mustOpen(t, path, Auto)
	require.Equal(t, d.Direct(), full.Direct())
	space, err := await(full, full.Space)
	require.NoError(t, err)
	require.Equal(t, env.Space{TotalBytes: size}, space)

	a, err := await(full, func(done func(env.File, error)) { full.Open("a", done) })
	require.NoError(t, err)
	require.NoError(t, do(full, func(done func(error)) { a.Write(oneBlock(), size-env.BlockBytes, done) }))
	require.ErrorIs(t, do(full, func(done func(error)) { a.Write(oneBlock(), size, done) }), env.ErrNoSpace)
	require.ErrorIs(t, do(full, func(done func(error)) { a.Allocate(2*size, done) }), env.ErrNoSpace)
	_, err = await(full, func(done func(env.File, error)) { full.Create("b", done) })
	require.ErrorIs(t, err, env.ErrNoSpace)
	require.NoError(t, do(full, func(done func(error)) { full.Rename("a", "b", done) }))
}

func TestOpenDropsWhatThePageCacheHolds(t *testing.T) {
	d := openAs(t, Buffered)
	var system unix.Statfs_t
	require.NoError(t, unix.Statfs(d.path, &system))
	f := openWith(t, d, "a", make([]byte, env.BlockBytes))
	require.NoError(t, do(d, f.Sync))
	var cache unix.Cachestat_t
	measure := func() error { return unix.Cachestat(uint(f.descriptor), &unix.CachestatRange{}, &cache, 0) }
	if err := measure(); err != nil || cache.Cache == 0 || system.Type == unix.TMPFS_MAGIC {
		t.Skip("this kernel or file system does not show a page cache that can be dropped")
	}

	// The kernel may pass over a page that it is busy with.
	for attempt := 0; cache.Cache > 0 && attempt < 100; attempt++ {
		_, err := await(d, func(done func(env.File, error)) { d.Open("a", done) })
		require.NoError(t, err)
		require.NoError(t, measure())
	}
	require.Zero(t, cache.Cache)
}
