package disk

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

// fileBytesMax is the room that each file has on the array, as one extent.
const fileBytesMax = units.TiB

// directory holds the names as processes see them, and as the media has them.
type directory struct {
	names, durableNames map[string]*inode
	// unsyncedNames leads from durableNames to names.
	unsyncedNames []nameChange
	nameChanges   uint64
	// inodes holds every file that is in use or that a crash could bring back, by address.
	inodes  []*inode
	created int64
}

// nameChange takes a file from one name to another. A creation has no from, and a removal no to.
type nameChange struct {
	number   uint64
	file     *inode
	from, to string
}

func newDirectory() directory {
	return directory{names: map[string]*inode{}, durableNames: map[string]*inode{}}
}

func (c nameChange) applyTo(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.file
	}
}

func (d *Disk) newInode() *inode {
	stripe := max(d.Array().StripeBytes(), env.BlockBytes)
	n := &inode{address: d.created*(fileBytesMax/stripe+3)*stripe + d.config.RAID.OffsetBytes}
	if d.config.RAID.Scattered {
		n.address += d.created * 7 * env.BlockBytes % stripe
	}
	d.created++
	d.inodes = append(d.inodes, n)
	return n
}

// blockAt finds the written block at an address of the array. The file is nil if there is none.
func (d *Disk) blockAt(address int64) (n *inode, index int64) {
	next, _ := slices.BinarySearchFunc(d.inodes, address+1, func(n *inode, address int64) int {
		return cmp.Compare(n.address, address)
	})
	if next == 0 {
		return nil, 0
	}
	n = d.inodes[next-1]
	if index = (address - n.address) / env.BlockBytes; n.image.Get(index) == nil {
		return nil, 0
	}
	return n, index
}

func (d *Disk) changeName(n *inode, from, to string) {
	if replaced := d.names[to]; replaced != nil {
		replaced.linked = false
	}
	n.name, n.linked = cmp.Or(to, from), to != ""
	d.nameChanges++
	c := nameChange{d.nameChanges, n, from, to}
	c.applyTo(d.names)
	d.unsyncedNames = append(d.unsyncedNames, c)
}

// flushNames makes durable the changes up to and including last.
func (d *Disk) flushNames(last uint64) {
	for len(d.unsyncedNames) > 0 && d.unsyncedNames[0].number <= last {
		d.unsyncedNames[0].applyTo(d.durableNames)
		d.unsyncedNames = d.unsyncedNames[1:]
	}
	d.collect()
}

// crashNames keeps the unsynced changes that survive. One that builds on a lost change is
// lost with it, so a rename stays atomic: its file has the old name or the new.
func (d *Disk) crashNames(survives func() bool) {
	spoiled := map[string]bool{}
	for _, c := range d.unsyncedNames {
		if !spoiled[c.from] && !spoiled[c.to] && survives() {
			c.applyTo(d.durableNames)
			continue
		}
		spoiled[c.from], spoiled[c.to] = c.from != "", c.to != ""
	}
	d.names, d.unsyncedNames = maps.Clone(d.durableNames), nil
	for _, n := range d.inodes {
		n.linked = false
	}
	for name, n := range d.names {
		n.name, n.linked = name, true
	}
	d.collect()
}

// collect frees the files that nothing can reach any more.
func (d *Disk) collect() {
	d.inodes = slices.DeleteFunc(d.inodes, func(n *inode) bool {
		if n.linked || n.users > 0 || n.writingBack || d.mayReturn(n) {
			return false
		}
		d.dropPages(n)
		n.truncate(0)
		return true
	})
}

func (d *Disk) mayReturn(n *inode) bool {
	for _, durable := range d.durableNames {
		if durable == n {
			return true
		}
	}
	return slices.ContainsFunc(d.unsyncedNames, func(c nameChange) bool { return c.file == n })
}

// erase destroys every file.
func (d *Disk) erase() {
	for _, n := range d.inodes {
		d.dropPages(n)
		n.truncate(0)
		n.linked = false
	}
	clear(d.names)
	clear(d.durableNames)
	d.inodes, d.unsyncedNames, d.staleRows = nil, nil, nil
}

// Files lists the files as a process would see them now, sorted by name.
func (d *Disk) Files() []env.FileInfo {
	files := make([]env.FileInfo, 0, len(d.names))
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		files = append(files, env.FileInfo{Name: name, Bytes: d.names[name].size})
	}
	return files
}
