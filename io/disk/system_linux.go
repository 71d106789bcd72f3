package disk

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ncw/directio"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

// tryDirect says why direct I/O cannot be used on the file at path, or returns nil.
func tryDirect(path string) error {
	handle, err := directio.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return fmt.Errorf("the file system refuses direct I/O (%w)", errors.Unwrap(err))
	}
	defer func() { _ = handle.Close() }()

	// Some file systems take the flag and use the page cache anyway. Since Linux 6.1 they say so.
	var stat unix.Statx_t
	err = unix.Statx(int(handle.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stat)
	if err != nil || stat.Mask&unix.STATX_DIOALIGN == 0 {
		return nil
	}
	switch alignment := max(stat.Dio_offset_align, stat.Dio_mem_align); {
	case alignment == 0:
		return errors.New("the file system, as it is mounted, does no direct I/O")
	case alignment > env.BlockBytes:
		return fmt.Errorf("direct I/O here needs blocks of %d bytes, and Sluice uses %d", alignment, env.BlockBytes)
	}
	return nil
}

func syncData(descriptor int) error {
	return retry(func() error { return unix.Fdatasync(descriptor) })
}

func preallocate(descriptor int, size int64) error {
	return retry(func() error { return unix.Fallocate(descriptor, 0, 0, size) })
}

func dropCache(descriptor int) error { return unix.Fadvise(descriptor, 0, 0, unix.FADV_DONTNEED) }

func spaceUnit(stat *unix.Statfs_t) int64 { return int64(stat.Frsize) } //nolint:unconvert // 32 bits on some processors

// lockHolder finds the process that has locked a file, or returns 0. It cannot see into
// another container.
func lockHolder(descriptor int) int {
	var stat unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Fstat(descriptor, &stat) != nil {
		return 0
	}
	device := uint64(stat.Dev) //nolint:unconvert // 32 bits on some processors
	identity := fmt.Sprintf("%02x:%02x:%d", unix.Major(device), unix.Minor(device), stat.Ino)
	for line := range strings.Lines(string(locks)) {
		// 1: FLOCK  ADVISORY  WRITE 412 fe:00:1234 0 EOF
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" && fields[5] == identity {
			process, _ := strconv.Atoi(fields[4])
			return process
		}
	}
	return 0
}
