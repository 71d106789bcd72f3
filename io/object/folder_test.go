package object

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
)

// testFolder adds blocking calls to a folder's own fields.
type testFolder struct {
	blocking
	folder *folder
	root   string
}

func openFolder(t *testing.T, path string) testFolder {
	l := newLoop(t)
	store, err := OpenFolder(l, path)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	f := store.(*folder)
	return testFolder{blocking{f, l}, f, f.root}
}

func tree(t *testing.T, root string) (paths []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

func TestFolderContract(t *testing.T) {
	contract.Objects(t, func(t *testing.T) (contract.Loop, env.Objects) {
		f := openFolder(t, filepath.Join(t.TempDir(), "made", "tier"))
		f.folder.pageKeys = 2
		return f.loop, f.folder
	})
}

func TestAKeyCannotLeaveTheFolder(t *testing.T) {
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "secret"), nil, 0o600))
	f := openFolder(t, filepath.Join(outside, "tier"))
	for _, key := range []string{"", "../secret", "a/../../secret", "/a", "a/", "a//b", ".staging/a", "a b", "a\n", "é"} {
		for _, operation := range []func(string) error{f.put, f.putNew, f.get, f.delete} {
			require.ErrorContains(t, operation(key), "a key is names of letters", "%q", key)
		}
	}
	objects, err := f.firstPage("../")
	require.NoError(t, err)
	require.Empty(t, objects)
	require.Equal(t, []string{"secret", "tier", "tier/.staging"}, tree(t, outside))
}

func TestTheFolderOfAKeyIsNoObject(t *testing.T) {
	f := openFolder(t, t.TempDir())
	require.NoError(t, f.put("a/b"))
	for _, key := range []string{"a", "a/b/c"} {
		require.ErrorIs(t, f.get(key), env.ErrNotFound)
		require.NoError(t, f.delete(key))
		require.Error(t, f.put(key))
		err := f.putNew(key)
		require.Error(t, err)
		require.NotErrorIs(t, err, env.ErrExists)
	}
	require.Equal(t, []string{".staging", "a", "a/b"}, tree(t, f.root))
}

func TestWritersThatShareAFolderLeaveNothingBehind(t *testing.T) {
	path := t.TempDir()
	var writers sync.WaitGroup
	for writer := range 4 {
		f, key := openFolder(t, path), fmt.Sprintf("topic/0/%d", writer)
		writers.Go(func() {
			for range 15 {
				assert.NoError(t, f.putNew(key))
				assert.NoError(t, f.delete(key))
			}
		})
	}
	writers.Wait()
	require.Equal(t, []string{".staging"}, tree(t, path))
}

func TestWhatACrashLeftIsHiddenAndLaterSwept(t *testing.T) {
	f := openFolder(t, t.TempDir())
	for _, name := range []string{".staging/old", ".staging/recent", "not a key"} {
		require.NoError(t, os.WriteFile(filepath.Join(f.root, name), nil, 0o600))
	}
	long := time.Now().Add(-2 * abandonedAfter)
	require.NoError(t, os.Chtimes(filepath.Join(f.folder.staging(), "old"), long, long))

	objects, err := openFolder(t, f.root).firstPage("")
	require.NoError(t, err)
	require.Empty(t, objects)
	require.Equal(t, []string{".staging", ".staging/recent", "not a key"}, tree(t, f.root))

	// No put and no restart is needed for the rest to go.
	ticks, closing := make(chan time.Time), make(chan struct{})
	go func() { ticks <- time.Now().Add(2 * abandonedAfter); close(closing) }()
	f.folder.keepSweeping(ticks, closing)
	require.Equal(t, []string{".staging", "not a key"}, tree(t, f.root))
}

func TestAnUnmountedFolderIsNotTakenForAnEmptyOne(t *testing.T) {
	f := openFolder(t, filepath.Join(t.TempDir(), "share"))
	require.NoError(t, f.put("a/b"))
	require.NoError(t, os.Rename(f.root, f.root+"-away"))
	require.NoError(t, os.Mkdir(f.root, 0o700))

	_, listed := f.firstPage("")
	for _, err := range []error{f.get("a/b"), f.delete("a/b"), f.put("a/c"), listed} {
		require.ErrorContains(t, err, "check that it is mounted")
		require.NotErrorIs(t, err, env.ErrNotFound)
	}
	require.Empty(t, tree(t, f.root))
}

func TestAFolderMayBeTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	f := openFolder(t, "./")
	require.NoError(t, f.put("a/b"))
	require.NoError(t, f.delete("a/b"))
	require.Equal(t, []string{".staging"}, tree(t, "."))
}

func TestCloseWaitsForAPutAndRefusesTheNext(t *testing.T) {
	f := openFolder(t, t.TempDir())
	f.loop.Post(func() { f.Put("a", make([]byte, 1<<20), func(error) {}) })
	f.Close()
	require.FileExists(t, filepath.Join(f.root, "a"))
	require.ErrorIs(t, f.put("b"), fs.ErrClosed)
}

func TestAFolderThatThisUserMayNotTouchIsRefused(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("needs a user other than root")
	}
	f := openFolder(t, t.TempDir())
	require.NoError(t, f.put("a/b"))
	require.NoError(t, os.Chmod(f.folder.path("a"), 0))
	defer func() { require.NoError(t, os.Chmod(f.folder.path("a"), 0o700)) }()

	_, listed := f.firstPage("")
	for _, err := range []error{f.get("a/b"), f.delete("a/b"), f.put("a/c"), listed} {
		requireFailure(t, err, env.ErrRefused, "let this user read and write the folder")
	}
}
