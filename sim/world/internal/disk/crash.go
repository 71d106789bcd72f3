package disk

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/blocks"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// sectorBytes is the most that a drive writes atomically.
const sectorBytes = 512

// EndProcess settles what the process had in flight, and closes its files.
func EndProcess(d *Disk) {
	for _, c := range d.calls {
		if d.lands(1) == 1 && !d.lost {
			_ = c.effect() // Nobody is left to tell.
		}
	}
	d.calls = nil
	d.interrupt(func(w *write) bool { return !w.writeback })
	d.heldSyncs.waiting, d.heldWrites.waiting = nil, nil
	d.users = 0
	for _, n := range d.inodes {
		n.users = 0
	}
	d.collect()
}

// interrupt ends the chosen writes in flight, each after some of its blocks.
func (d *Disk) interrupt(chosen func(*write) bool) {
	for _, w := range slices.Clone(d.writes) {
		if !chosen(w) {
			continue
		}
		d.writes = without(d.writes, w)
		if d.lost {
			w.keep(0)
		}
		w.keep(d.lands(len(w.data)))
		_ = d.land(w) // Nobody is left to tell.
	}
}

// lands is how many of the steps of an interrupted operation take effect.
func (d *Disk) lands(steps int) int {
	landing := d.landing
	if landing == LandAtRandom {
		landing = LandWholly + Landing(d.fate.IntN(3))
	}
	switch {
	case landing == LandWholly:
		return steps
	case landing == LandPartly && steps > 1:
		return 1 + d.fate.IntN(steps-1)
	}
	return 0
}

// EndKernel is EndProcess for a machine that goes down, with or without its power.
func EndKernel(d *Disk, powerLost bool) {
	cacheLost := powerLost && d.config.Cache != ProtectedCache
	var torn []staleRow
	if cacheLost {
		torn = d.tornRows()
	}
	EndProcess(d)
	for _, n := range d.inodes {
		d.dropPages(n)
		n.pageCache = pageCache{}
	}
	d.interrupt(func(*write) bool { return true })
	d.kernel.Stop()
	d.kernel, d.frozenUntil = new(sched.Scope), 0
	d.array.Halt()

	for _, sync := range d.ignored {
		if cacheLost {
			d.record(IgnoredSync, sync.file, everything)
		} else {
			sync.commit()
		}
	}
	d.ignored = nil

	loss := d.newLoss()
	d.crashNames(loss.survives)
	for _, n := range d.inodes {
		loss.crashFile(n, cacheLost)
	}
	d.staleRows = append(d.staleRows, torn...)
	d.openWriteHoles()
}

// loss applies the disk's outcome to the unsynced changes of one crash or one failed sync.
type loss struct {
	disk *Disk
	// survival is the chance of each change. It differs from loss to loss, since some bugs
	// need nearly everything to survive and others nearly nothing.
	survival float64
	// write is the one being torn, and sectorsLeft how many more of its sectors survive.
	write       uint64
	sectorsLeft int
}

func (d *Disk) newLoss() *loss {
	switch d.outcome {
	case LoseUnsynced:
		return &loss{disk: d}
	case KeepUnsynced:
		return &loss{disk: d, survival: 1}
	}
	return &loss{disk: d, survival: 0.1 + float64(0.8*d.fate.Float64())}
}

func (l *loss) survives() bool { return sched.Chance(l.disk.fate, l.survival) }

func (l *loss) crashFile(n *inode, cacheLost bool) {
	if cacheLost {
		n.replay(func(c change, after *blocks.Block) *blocks.Block { return l.settle(n, c, after) })
		n.flush(math.MaxUint64)
	} else {
		l.loseNewExtents(n)
	}
	n.truncate(l.size(n))
}

// loseNewExtents is what a kernel takes with it of writes that reached the drive: a block's
// first write counts only once the journal says that the block is in use.
func (l *loss) loseNewExtents(n *inode) {
	lost := map[int64]bool{}
	for _, c := range n.unflushed {
		if c.before == nil && !l.survives() {
			lost[c.index] = true
		}
	}
	n.replay(func(c change, after *blocks.Block) *blocks.Block {
		if !lost[c.index] {
			return after
		}
		after.Free()
		return nil
	})
}

func (l *loss) size(n *inode) int64 {
	grown := (n.size - n.durableSize) / env.BlockBytes
	switch {
	case n.size == n.durableSize || l.survives():
		return n.size
	case grown > 0 && l.survives():
		return n.durableSize + l.disk.fate.Int64N(grown)*env.BlockBytes
	}
	return n.durableSize
}

// settle decides what the media holds of one change. It is a redo function for inode.replay.
func (l *loss) settle(n *inode, c change, after *blocks.Block) *blocks.Block {
	d := l.disk
	if d.outcome == KeepUnsynced {
		return after
	}
	defer after.Free()
	if d.outcome == LoseUnsynced && c.before == nil {
		return nil
	}
	result := c.before.Edit()
	if d.outcome == LoseUnsynced {
		return result
	}
	// Whole blocks are kept or lost too, or a write of many would hardly ever stay readable.
	kept, mixed := l.survives(), d.fate.IntN(4) == 0
	for start := 0; start < env.BlockBytes; start += sectorBytes {
		sector := result[start : start+sectorBytes]
		if d.outcome == TearWrites {
			kept = l.beforeTear(n, c)
		} else if mixed {
			kept = l.survives()
		}
		if kept {
			copy(sector, after.Bytes()[start:])
		}
		if d.outcome == GarbleSectors && mixed && d.fate.IntN(2) == 0 {
			d.scribble(sector)
		}
	}
	return result
}

// beforeTear reports whether the next sector of a write lies before the point where it tears.
func (l *loss) beforeTear(n *inode, c change) bool {
	if c.write != l.write {
		l.write, l.sectorsLeft = c.write, math.MaxInt
		if !l.survives() {
			l.sectorsLeft = l.disk.fate.IntN(len(n.changesOf(c.write)) * env.BlockBytes / sectorBytes)
		}
	}
	l.sectorsLeft--
	return l.sectorsLeft >= 0
}

func (d *Disk) scribble(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		binary.LittleEndian.PutUint64(data, d.fate.Uint64())
	}
}
