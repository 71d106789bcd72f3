package raid

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Kind is the role of a block device.
type Kind string

// The kinds of device. A hardware array looks like a Disk.
const (
	Disk      Kind = "disk"
	Partition Kind = "partition"
	MDArray   Kind = "md"
	LVM       Kind = "lvm"
	Crypt     Kind = "crypt"
	Multipath Kind = "multipath"
	Mapped    Kind = "mapped" // any other target of the device mapper
)

// WriteCache is how a device says that it treats writes. It is empty if the device does not say.
type WriteCache string

// A WriteThrough device gets no flushes from the kernel: it has no cache, a protected one, or lies.
const (
	WriteBack    WriteCache = "write back"
	WriteThrough WriteCache = "write through"
)

// Device is a block device and those that it is made of.
type Device struct {
	Name  string // the kernel's, such as sda1, md0 or dm-3
	Label string // the device mapper's name, if it has one
	Kind  Kind
	Bytes int64
	// StartBytes is where a partition begins on the device below it.
	StartBytes int64
	// Queue of a partition is that of its disk.
	Queue Queue
	// MD is nil unless Kind is MDArray.
	MD    *MD
	Below []Device
}

// Queue is what a device claims about itself. A size is zero if it makes no claim.
type Queue struct {
	WriteCache      WriteCache
	ForceUnitAccess bool
	Rotational      bool

	LogicalBlockBytes  int64
	PhysicalBlockBytes int64
	// MinimumIOBytes and OptimalIOBytes are the chunk and the stripe on some hardware arrays.
	MinimumIOBytes int64
	OptimalIOBytes int64
}

const (
	// sectorBytes is the unit of sysfs, whatever the device's block size.
	sectorBytes = 512
	// depthMax is far beyond any real stack, and ends a loop of links.
	depthMax = 16
)

// All gives d and every device under it, each before its members.
func (d Device) All() iter.Seq[Device] {
	return func(yield func(Device) bool) { d.visit(yield) }
}

func (d Device) visit(yield func(Device) bool) bool {
	return yield(d) && !slices.ContainsFunc(d.Below, func(member Device) bool { return !member.visit(yield) })
}

func (d Device) isLVMRAID() bool {
	return d.Kind == LVM && slices.ContainsFunc(d.Below, func(member Device) bool {
		return strings.Contains(member.Label, "_rimage_")
	})
}

func readDevice(link string, depth int) (Device, error) {
	if depth > depthMax {
		return Device{}, fmt.Errorf("%s is more than %d devices deep", link, depthMax)
	}
	path, err := filepath.EvalSymlinks(link)
	if err != nil {
		return Device{}, err
	}
	folder := attributes(path)
	d := Device{Name: filepath.Base(path), Kind: Disk, Bytes: folder.number("size") * sectorBytes}
	switch {
	case folder.has("partition"):
		whole, err := readDevice(filepath.Dir(path), depth+1)
		d.Kind, d.StartBytes = Partition, folder.number("start")*sectorBytes
		d.Queue, d.Below = whole.Queue, []Device{whole}
		return d, err
	case folder.has("md"):
		d.Kind = MDArray
		if d.MD, err = readMD(folder.in("md")); err != nil {
			return d, err
		}
	case folder.has("dm"):
		d.Kind, d.Label = mapperKind(folder.text("dm/uuid")), folder.text("dm/name")
	}
	d.Queue = readQueue(folder.in("queue"))
	d.Below, err = readMembers(filepath.Join(path, "slaves"), depth+1)
	return d, err
}

// readMembers passes over a member that has vanished: that is just when the array's own state
// has to get through.
func readMembers(folder string, depth int) ([]Device, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var members []Device
	for _, entry := range entries {
		member, err := readDevice(filepath.Join(folder, entry.Name()), depth)
		if err == nil {
			members = append(members, member)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return members, nil
}

// mapperKind goes by the prefix that each tool gives to the identifiers of its devices.
func mapperKind(uuid string) Kind {
	switch owner, _, _ := strings.Cut(uuid, "-"); owner {
	case "LVM":
		return LVM
	case "CRYPT":
		return Crypt
	case "mpath":
		return Multipath
	}
	return Mapped
}

func readQueue(queue attributes) Queue {
	return Queue{
		WriteCache:         WriteCache(queue.text("write_cache")),
		ForceUnitAccess:    queue.number("fua") == 1,
		Rotational:         queue.number("rotational") == 1,
		LogicalBlockBytes:  queue.number("logical_block_size"),
		PhysicalBlockBytes: queue.number("physical_block_size"),
		MinimumIOBytes:     queue.number("minimum_io_size"),
		OptimalIOBytes:     queue.number("optimal_io_size"),
	}
}

// attributes is a folder of sysfs. Which files it has depends on the kernel and the device, so
// one that is missing reads as empty or zero.
type attributes string

func (a attributes) in(name string) attributes { return attributes(filepath.Join(string(a), name)) }

func (a attributes) has(name string) bool {
	_, err := os.Stat(string(a.in(name)))
	return err == nil
}

func (a attributes) text(name string) string {
	content, _ := os.ReadFile(string(a.in(name)))
	return strings.TrimSpace(string(content))
}

// choice takes the word in brackets from a list such as "[write-through] write-back".
func (a attributes) choice(name string) string {
	_, rest, _ := strings.Cut(a.text(name), "[")
	chosen, _, _ := strings.Cut(rest, "]")
	return chosen
}

// number takes the first of two, for md writes "new (old)" during a reshape.
func (a attributes) number(name string) int64 {
	first, _, _ := strings.Cut(a.text(name), " ")
	number, err := strconv.ParseInt(first, 10, 64)
	if err != nil {
		return 0
	}
	return number
}
