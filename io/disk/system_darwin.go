package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

func tryDirect(string) error { return errors.New("macOS has no direct I/O") }

// syncData asks the drive to empty its cache, which fsync on macOS does not. Network file
// systems offer only fsync.
func syncData(descriptor int) error {
	return retry(func() error {
		_, err := unix.FcntlInt(uintptr(descriptor), unix.F_FULLFSYNC, 0)
		if errors.Is(err, errors.ErrUnsupported) {
			return unix.Fsync(descriptor)
		}
		return err
	})
}

func preallocate(int, int64) error { return errors.ErrUnsupported }

// dropCache does nothing, for macOS has no call that drops one file's pages by descriptor.
func dropCache(int) error { return nil }

func spaceUnit(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }

// lockHolder returns 0, for macOS does not say who holds a lock.
func lockHolder(int) int { return 0 }
