package disk

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// file is an open file.
type file struct {
	mount
	inode  *inode
	closed bool
}

func (m mount) open(n *inode) *file {
	n.users++
	m.disk.users++
	return &file{mount: m, inode: n}
}

func (f *file) StripeOffset() int64 {
	return (f.inode.address - f.disk.config.RAID.OffsetBytes) % max(f.disk.Array().StripeBytes(), env.BlockBytes)
}

// use begins an operation, which ends with leave. It is false if the process has ended.
func (f *file) use() bool {
	if !f.process.Alive() {
		return false
	}
	assert.That(!f.closed, "a closed file is not used")
	f.inode.users++
	f.disk.users++
	return true
}

func (f *file) leave() {
	f.disk.users--
	if f.inode.users--; f.inode.users == 0 && !f.inode.linked {
		f.disk.collect()
	}
}

// finish ends an operation and tells the process, which must be the last thing that an event
// does, since the process may crash its machine.
func (f *file) finish(verb string, part extent, err error, done func(error)) {
	f.leave()
	done(f.disk.report(verb, f.inode.name, part, err))
}

func (f *file) Close() {
	if f.process.Alive() && !f.closed {
		f.closed = true
		f.leave()
	}
}

func (f *file) Allocate(size int64, done func(error)) {
	if f.use() {
		f.disk.sched.Mix(uint64(f.inode.address), uint64(size))
		f.call("allocate", f.inode.name, func() error { return f.disk.grow(f.inode, size) }, func(err error) {
			f.leave()
			done(err)
		})
	}
}

func (d *Disk) grow(n *inode, size int64) error {
	if size <= n.size {
		return nil
	}
	more := env.RoundUp(size) - env.RoundUp(n.size)
	if size > fileBytesMax || d.outOfSpace(n, extent{n.size, size - n.size}, more) {
		return env.ErrNoSpace
	}
	n.size = size
	return nil
}

func checkAligned(buffer []byte, offset int64) {
	assert.That(env.IsAligned(buffer), "a buffer for disk I/O is whole, aligned blocks")
	assert.That(offset >= 0 && offset%env.BlockBytes == 0, "disk I/O begins on a block boundary")
}

func (f *file) Read(buffer []byte, offset int64, done func(error)) {
	if !f.use() {
		return
	}
	checkAligned(buffer, offset)
	d, n, part := f.disk, f.inode, extent{offset, int64(len(buffer))}
	d.stats.Reads++
	d.stats.BytesRead += part.bytes
	complete := func() {
		if f.process.Alive() {
			f.finish("read", part, d.read(n, part, buffer), done)
		}
	}
	d.begin(f.process, n, part, func() {
		if stored := part.intersect(extent{0, n.size}); n.isCached(stored) {
			d.fromMemory(f.process, stored.bytes, complete)
		} else {
			d.array.Read(n.address+offset, env.RoundUp(stored.bytes), complete)
		}
	})
}

func (d *Disk) read(n *inode, part extent, buffer []byte) error {
	stored := part.intersect(extent{0, n.size})
	if d.lost || d.strikes(FailedRead, n, part) || !n.isCached(stored) && !d.readMedia(n, stored) {
		d.scribble(buffer[:min(len(buffer), env.BlockBytes)])
		return ErrIO
	}
	first, limit := part.blocks()
	for index := first; index < limit; index++ {
		copy(buffer[(index-first)*env.BlockBytes:], n.content(index))
	}
	if d.config.Buffered {
		d.cacheClean(n, stored)
	}
	return nil
}

// readMedia lets the faults of the media strike, and reports whether all could be read.
func (d *Disk) readMedia(n *inode, part extent) bool {
	for _, fault := range [...]Fault{Rot, BadSector, LatentSector} {
		if d.rolls(fault) {
			d.damage(fault, []*inode{n}, part)
		}
	}
	first, limit := part.blocks()
	for index := first; index < limit && len(n.sectors) > 0; index++ {
		if _, cached := n.pages[index]; cached {
			continue
		}
		if n.sectors[index] == unreadable {
			return false
		}
		// The array computes what a latent error hides, and writes it back.
		delete(n.sectors, index)
	}
	return true
}
