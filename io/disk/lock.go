package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// lock takes the directory itself rather than a file in it. That needs no space, leaves
// nothing to clean up, and ends with the process however the process ends.
func lock(path string) (*os.File, error) {
	handle, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open data directory %s: %w", path, errors.Unwrap(err))
	}
	descriptor := int(handle.Fd())
	err = retry(func() error { return unix.Flock(descriptor, unix.LOCK_EX|unix.LOCK_NB) })
	if err == nil {
		return handle, nil
	}
	if !errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("cannot lock data directory %s: %w", path, err)
	} else if holder := lockHolder(descriptor); holder > 0 {
		err = fmt.Errorf("data directory %s is in use by process %d", path, holder)
	} else {
		err = fmt.Errorf("data directory %s is in use by another process", path)
	}
	return nil, errors.Join(err, handle.Close())
}
