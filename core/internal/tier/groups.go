package tier

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

const (
	// groupsTries is how often a copy must come damaged before it counts as lost.
	groupsTries = 4
	// handOverMax is how long groups are kept waiting for their copy to be uploaded.
	handOverMax = 3 * time.Second
)

var errGroupsLost = errors.New("the tier's copy of the consumer groups is damaged or missing")

var markHandedOver = cover.New("tier: group partitions are handed over")

// groups is the part of a Tier that keeps a copy of them, and moves them between brokers through that.
type groups struct {
	coordinator     *group.Coordinator
	changed, saving bool
	saved           bell.Bell
	// placed rings when the master may have given or asked for a partition.
	placed bell.Bell
}

// GroupsChanged has the groups uploaded again.
func (tier *Tier) GroupsChanged() { tier.groups.changed = true }

// Save is part of group.Tier.
func (tier *Tier) Save(done func()) {
	tier.env.Clock.After(0, func() {
		tier.env.Tasks.Go(func(t *env.Task) {
			for failures := 0; tier.saveGroups(t, nil) != nil; failures++ {
				if tier.err != nil {
					return
				}
				tier.Bucket.Pause(t, failures)
			}
			done()
		})
	})
}

// saveGroups also hands over the partitions that leaving names once the copy has been uploaded.
func (tier *Tier) saveGroups(t *env.Task, leaving func() []meta.Index) (err error) {
	g := &tier.groups
	for g.saving {
		g.saved.Wait(t)
	}
	if !g.changed && leaving == nil {
		return nil
	}
	g.changed, g.saving = false, true
	save := meta.SaveGroups{ID: tier.newID(), Partitions: g.coordinator.Held()}
	inUse := slices.ContainsFunc(save.Partitions, func(p meta.SavedGroup) bool { return !p.Empty })
	if inUse {
		err = tier.putGroups(t, save.ID, g.coordinator.Snapshot())
	}
	needed := inUse || leaving != nil
	for i, p := range save.Partitions {
		_, hadCopy := tier.catalog().Groups[p.Index]
		save.Partitions[i].HandOver, needed = leaving != nil && slices.Contains(leaving(), p.Index), needed || hadCopy
	}
	if err == nil && needed {
		err = tier.propose(t, meta.Command{SaveGroups: &save})
	}
	g.changed, g.saving = g.changed || err != nil, false
	g.saved.Ring(tier.env.Clock)
	return err
}

func (tier *Tier) putGroups(t *env.Task, id meta.ObjectID, snapshot []byte) (err error) {
	var data []byte
	if t.Work(tier.env.Workers, func() { data, err = encodeGroupsCopy(snapshot) }); err != nil {
		return err
	}
	return tier.put(t, meta.ObjectName{ID: id}, data)
}

// takeGroups adopts the partitions that the master gives this broker.
func (tier *Tier) takeGroups(t *env.Task) {
	for failures := 0; tier.err == nil; {
		wanted := tier.groups.coordinator.Wanted()
		if len(wanted) == 0 {
			tier.groups.placed.Wait(t)
		} else if err := tier.adopt(t, wanted); err != nil {
			if failures == groupsTries {
				tier.env.Log.Warn("some consumer groups are not served until their copy in the tier can be read", "cause", err)
			}
			tier.Bucket.Pause(t, failures)
			failures++
		} else {
			failures = 0
		}
	}
}

// adopt takes those of the partitions that share a copy with the first.
func (tier *Tier) adopt(t *env.Task, wanted []meta.Index) (err error) {
	state := tier.Master.State()
	id, places := state.Catalog.Groups[wanted[0]], state.GroupPlaces
	wanted = slices.DeleteFunc(wanted, func(index meta.Index) bool { return state.Catalog.Groups[index] != id })
	var snapshot []byte
	if id != (meta.ObjectID{}) {
		snapshot, err = tier.loadGroups(t, id)
	}
	if errors.Is(err, errGroupsLost) && tier.Bucket.Check(t, state.Cluster) == nil {
		tier.env.Log.Error("the consumer groups begin without their offsets", "cause", err, "key", meta.ObjectName{ID: id}.Key())
		snapshot, err = nil, nil
	}
	if err != nil || tier.err != nil {
		return err
	}
	wait.Each(t, tier.env.Tasks, wanted, func(t *env.Task, _ int, index meta.Index) {
		failure := t.Do(func(done func(error)) { tier.groups.coordinator.Adopt(index, places[index].Epoch, snapshot, done) })
		err = errors.Join(err, failure)
	})
	tier.groups.placed.Ring(tier.env.Clock)
	return err
}

func (tier *Tier) loadGroups(t *env.Task, id meta.ObjectID) (snapshot []byte, err error) {
	for try := range groupsTries {
		data, err := tier.Bucket.Get(t, meta.ObjectName{ID: id}.Key(), env.Range{})
		if err != nil && !errors.Is(err, env.ErrNotFound) {
			return nil, err
		}
		sound := false
		if t.Work(tier.env.Workers, func() { snapshot, _, sound = ReadGroupsCopy(data) }); sound {
			return snapshot, nil
		}
		tier.Bucket.Pause(t, try)
	}
	return nil, errGroupsLost
}

// giveGroups hands over the partitions that the master asks for. They are served meanwhile if
// the tier or the master is out of reach.
func (tier *Tier) giveGroups(t *env.Task) {
	g := &tier.groups
	for tier.err == nil {
		var leaving []meta.Index
		for _, p := range g.coordinator.Held() {
			if tier.Master.State().GroupPlaces[p.Index].To != 0 {
				leaving = append(leaving, p.Index)
			}
		}
		switch {
		case len(leaving) == 0:
			g.placed.Wait(t)
		case tier.Bucket.Failure() != nil || tier.Lapsed() >= 0 || !tier.handOver(t, leaving):
			t.Sleep(tier.env.Clock, time.Second)
		}
	}
}

func (tier *Tier) handOver(t *env.Task, leaving []meta.Index) bool {
	coordinator := tier.groups.coordinator
	resume := func() {
		for _, index := range leaving {
			coordinator.Resume(index)
		}
		leaving = nil
	}
	err := t.Do(func(done func(error)) { coordinator.Pause(leaving, done) })
	if err == nil {
		timer := tier.env.Clock.After(handOverMax, resume)
		err = tier.saveGroups(t, func() []meta.Index {
			timer.Stop()
			return leaving
		})
		timer.Stop()
	}
	if errors.Is(err, meta.ErrUnavailable) {
		return false // The master may yet act on it, so they stay paused.
	}
	moved := err == nil && len(leaving) > 0
	if resume(); moved {
		markHandedOver.Hit()
	}
	return moved
}

// AwaitGroups waits, up to a limit, until the broker serves all its group partitions.
func (tier *Tier) AwaitGroups(t *env.Task, deadline env.Instant) {
	for clock := tier.env.Clock; len(tier.groups.coordinator.Wanted()) > 0 && clock.Now() < deadline; {
		tier.groups.placed.WaitUpTo(t, clock, deadline.Sub(clock.Now()))
	}
}
