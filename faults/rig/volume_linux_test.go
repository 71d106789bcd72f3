package rig

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func needLoopDevices(t *testing.T, fileSystem string) {
	t.Helper()
	_, missing := exec.LookPath("mkfs." + fileSystem)
	if err := errors.Join(missing, unix.Access("/dev/loop-control", unix.W_OK)); err != nil || os.Geteuid() != 0 {
		t.Skipf("needs root, loop devices and mkfs.%s", fileSystem)
	}
}

func newTestVolume(t *testing.T, fileSystem string) *volume {
	t.Helper()
	needLoopDevices(t, fileSystem)
	v, err := newVolume(t.Context(), t.TempDir(), fileSystem)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, v.remove()) })
	return v
}

func TestACutKeepsWhatWasSyncedAndDropsTheRest(t *testing.T) {
	for _, fileSystem := range []string{"ext4", "xfs"} {
		t.Run(fileSystem, func(t *testing.T) {
			v := newTestVolume(t, fileSystem)
			synced, cached := filepath.Join(v.path, "synced"), filepath.Join(v.path, "cached")
			require.NoError(t, os.WriteFile(synced, []byte("safe"), 0o600))
			require.NoError(t, v.sync())
			require.NoError(t, os.WriteFile(cached, []byte("exposed"), 0o600))

			require.NoError(t, v.cut())
			require.NoError(t, v.remount())

			content, err := os.ReadFile(synced)
			require.NoError(t, err)
			require.Equal(t, "safe", string(content))
			content, _ = os.ReadFile(cached)
			require.Empty(t, content)
		})
	}
}

func TestARemountWaitsUntilTheCutFileSystemIsGone(t *testing.T) {
	v, elsewhere := newTestVolume(t, "ext4"), t.TempDir()
	require.NoError(t, unix.Mount(v.path, elsewhere, "", unix.MS_BIND, ""))
	require.NoError(t, v.cut())
	released := make(chan error)
	time.AfterFunc(200*time.Millisecond, func() { released <- unix.Unmount(elsewhere, 0) })
	err := v.remount()
	require.NoError(t, errors.Join(err, <-released))
	require.NoError(t, os.WriteFile(filepath.Join(v.path, "new"), []byte("alive"), 0o600))
}

// The ioctl is replaced by a counter, so that a broken guard fails this test and cuts nothing.
func TestOnlyTheRigsOwnFileSystemIsCut(t *testing.T) {
	v, other := newTestVolume(t, "ext4"), newTestVolume(t, "ext4")
	cuts := 0
	v.shutdown = func(int) error {
		cuts++
		return nil
	}
	for _, cover := range [][2]string{{"tmpfs", "tmpfs"}, {other.device.Name(), "ext4"}} {
		require.NoError(t, unix.Mount(cover[0], v.path, cover[1], 0, ""))
		cutErr, remountErr := v.cut(), v.remount()
		require.NoError(t, unix.Unmount(v.path, 0))
		require.ErrorIs(t, cutErr, errForeign)
		require.ErrorIs(t, remountErr, errForeign)
	}
	require.Zero(t, cuts)

	require.NoError(t, v.cut())
	require.Equal(t, 1, cuts)
}

func TestNothingIsLeftWhenTheBrokerDoesNotStart(t *testing.T) {
	needLoopDevices(t, "ext4")
	config := DefaultConfig()
	config.Scratch = t.TempDir()
	refusal := errors.New("no such broker")
	_, err := Run(t.Context(), config, Subject{Start: func(context.Context, string) (Broker, error) { return Broker{}, refusal }})
	require.ErrorIs(t, err, refusal)
	left, err := os.ReadDir(config.Scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}
