package group

import (
	"time"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// thawTime is how long a forced rebalance opens a frozen classic group, which is enough for the
// clients that it has been turning away to try again.
const thawTime = 10 * time.Second

var (
	markNewcomerFrozenOut = cover.New("group: a frozen classic group turns a newcomer away")
	markClassicForced     = cover.New("group: a classic group is made to rebalance")
)

func (g *group) control() meta.GroupControl { return g.coordinator.master.State().GroupControl(g.id) }

// owesRebalance does not ask which serial is later, since a restore can take the master's back.
func (g *group) owesRebalance(control meta.GroupControl) bool {
	return control.Rebalance != 0 && control.Rebalance != g.forced
}

// shutsOutNewcomers is all that freezing can do to a classic group. When a member goes, only a
// rebalance can have its partitions read, and that is the leader's to decide.
func (k *classic) shutsOutNewcomers() bool {
	control := k.group.control()
	shut := control.Frozen && k.state == Stable && k.now() >= k.thawedUntil && !k.group.owesRebalance(control)
	if shut {
		markNewcomerFrozenOut.Hit()
	}
	return shut
}

func (k *classic) rebalanceIfForced() {
	if k.state == Stable && k.group.owesRebalance(k.group.control()) && k.group.coordinator.checkWritable() == nil {
		markClassicForced.Hit()
		k.prepare()
	}
}

// noteForced has a generation that is about to be stored count as the rebalance that was asked for.
func (k *classic) noteForced() {
	if control := k.group.control(); k.group.owesRebalance(control) {
		k.group.forced = control.Rebalance
		if k.generation > 0 {
			k.thawedUntil = k.now().Add(thawTime)
		}
	}
}
