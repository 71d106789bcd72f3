package env

import (
	"errors"
	"unsafe"
)

// BlockBytes is the unit of disk I/O. The address, length and file offset of every buffer
// that is read or written are multiples of it.
const BlockBytes = 4096

// Errors that callers tell apart with errors.Is. Any other error is a failure of the device.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrNoSpace  = errors.New("no space left")
)

// Disk is one data directory: a flat set of files. Operations in flight together may take
// effect in any order. A name that was created, renamed or removed is durable only after a
// SyncNames that began after that change completed.
type Disk interface {
	// Name is how the operator knows the directory.
	Name() string
	// Array describes the storage under the directory as it is now.
	Array() Array
	// List gives the regular files, sorted by name.
	List(done func([]FileInfo, error))
	// Create makes an empty file, replacing any of that name, and opens it.
	Create(name string, done func(File, error))
	// Open opens a file for reading and writing, or fails with ErrNotFound. It drops what a
	// cache holds of the file, other than writes that are still on their way to the device,
	// so that data whose sync once failed is not read back as if it were stored.
	Open(name string, done func(File, error))
	// Rename replaces any file named to. It needs no free space. Open files stay usable.
	Rename(from, to string, done func(error))
	// Remove deletes a name, or fails with ErrNotFound. Open files stay usable.
	Remove(name string, done func(error))
	// SyncNames makes the directory's entries durable.
	SyncNames(done func(error))
	// Space reports the size of the file system and how much of it can still be used.
	Space(done func(Space, error))
}

// FileInfo names a file and its length.
type FileInfo struct {
	Name  string
	Bytes int64
}

// Space is the capacity of a file system.
type Space struct {
	TotalBytes int64
	FreeBytes  int64
}

// File is an open file. A buffer belongs to the driver until its operation completes.
type File interface {
	// Read fills buffer from offset. What lies past the end of the file reads as zeros.
	Read(buffer []byte, offset int64, done func(error))
	// Write stores the buffers one after another at offset, growing the file if it must.
	// After a failure the range holds any mix of old and new bytes.
	Write(buffers [][]byte, offset int64, done func(error))
	// Allocate grows the file to at least size and reserves the space, so that writes within
	// it do not fail with ErrNoSpace. The new part reads as zeros.
	Allocate(size int64, done func(error))
	// Sync makes durable the file's size and every write that completed before this call.
	// After a failure those writes may be gone, even if a later Sync succeeds.
	Sync(done func(error))
	// StripeOffset is how far past the start of a stripe the file begins, in whole blocks, as of its
	// opening or last Allocate. It is zero if that is not known. Only speed may depend on it.
	StripeOffset() int64
	// Close releases the file once the operations in flight have completed.
	Close()
}

// NewBuffer returns zeroed memory that is aligned for disk I/O, rounded up to whole blocks.
func NewBuffer(size int) []byte {
	size = RoundUp(size)
	if exact := make([]byte, size); IsAligned(exact) {
		return exact
	}
	spacious := make([]byte, size+BlockBytes)
	skip := int(-address(spacious) % BlockBytes)
	return spacious[skip : skip+size : skip+size]
}

// IsAligned reports whether buffer may be used for disk I/O.
func IsAligned(buffer []byte) bool {
	return len(buffer)%BlockBytes == 0 && (len(buffer) == 0 || address(buffer)%BlockBytes == 0)
}

// RoundUp rounds a size or an offset up to whole blocks.
func RoundUp[N ~int | ~int64](n N) N { return (n + BlockBytes - 1) &^ (BlockBytes - 1) }

// RoundDown rounds a size or an offset down to whole blocks.
func RoundDown[N ~int | ~int64](n N) N { return n &^ (BlockBytes - 1) }

func address(buffer []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(buffer))) }
