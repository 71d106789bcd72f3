package disk

import (
	"github.com/sluice/sluice/sim/world/internal/blocks"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// ignoredSync is a flush that a drive will get round to in its own time.
type ignoredSync struct {
	file   *inode
	commit func()
}

func (f *file) Sync(done func(error)) {
	if !f.use() {
		return
	}
	d, n, size := f.disk, f.inode, f.inode.size
	d.stats.Syncs++
	d.writeBack(n, func() {
		if !f.process.Alive() {
			return
		}
		// Writes that land from here on are not covered, however long the flush takes.
		last, journal := d.writesLanded, n.needsJournal()
		commit := func() {
			n.flush(last)
			n.durableSize = max(n.durableSize, min(size, n.size))
		}
		d.heldSyncs.pass(n.name, func() {
			d.flush(f.process, n, journal, commit, func(err error) {
				if err != nil {
					d.forget(n, last)
				}
				f.finish("sync", extent{}, err, done)
			})
		})
	})
}

func (m mount) SyncNames(done func(error)) {
	if !m.process.Alive() {
		return
	}
	d, last := m.disk, m.disk.nameChanges
	d.stats.NameSyncs++
	d.flush(m.process, &inode{name: "."}, len(d.unsyncedNames) > 0, func() { d.flushNames(last) }, func(err error) {
		done(d.report("sync", ".", extent{}, err))
	})
}

// flush asks the drives to empty their caches, and runs commit when they really have.
func (d *Disk) flush(process *sched.Scope, n *inode, journal bool, commit func(), done func(error)) {
	d.begin(process, n, everything, func() {
		ignored := d.config.Cache == LyingCache || d.due(IgnoredSync, n, everything)
		complete := func() {
			switch {
			case !process.Alive():
			case d.lost || d.strikes(FailedSync, n, everything):
				done(ErrIO)
			case ignored:
				d.postpone(&ignoredSync{n, commit})
				done(nil)
			default:
				commit()
				done(nil)
			}
		}
		if ignored {
			d.fromMemory(process, 0, complete)
		} else {
			d.array.Flush(journal, complete)
		}
	})
}

func (d *Disk) postpone(sync *ignoredSync) {
	d.ignored = append(d.ignored, sync)
	d.sched.After(d.kernel, d.config.Destage, func() {
		d.ignored = d.ignored[1:]
		sync.commit()
	})
}

// forget is what a failed sync does to the writes up to last: they meet the disk's outcome,
// and no later sync brings them back. A page cache goes on showing them, as clean pages.
func (d *Disk) forget(n *inode, last uint64) {
	for _, c := range n.unflushed {
		if d.config.Buffered && c.write <= last {
			d.cacheStale(n, c.index)
		}
	}
	for _, sync := range d.ignored {
		if sync.file == n {
			d.record(IgnoredSync, n, everything)
		}
	}
	loss := d.newLoss()
	n.replay(func(c change, after *blocks.Block) *blocks.Block {
		if c.write > last {
			return after
		}
		return loss.settle(n, c, after)
	})
}
