package group

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group/assign"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// A plan waits for more changes first, and the longer the more members it will have to look at.
const (
	planDelay          = 50 * time.Millisecond
	planDelayPerMember = 100 * time.Microsecond
)

var (
	markPlanOvertaken = cover.New("group: members change while an assignment is worked out")
	markPlanFrozen    = cover.New("group: a frozen group is assigned only what has no owner")
	markPlanForced    = cover.New("group: a consumer group is made to rebalance")
)

// planner is the part of a consumer group that works out its members' targets.
type planner struct {
	// wanted is set while a plan has yet to begin, and planning until the last has ended.
	wanted, planning bool
	// unplanned means that the targets do not reckon with the members as they are now.
	unplanned bool
	// revision is that of the metadata when the last plan was asked for.
	revision uint64
	// planned is the version of the group from which the last plan to end was made.
	planned version
}

func (k *consumer) membersChanged() {
	k.epoch, k.unplanned = k.epoch.next(), true
	k.change()
	k.replan()
}

// replanIfOutdated leaves it to a heartbeat to notice new topics, rights and controls, so that a
// change to the metadata does not wake every group at once.
func (k *consumer) replanIfOutdated() {
	if k.revision != k.group.coordinator.revision {
		k.replan()
	}
}

func (k *consumer) replan() {
	c := k.group.coordinator
	if k.wanted, k.revision = true, c.revision; k.planning {
		return
	}
	k.planning = true
	c.env.Tasks.Go(func(t *env.Task) {
		for k.wanted && !k.stopped {
			if t.Sleep(c.env.Clock, planDelay+planDelayPerMember*time.Duration(len(k.list))); !k.stopped {
				k.plan(t)
			}
		}
		k.planning = false
	})
}

func (k *consumer) plan(t *env.Task) {
	c := k.group.coordinator
	k.wanted, k.revision = false, c.revision
	control, assignor := k.group.control(), assign.Named(k.assignor())
	members, began := slices.Clone(k.list), k.latest
	input := k.resolve(t, members)
	forced := k.group.owesRebalance(control)
	input.Frozen = control.Frozen && !forced

	var targets [][]meta.Key
	var changed bool
	t.Work(c.env.Workers, func() {
		targets = assignor(input)
		changed = !slices.EqualFunc(targets, input.Members, func(target []meta.Key, m assign.Member) bool { return slices.Equal(target, m.Target) })
	})
	if k.stopped {
		return
	}
	defer c.deliver()
	if k.planned = began; changed && !k.aim(members, targets) {
		k.revision-- // A heartbeat has it tried again.
		return
	}
	if k.wanted {
		markPlanOvertaken.Hit()
	} else {
		k.unplanned = false
	}
	if input.Frozen {
		markPlanFrozen.Hit()
	}
	if forced {
		markPlanForced.Hit()
		k.group.forced = control.Rebalance
	}
	if changed || forced {
		k.epoch = k.epoch.next()
		k.change()
		k.finish()
	}
}

// aim passes over members that have left since the plan began, which another plan makes up for.
func (k *consumer) aim(members []*subscriber, targets [][]meta.Key) (hadRoom bool) {
	count := 0
	for _, target := range targets {
		count += len(target)
	}
	if !k.group.coordinator.hasRoom(k.group.id, 2*partitionBytes*int64(count-k.targets)) {
		return false
	}
	for i, m := range members {
		if k.byID[m.ID] == m {
			k.targets += len(targets[i]) - len(m.target)
			m.target = targets[i]
		}
	}
	return true
}
