package group

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// noEpoch is that of a partition whose groups have been dropped.
const noEpoch meta.Epoch = -1

var (
	markAdopted     = cover.New("group: a partition is taken over from the tier's copy")
	markDropped     = cover.New("group: a partition has gone to another broker")
	markWaitsOnTier = cover.New("group: a commit waits for the tier")
)

// Tier keeps the copy from which another broker would go on.
type Tier interface {
	// Save calls done, later, once the copy has every record that is synced now.
	Save(done func())
}

// UseTier makes the commits that a rewind must not undo wait for the copy.
func (c *Coordinator) UseTier(tier Tier) { c.tier = tier }

// mayRewind reports whether another broker could go on from the copy without this one's help.
func (c *Coordinator) mayRewind() bool { return c.tier != nil && c.master.State().Clustered() }

// isCurrent reports whether the groups in memory are those that the node has been given.
func (c *Coordinator) isCurrent(index meta.Index) bool {
	return c.owns(index) && c.partitions[index].epoch == c.master.State().GroupPlaces[index].Epoch
}

func (c *Coordinator) checkPartition(index meta.Index) *kerr.Error {
	switch {
	case !c.owns(index) || c.partitions[index].paused:
		return kerr.NotCoordinator
	case !c.isCurrent(index):
		return kerr.CoordinatorLoadInProgress
	}
	return nil
}

// dropStale forgets the partitions that have had another owner since they were loaded.
func (c *Coordinator) dropStale() {
	defer c.deliver()
	for index := range c.partitions {
		p := &c.partitions[index]
		if p.epoch != c.master.State().GroupPlaces[index].Epoch && (len(p.groups) > 0 || p.paused) {
			markDropped.Hit()
			p.clear()
		}
	}
}

func (p *partition) clear() {
	p.halt()
	for _, g := range p.groups {
		g.charge(0)
		g.dropped = true
	}
	p.groups, p.saved, p.epoch, p.paused = nil, 0, noEpoch, false
}

// halt sends everyone who waits to look for the coordinator again, and stops the timers.
func (p *partition) halt() {
	for _, g := range slices.Clone(p.groups) {
		g.stop()
		g.readersChanged()
		for _, w := range g.writes {
			w.release(kerr.NotCoordinator)
		}
	}
}

// serve gives every member a whole session in which to find the coordinator again.
func (c *Coordinator) serve(p *partition) {
	p.startClock(c.env.Clock.Now())
	for _, g := range slices.Clone(p.groups) {
		g.dropOffsets(func(o Offset) bool { return c.master.State().Deleted(o.Key.Topic) })
		g.resume()
		g.readersChanged()
		c.planSweep()
	}
}

// Wanted lists the partitions that the node has been given and has yet to adopt.
func (c *Coordinator) Wanted() (wanted []meta.Index) {
	for index := range meta.Index(meta.GroupPartitions) {
		if c.owns(index) && !c.isCurrent(index) {
			wanted = append(wanted, index)
		}
	}
	return wanted
}

// Held describes the partitions that a Snapshot would have in full.
func (c *Coordinator) Held() (held []meta.SavedGroup) {
	for index := range meta.Index(meta.GroupPartitions) {
		if p := &c.partitions[index]; c.isCurrent(index) {
			empty := !slices.ContainsFunc(p.groups, func(g *group) bool { return g.recorded })
			held = append(held, meta.SavedGroup{Index: index, Epoch: p.epoch, Empty: empty})
		}
	}
	return held
}

// Adopt replaces a partition with what another broker's Snapshot has of it. That may be nil.
func (c *Coordinator) Adopt(index meta.Index, epoch meta.Epoch, snapshot []byte, done func(error)) {
	part, err := partOf(snapshot, index)
	if err != nil {
		c.env.Clock.After(0, func() { done(err) })
		return
	}
	c.adopt(&c.partitions[index], epoch, part, done)
}

func (c *Coordinator) adopt(p *partition, epoch meta.Epoch, part []byte, done func(error)) {
	c.append(p, record{kind: kindAdopt, epoch: epoch, part: part}, func(err *kerr.Error) {
		if err != nil {
			done(err)
			return
		}
		markAdopted.Hit()
		if c.dropStale(); c.isCurrent(p.index) && !c.stopped {
			c.serve(p)
		}
		done(nil)
	})
}

// partOf checks all of the part, since a record that is journaled must be readable for ever.
func partOf(snapshot []byte, index meta.Index) (found []byte, err error) {
	if snapshot == nil {
		return nil, nil
	}
	err = unbundle(snapshot, func(part []byte) error {
		return unbundle(part, func(data []byte) error {
			r, err := decodeRecord(data)
			if err == nil && r.partition == index {
				found = part
			}
			if err == nil && r.kind == kindAdopt && len(r.part) > 0 {
				err = errors.New("a snapshot holds another")
			}
			return err
		})
	})
	return found, err
}

// Pause stops serving partitions, and calls done once a Snapshot would have all that they hold.
func (c *Coordinator) Pause(indexes []meta.Index, done func(error)) {
	defer c.deliver()
	for _, index := range indexes {
		c.partitions[index].paused = true
		c.partitions[index].halt()
	}
	c.append(&c.partitions[indexes[0]], record{kind: kindTick}, func(err *kerr.Error) {
		if err != nil {
			done(err)
		} else {
			done(nil)
		}
	})
}

// Resume serves a partition again that was paused and has not been handed over after all.
func (c *Coordinator) Resume(index meta.Index) {
	defer c.deliver()
	p := &c.partitions[index]
	if !p.paused || c.stopped {
		return
	}
	p.paused = false
	c.serve(p)
}

// answerWhenSaved is for a change whose undoing could make the group skip records: its first commit
// for a partition, a step back, or a deletion. Until that is saved, every later commit waits too,
// since a retry of it would otherwise pass.
func (g *group) answerWhenSaved(risky bool, done func(*kerr.Error)) {
	c := g.coordinator
	if !risky && g.unsaved == 0 || !c.mayRewind() {
		g.answerWhenSynced(done)
		return
	}
	markWaitsOnTier.Hit()
	if risky {
		g.unsaved++
	}
	index, epoch := g.partition.index, g.partition.epoch
	g.whenSynced(func(err *kerr.Error) {
		c.memory.queued += waiterBytes
		c.tier.Save(func() {
			defer c.deliver()
			if c.memory.queued -= waiterBytes; risky {
				g.unsaved--
			}
			if err == nil && (!c.isCurrent(index) || c.partitions[index].epoch != epoch) {
				err = kerr.NotCoordinator
			}
			answer(c, done, err)
		})
	})
}

// UseLease gives the coordinator how long ago its broker's lease ended, which is negative while
// that holds. Without a lease its groups may have gone to another broker unbeknown to it.
func (c *Coordinator) UseLease(lapsed func() time.Duration) { c.lapsed = lapsed }

func (c *Coordinator) lacksLease() bool { return c.lapsed != nil && c.lapsed() >= 0 }
