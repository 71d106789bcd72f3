package object

import (
	"os"

	"golang.org/x/sys/unix"
)

// dropCache keeps objects, which are large and seldom read twice, from pushing everything else
// out of the page cache. It is only advice, so its failure is none of the operation's.
func dropCache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }

// noReadAhead stops the kernel from reading what dropCache would throw away. The core does its
// own reading ahead.
func noReadAhead(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM) }
