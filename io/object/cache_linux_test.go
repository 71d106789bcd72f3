package object

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

func cachedPages(t *testing.T, path string, size int) (count int) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, file.Close()) }()
	mapped, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(mapped)) }()

	pages := make([]byte, size/os.Getpagesize())
	_, _, failure := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), uintptr(unsafe.Pointer(&pages[0])))
	require.Zero(t, failure)
	for _, page := range pages {
		count += int(page & 1)
	}
	return count
}

func TestAFolderKeepsItsObjectsOutOfThePageCache(t *testing.T) {
	f := openFolder(t, t.TempDir())
	var system unix.Statfs_t
	require.NoError(t, unix.Statfs(f.root, &system))
	if system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("needs ext4 or XFS")
	}
	// The kernel may keep a page that it is busy with.
	const size = 4 << 20
	few := size / os.Getpagesize() / 8

	require.NoError(t, f.putData("a", make([]byte, size)))
	require.Less(t, cachedPages(t, f.folder.path("a"), size), few)
	_, err := f.read("a", env.Range{Offset: 1, Bytes: size / 2})
	require.NoError(t, err)
	require.Less(t, cachedPages(t, f.folder.path("a"), size), few)
}
