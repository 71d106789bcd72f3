// Package raid finds out what a directory is stored on: the file system, and the block devices
// under it through partitions, the device mapper and md arrays. It reads only /sys and /proc,
// needs no privilege, and changes nothing.
package raid

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/core/env"
)

// Storage is what lies under a directory.
type Storage struct {
	// FileSystem is the kernel's name for it, such as ext4 or tmpfs, or empty if unknown.
	FileSystem string
	// Device holds the file system. It is nil if there is none, or it cannot be seen.
	Device *Device
	// Stated is the operator's word on the geometry, which overrides what was found.
	Stated Geometry
	// Caveats say, as sentences for the operator, what could not be found out.
	Caveats []string

	sysfsPath string // of Device
}

// Inspect examines the storage under path. It fails only if the path cannot be reached: what
// the system does not show becomes a caveat. The zero Geometry states nothing.
func Inspect(path string, stated Geometry) (Storage, error) {
	var stat unix.Stat_t
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err == nil {
		err = unix.Stat(resolved, &stat)
	}
	if err != nil {
		return Storage{}, fmt.Errorf("cannot examine the storage under %s: %w", path, err)
	}
	device := uint64(stat.Dev) //nolint:unconvert // 32 bits on some systems
	return inspect("/", resolved, fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device)), stated), nil
}

// inspect reads the sys, proc and dev that are under root. The number is as in "8:1".
func inspect(root, path, number string, stated Geometry) Storage {
	mount := findMount(root, path, number)
	s := Storage{FileSystem: mount.fileSystem, Stated: stated, sysfsPath: filepath.Join(root, "sys/dev/block", number)}
	if strings.HasPrefix(number, "0:") {
		// The file system has made up a number, as btrfs does, but may still name its device.
		source, err := filepath.EvalSymlinks(filepath.Join(root, mount.source))
		if err != nil || !strings.HasPrefix(mount.source, "/dev/") {
			s.Caveats = append(s.Caveats, "The file system names no block device, so what it is stored on is unknown.")
			return s
		}
		s.sysfsPath = filepath.Join(root, "sys/class/block", filepath.Base(source))
		s.Caveats = append(s.Caveats, "The file system may span more devices than the one that it names.")
	}
	device, err := readDevice(s.sysfsPath, 0)
	if err != nil {
		s.Caveats = append(s.Caveats, fmt.Sprintf("The block device cannot be examined: %v.", err))
		return s
	}
	s.Device = &device
	for d := range device.All() {
		if d.isLVMRAID() {
			s.Caveats = append(s.Caveats,
				fmt.Sprintf("%s is a RAID volume of LVM, whose geometry and health the kernel does not publish.", d.Label))
		}
	}
	return s
}

// Array sums up the geometry that writes should respect, and the health of every array on the way.
func (s Storage) Array() env.Array {
	array := s.Stated.Array()
	if s.Device == nil {
		return array
	}
	if array.Level == env.NoRAID {
		array = s.Device.geometry()
	}
	for d := range s.Device.All() {
		if d.MD != nil {
			array.Degraded = array.Degraded || d.MD.MissingDisks > 0
			array.Rebuilding = array.Rebuilding || d.MD.Rebuilding()
		}
	}
	return array
}

// geometry is that of the array at or under d. Where d spans several that differ, no geometry
// is right for every file, and there is none.
func (d Device) geometry() env.Array {
	var below env.Array
	for i, member := range d.Below {
		if geometry := member.geometry(); i == 0 {
			below = geometry
		} else if geometry != below {
			below = env.Array{}
			break
		}
	}
	if d.MD == nil {
		return below
	}
	own := d.MD.geometry()
	switch {
	case own.Level == env.NoRAID:
		return below
	case own.Level == env.RAID0 && below.Level == env.RAID1:
		own.Level = env.RAID10
	case own.Level == env.RAID0 && below.Level != env.NoRAID && below.Level != env.RAID0:
		// As in RAID 50 or 60, it is the inner stripe that decides what a write costs.
		return below
	}
	return own
}
