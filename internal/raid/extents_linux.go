package raid

import (
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The FIEMAP request and its structures, as in linux/fiemap.h.
const (
	fiemapRequest = 0xC020660B

	extentIsLast     = 0x001
	extentIsUnplaced = 0x002 // not allocated yet
	extentIsEncoded  = 0x008
	extentIsPacked   = 0x100 // shares a block with metadata or other files

	extentsPerRequest = 64
)

type fiemap struct {
	start, length           uint64
	flags, mapped, capacity uint32
	_                       uint32
	extents                 [extentsPerRequest]struct {
		logical, physical, length uint64
		_                         [2]uint64
		flags                     uint32
		_                         [3]uint32
	}
}

func readExtents(path string) ([]extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	var extents []extent
	for start, more := uint64(0), true; more; {
		request := fiemap{start: start, length: math.MaxUint64 - start, capacity: extentsPerRequest}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), fiemapRequest, uintptr(unsafe.Pointer(&request))); errno != 0 {
			return nil, fmt.Errorf("the file system gives no map of extents: %w", errno)
		}
		more = false
		for _, e := range request.extents[:request.mapped] {
			if e.flags&(extentIsUnplaced|extentIsEncoded|extentIsPacked) == 0 {
				extents = append(extents, extent{int64(e.logical), int64(e.physical), int64(e.length)})
			}
			start, more = e.logical+e.length, e.flags&extentIsLast == 0
		}
	}
	return extents, nil
}
